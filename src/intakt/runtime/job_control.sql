-- name: feed
select feed_id from intakt_ledger.jobs where id = %(job)s;

-- name: lock
select state, attempt, kind, attended, intakt_ledger.document(instructions_id) from intakt_ledger.jobs where id = %(job)s for no key update;

-- name: overtaker
select id, state from intakt_ledger.jobs
where feed_id = %(feed)s and id > %(job)s and kind = 'parse'
  and (state in ('queued', 'running', 'done') or (state in ('held', 'dead') and not attended))
order by id desc limit 1;

-- name: possible_repeats
-- Later deliveries that hold the same bytes as one of the job's, or may be the same file grown.
select lj.job_id, d.sha256, d.size, later.sha256, later.size
from intakt_ledger.job_deliveries j
join intakt_ledger.deliveries d on d.id = j.delivery_id
join intakt_ledger.deliveries later on later.feed_id = %(feed)s and later.id > d.id and later.state = 'pending'
join intakt_ledger.job_deliveries lj on lj.delivery_id = later.id and lj.active and lj.job_id <> j.job_id
where j.job_id = %(job)s and d.place is null and later.selection = d.selection
  and (later.sha256 = d.sha256 or (later.name = d.name and d.size between 1 and later.size - 1))
order by later.id desc;

-- name: requeue
with job as (
    update intakt_ledger.jobs
    set state = 'queued', failures = 0, due_at = null, finished_at = null, error = null, outcome = null, outcome_id = null,
        instructions_id = intakt_ledger.store_feed_document(feed_id, %(instructions)s)
    where id = %(job)s returning id, kind
), taken as (
    update intakt_ledger.job_deliveries set active = true where job_id = %(job)s returning delivery_id
)
update intakt_ledger.deliveries set state = 'pending'
where id in (select delivery_id from taken) and (select kind from job) = 'parse';

-- name: cancel
with job as (
    update intakt_ledger.jobs set state = 'cancelled', lease_until = null, due_at = null, finished_at = clock_timestamp()
    where id = %(job)s returning id, kind
), released as (
    update intakt_ledger.job_deliveries set active = false where job_id = %(job)s returning delivery_id
)
update intakt_ledger.deliveries set state = 'withdrawn'
where id in (select delivery_id from released) and (select kind from job) = 'parse';

-- name: waiting_from
select id, intakt_ledger.document(instructions_id), array(
    select body ->> 'dataset' from intakt_ledger.journal where kind = 'schema' and recorded_at > j.created_at
)
from intakt_ledger.jobs j where feed_id = %(feed)s and id >= %(job)s and kind = 'parse' and state = 'queued'
order by id for no key update;

-- name: instruct
update intakt_ledger.jobs set instructions_id = intakt_ledger.store_feed_document(feed_id, %(instructions)s) where id = %(job)s;

-- name: next_waiting
select id from intakt_ledger.jobs
where feed_id = %(feed)s and id > %(job)s and kind = 'parse' and state in ('queued', 'running') order by id limit 1;
