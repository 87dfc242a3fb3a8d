-- name: start
insert into intakt_ledger.pipeline_runs (
    tenant_id, pipeline, trigger, requested_by, due_at, expected, report, holder_pid, holder_started_at
)
select %(tenant)s, %(pipeline)s, %(trigger)s, %(by)s, %(due_at)s, %(expected)s, %(report)s, pid, backend_start
from pg_stat_get_activity(pg_backend_pid())
on conflict (tenant_id, pipeline) where state = 'running' do nothing
returning id;

-- name: note
update intakt_ledger.pipeline_runs set report = %(report)s, job_id = %(job)s
where id = %(run)s and state = 'running' and cancelled_by is null;

-- name: finish
update intakt_ledger.pipeline_runs
set state = case when cancelled_by is not null and %(state)s = 'failed' then 'cancelled' else %(state)s end,
    finished_at = clock_timestamp(), report = %(report)s, job_id = %(job)s, fetched = %(fetched)s
where id = %(run)s and (state = 'running' or %(state)s <> 'failed');

-- name: state
-- A run whose session is gone ended as its job did, if that was committed.
-- Another role's session shows no start time, and is then known by its process id alone.
case
    when r.state <> 'running' or exists (
        select from pg_stat_get_activity(r.holder_pid) a where coalesce(a.backend_start = r.holder_started_at, true)
    ) then r.state
    else coalesce(
        (select intakt_ledger.outcome_of(j) ->> 'status' from intakt_ledger.jobs j where id = r.job_id and state in ('done', 'held')),
        case when r.cancelled_by is null then 'interrupted' else 'cancelled' end
    )
end;

-- name: forget_sessions
-- A transaction otherwise keeps seeing the sessions that it saw first.
select pg_stat_clear_snapshot();

-- name: settle
update intakt_ledger.pipeline_runs r set state = {state}, finished_at = clock_timestamp()
where tenant_id = %(tenant)s and pipeline = %(pipeline)s and r.state = 'running' and {state} <> 'running';

-- name: runs
-- The latest of each of these pipelines.
select json_build_object(
    'id', r.id, 'pipeline', r.pipeline, 'tenant', t.name, 'trigger', r.trigger, 'requested_by', r.requested_by,
    'due_at', r.due_at, 'started_at', r.started_at, 'finished_at', r.finished_at, 'cancelled_by', r.cancelled_by,
    'job', r.job_id, 'write', w.number,
    'state', case
        when {state} = 'running' and r.started_at + r.expected < clock_timestamp() then 'stalled' else {state}
    end
), r.report, r.holder_pid
from unnest(%(tenants)s::text[], %(pipelines)s::text[]) p (tenant, pipeline)
join intakt_ledger.tenants t on t.name = p.tenant
cross join lateral (
    select * from intakt_ledger.pipeline_runs
    where tenant_id = t.id and pipeline = p.pipeline and id = coalesce(%(id)s, id)
      and (not %(good)s or state in ('written', 'unchanged'))
    order by id desc limit %(limit)s
) r
left join intakt_ledger.jobs j on j.id = r.job_id left join intakt_ledger.writes w on w.id = j.write_id
order by r.id desc;

-- name: query
select query from pg_stat_activity where pid = %(pid)s and state = 'active';

-- name: blockers
select json_build_object(
    'session', b.pid, 'user', a.usename, 'application', a.application_name, 'state', a.state, 'query', a.query,
    'since', a.xact_start
)
from unnest(pg_blocking_pids(%(pid)s)) b (pid) left join pg_stat_activity a using (pid) order by b.pid;

-- name: last_fetched
select fetched from intakt_ledger.pipeline_runs
where tenant_id = %(tenant)s and pipeline = %(pipeline)s and fetched is not null order by id desc limit 1;

-- name: ask_to_cancel
update intakt_ledger.pipeline_runs set cancelled_by = %(by)s where id = %(run)s and state = 'running'
returning tenant_id;

-- name: end_session
select pg_terminate_backend(a.pid, 30000)
from intakt_ledger.pipeline_runs r, pg_stat_get_activity(r.holder_pid) a
where r.id = %(run)s and r.state = 'running' and coalesce(a.backend_start = r.holder_started_at, true);
