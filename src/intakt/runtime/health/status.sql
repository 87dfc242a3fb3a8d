-- name: publish
-- The feed may not be made yet, or be erased by now.
with feed as (
    select f.id from intakt_ledger.feeds f join intakt_ledger.tenants t on t.id = f.tenant_id
    where t.name = %(tenant)s and f.name = %(name)s for key share of f skip locked
), gone as (
    delete from intakt_ledger.feed_reports where (feed_id, process) in (
        select feed_id, process from intakt_ledger.feed_reports
        where feed_id = (select id from feed) and process <> %(process)s
          and not exists (select from pg_stat_get_activity(session_pid))
        for update skip locked
    )
)
insert into intakt_ledger.feed_reports (feed_id, process, report) select id, %(process)s, %(report)s from feed
on conflict (feed_id, process) do update
set report = excluded.report, session_pid = excluded.session_pid, heard_at = excluded.heard_at;

-- name: figures
select f.id, (select received_at from intakt_ledger.deliveries where feed_id = f.id order by id desc limit 1), (
    select intakt_ledger.outcome_of(j) from intakt_ledger.job_deliveries l join intakt_ledger.jobs j on j.id = l.job_id
    where j.state = 'done' and l.delivery_id = (
        select id from intakt_ledger.deliveries where feed_id = f.id and state = 'written' order by id desc limit 1
    )
    order by j.id desc limit 1
), (
    select count(*) from intakt_ledger.jobs
    where feed_id = f.id and (state in ('queued', 'running') or (state in ('held', 'dead') and not attended))
)
from intakt_ledger.feeds f join intakt_ledger.tenants t on t.id = f.tenant_id
where t.name = %(tenant)s and f.name = %(name)s;
