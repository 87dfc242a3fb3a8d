-- name: jobs
-- Those that wait for a person come first, then the newest.
with chosen as (
    select j.*, j as stored, t.name as tenant, f.name as feed,
           j.state in ('queued', 'running') or (j.state in ('held', 'dead') and not j.attended) as in_line
    from intakt_ledger.jobs j
    join intakt_ledger.feeds f on f.id = j.feed_id join intakt_ledger.tenants t on t.id = f.tenant_id
    where (%(ids)s::bigint[] is null or j.id = any(%(ids)s)) and (%(state)s::text is null or j.state = %(state)s)
      and (%(tenant)s::text is null or t.name = %(tenant)s) and (%(feed)s::text is null or f.name = %(feed)s)
    order by j.state in ('held', 'dead') desc, j.id desc limit %(limit)s
)
select j.id as job, j.kind, j.state, j.tenant, j.feed, j.attended, j.attempt as attempts, j.worker,
       coalesce((intakt_ledger.document(j.instructions_id) ->> 'force')::boolean, false) as forced,
       j.created_at, j.finished_at, j.due_at as next_attempt_at, j.error, intakt_ledger.outcome_of(j.stored) as outcome,
       (
           select min(id) from intakt_ledger.jobs
           where j.in_line and feed_id = j.feed_id and id < j.id
             and (state in ('queued', 'running') or (state in ('held', 'dead') and not attended))
       ) as waits_for,
       (
           select count(*) from intakt_ledger.jobs
           where j.in_line and feed_id = j.feed_id and id > j.id and state = 'queued'
       ) as holds_up,
       (
           select coalesce(json_agg(json_build_object(
               'delivery', d.id, 'run', d.run_id, 'name', d.name, 'sha256', d.sha256, 'size', d.size, 'state', d.state
           ) order by d.id), '[]')
           from intakt_ledger.job_deliveries l join intakt_ledger.deliveries d on d.id = l.delivery_id
           where l.job_id = j.id
       ) as deliveries,
       (
           select coalesce(json_agg(json_build_object(
               'at', happened_at, 'event', event, 'by', actor, 'detail', detail
           ) order by id), '[]')
           from intakt_ledger.job_events where job_id = j.id
       ) as events
from chosen j order by j.state in ('held', 'dead') desc, j.id desc;

-- name: runs
select r.id as run, r.kind, t.name as tenant, r.started_at, d.deliveries, j.jobs, s.version, s.error,
       case when s.error is null then j.state else 'failed' end as state,
       case when s.run_id is null then d.feeds
            else array(select name from intakt_ledger.feeds where id = s.feed_id) end as feeds
from intakt_ledger.runs r join intakt_ledger.tenants t on t.id = r.tenant_id
left join intakt_ledger.sync_runs s on s.run_id = r.id,
lateral (
    select coalesce(array_agg(distinct f.name), array[]::text[]) as feeds,
           coalesce(json_agg(json_build_object(
               'delivery', d.id, 'run', d.run_id, 'name', d.name, 'sha256', d.sha256, 'size', d.size, 'state', d.state
           ) order by d.id), '[]') as deliveries
    from intakt_ledger.deliveries d join intakt_ledger.feeds f on f.id = d.feed_id where d.run_id = r.id
) d,
lateral (
    select coalesce(array_agg(distinct j.id order by j.id), array[]::bigint[]) as jobs,
           coalesce((array_agg(j.state order by array_position(
               array['dead', 'held', 'failed', 'running', 'queued', 'cancelled', 'done'], j.state
           )))[1], 'done') as state
    from intakt_ledger.deliveries d
    join intakt_ledger.job_deliveries l on l.delivery_id = d.id
    join intakt_ledger.jobs j on j.id = l.job_id and j.kind = 'parse'
    where d.run_id = r.id
) j
where (%(id)s::bigint is null or r.id = %(id)s)
  and (%(state)s::text is null or case when s.error is null then j.state else 'failed' end = %(state)s)
  and (%(tenant)s::text is null or t.name = %(tenant)s) and (%(tenants)s::integer[] is null or r.tenant_id = any(%(tenants)s))
  and (%(before)s::bigint is null or r.id < %(before)s::bigint)
  and (%(feed)s::text is null or r.id in (
      select run_id from (
          select run_id, feed_id from intakt_ledger.deliveries union all select run_id, feed_id from intakt_ledger.sync_runs
      ) any_run join intakt_ledger.feeds f on f.id = feed_id
      where f.name = %(feed)s and (%(tenants)s::integer[] is null or f.tenant_id = any(%(tenants)s))
  ))
  -- This only spares working out the state of every run.
  and (coalesce(%(state)s::text, 'done') = 'done' or r.id in (
      select d.run_id from intakt_ledger.jobs j join intakt_ledger.job_deliveries l on l.job_id = j.id
      join intakt_ledger.deliveries d on d.id = l.delivery_id where j.state = %(state)s
      union all select run_id from intakt_ledger.sync_runs where error is not null and %(state)s = 'failed'
  ))
order by r.id desc limit %(limit)s;
