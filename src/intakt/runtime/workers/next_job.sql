-- name: ready_feeds
-- First the tenants with the fewest jobs running, and of those the one that has waited longest for its turn.
with line as (
    select f.id, f.name, coalesce(f.first_name, f.name) as first_name, t.id as tenant_id,
           t.name as tenant, turn.taken_at, first.id as job,
           first.state = 'queued' and not first.attended and coalesce(first.due_at <= clock_timestamp(), true) as ready,
           count(*) filter (where first.state = 'running') over tenant as tenant_running,
           max(turn.taken_at) over tenant as tenant_taken_at
    from intakt_ledger.feeds f join intakt_ledger.tenants t on t.id = f.tenant_id
    left join intakt_ledger.feed_turns turn on turn.feed_id = f.id
    left join lateral (
        select id, state, attended, due_at from intakt_ledger.jobs
        where feed_id = f.id and (state in ('queued', 'running') or (state in ('held', 'dead') and not attended))
        order by id limit 1
    ) first on true
    window tenant as (partition by f.tenant_id)
)
select id, name, first_name, tenant_id, tenant from line where ready
order by tenant_running, tenant_taken_at nulls first, taken_at nulls first, job limit 100;

-- name: note_turn
-- The feed may have been erased since the claim.
insert into intakt_ledger.feed_turns (feed_id, taken_at)
select id, clock_timestamp() from intakt_ledger.feeds where id = %(feed)s for key share
on conflict (feed_id) do update set taken_at = excluded.taken_at;

-- name: seconds_until_due
select min(case
    when first.state = 'queued' and not first.attended
    then coalesce(extract(epoch from first.due_at - clock_timestamp())::float8, 0) else 'infinity'
end)
from intakt_ledger.feeds f, lateral (
    select state, attended, due_at from intakt_ledger.jobs
    where feed_id = f.id and (state in ('queued', 'running') or (state in ('held', 'dead') and not attended))
    order by id limit 1
) first
where first.state in ('queued', 'running') and exists (
    select from intakt_ledger.jobs where feed_id = f.id and state in ('queued', 'running') and not attended
);

-- name: stopped_by
select id from intakt_ledger.jobs where state in ('held', 'dead') and not attended order by id;
