-- name: lead
-- One relay publishes, which keeps each feed's messages in order. Any others stand by.
select pg_try_advisory_lock(hashtextextended('intakt relay', 0));

-- name: waiting
-- Ids only, since erasure cannot reach a message.
select o.id, o.topic, 'feed-' || j.feed_id, json_build_object('job', j.id, 'feed', j.feed_id, 'kind', j.kind)
from intakt_ledger.outbox o join intakt_ledger.jobs j on j.id = o.job_id
order by o.id limit 500;

-- name: published
delete from intakt_ledger.outbox where id = any(%(ids)s);
