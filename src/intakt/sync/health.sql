-- name: facts
-- A few index probes for each feed, however many runs it has had.
select f.id, json_build_object(
    'name', f.name,
    'paused', coalesce(s.paused, false),
    'is_pulled', s.vendor is not null,
    'lacks_credential', s.vendor is not null and k.feed_id is null,
    'revoked', c.revoked_at is not null,
    'is_corrected', s.corrected_after is not null,
    'overdue_since', case when s.due_at < now() - %(grace)s then s.due_at at time zone 'UTC' end,
    'sync_error', s.last_error,
    'has_succeeded', case when s.feed_id is null then written.id is not null else s.last_success_at is not null end,
    'refusal', case when s.feed_id is null and latest.state in ('failed', 'held') then (
        select j.error from intakt_ledger.job_deliveries l join intakt_ledger.jobs j on j.id = l.job_id
        where l.delivery_id = latest.id order by j.id desc limit 1
    ) end,
    'given_up', case when decided.state = 'withdrawn' then (
        select case when bool_and(j.state <> 'done') then max(j.id) filter (where j.state = 'cancelled') end
        from intakt_ledger.job_deliveries l join intakt_ledger.jobs j on j.id = l.job_id
        where l.delivery_id = decided.id and j.kind = 'parse'
    ) end,
    'outcome', case when skips.job is not null then (
        select intakt_ledger.outcome_of(j) from intakt_ledger.jobs j where id = skips.job
    ) end,
    -- A pipeline's run that fails before it has fetched its sources leaves no delivery.
    'pipeline_run', case when starts_with(f.name, %(pipeline_prefix)s) then (
        select json_build_object('id', r.id, 'state', r.state)
        from (
            select id, state, job_id from intakt_ledger.pipeline_runs
            where tenant_id = f.tenant_id and pipeline = substr(f.name, length(%(pipeline_prefix)s) + 1)
              and state <> 'cancelled' and (state <> 'running' or started_at + expected < now())
            order by id desc limit 1
        ) r
        where not exists (select from intakt_ledger.jobs where id = r.job_id and state = 'done')
    ) end,
    'is_page', written.place is not null,
    'first', to_json(first),
    'published', array(
        select json_build_object(
            'report', report, 'process', process, 'seconds', extract(epoch from clock_timestamp() - heard_at),
            -- A session that began after the report only has the same process id.
            'is_live', exists (select from pg_stat_get_activity(session_pid) a where coalesce(a.backend_start < heard_at, true))
        )
        from intakt_ledger.feed_reports where feed_id = f.id order by heard_at desc
    )
)::text
from intakt_ledger.feeds f
left join intakt_ledger.sync_feeds s on s.feed_id = f.id
left join intakt_ledger.clients c on c.id = s.client_id
left join intakt_ledger.usable_credentials k on k.feed_id = f.id
left join intakt_ledger.feed_turns turn on turn.feed_id = f.id
left join lateral (
    select id, state, error, extract(epoch from clock_timestamp() - greatest(created_at, turn.taken_at)) as still_seconds,
           coalesce(case when state = 'running' then pg_blocking_pids(holder_pid) end, '{{}}') as blockers
    from intakt_ledger.jobs
    where feed_id = f.id and (state in ('queued', 'running') or (state in ('held', 'dead') and not attended))
    order by id limit 1
) first on true
left join lateral (
    -- As a range, so that only the index on both columns can serve it.
    select id, state from intakt_ledger.deliveries
    where feed_id between f.id and f.id order by feed_id desc, id desc limit 1
) latest on true
left join lateral (
    select id, state from intakt_ledger.deliveries
    where feed_id between f.id and f.id and state <> 'duplicate' order by feed_id desc, id desc limit 1
) decided on true
left join lateral (
    select id, place from intakt_ledger.deliveries
    where feed_id between f.id and f.id and state = 'written' order by feed_id desc, id desc limit 1
) written on true
left join lateral (
    select job_id as job from intakt_ledger.skip_counts
    where delivery_id = written.id and standing and scope <> 'superseded' and reason <> all(%(intended)s) limit 1
) skips on true
where f.id = any(%(feeds)s::integer[]);
