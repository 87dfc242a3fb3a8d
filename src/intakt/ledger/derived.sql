-- name: add_feed
insert into intakt_ledger.feeds (tenant_id, name) values (%(tenant)s, %(feed)s) on conflict (tenant_id, name) do nothing;

-- name: queue
-- The lock keeps a waiting job from starting before the write that counts on it has committed.
with feed as (
    select id from intakt_ledger.feeds where tenant_id = %(tenant)s and name = %(feed)s
), revived as (
    update intakt_ledger.jobs set state = 'queued', failures = 0, finished_at = null
    where feed_id = (select id from feed) and kind = 'step' and state = 'dead' returning id
), waiting as (
    select id from intakt_ledger.jobs where feed_id = (select id from feed) and kind = 'step' and state = 'queued' for share
), standing as (
    select id from revived union all select id from waiting
), added as (
    insert into intakt_ledger.jobs (feed_id, kind, instructions_id, attended)
    select id, 'step', intakt_ledger.store_feed_document(id, '{{"targets": {{}}}}'), false from feed where not exists (select from standing) returning id
)
select min(id) from (select id from standing union all select id from added) jobs;

-- name: step_of
select step from intakt_ledger.datasets where name = %(name)s;
