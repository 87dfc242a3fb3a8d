-- name: is_fed_otherwise
-- A rebuild restores a synced feed's runs and not its set-up, so that one may be registered again.
select exists (select from intakt_ledger.feed_reports where feed_id = %(feed)s) or exists (
    select from intakt_ledger.deliveries d join intakt_ledger.runs r on r.id = d.run_id
    where d.feed_id = %(feed)s having not bool_or(r.kind in ('sync', 'pull'))
);

-- name: register
insert into intakt_ledger.sync_feeds (feed_id, client_id, software, vendor, options, cron, timezone)
values (%(feed)s, %(client)s, %(software)s, %(vendor)s, %(options)s, %(cron)s, %(timezone)s)
on conflict (feed_id) do update
set client_id = excluded.client_id, options = excluded.options, cron = excluded.cron, timezone = excluded.timezone,
    due_at = now(), retry_at = null, corrected_after = case
        when sync_feeds.options - %(sorting)s::text[] = excluded.options - %(sorting)s::text[] then sync_feeds.corrected_after
        else (select max(id) from intakt_ledger.deliveries where feed_id = %(feed)s and state in ('written', 'pending', 'held')) end;

-- name: read_before_correction
select array(
    select d.id from intakt_ledger.deliveries d join intakt_ledger.sync_feeds s using (feed_id)
    where feed_id = %(feed)s and d.id <= s.corrected_after and d.state = 'written' order by d.id
);

-- name: waiting_before_correction
select j.id, array_agg(d.id order by d.id)
from intakt_ledger.sync_feeds s
join intakt_ledger.deliveries d on d.feed_id = s.feed_id and d.id <= s.corrected_after
join intakt_ledger.job_deliveries l on l.delivery_id = d.id
join intakt_ledger.jobs j on j.id = l.job_id and j.kind = 'parse' and j.state in ('queued', 'running', 'held', 'dead')
where s.feed_id = %(feed)s group by j.id order by j.id;

-- name: settle_correction
update intakt_ledger.sync_feeds set corrected_after = null where feed_id = %(feed)s;

-- name: reschedule
-- A run that is owed stays owed.
update intakt_ledger.sync_feeds
set cron = %(cron)s, timezone = %(timezone)s, due_at = case when due_at <= now() then due_at else %(next)s end,
    retry_at = null
where feed_id = %(feed)s;

-- name: pause
-- The time of a pause does not count as silence.
update intakt_ledger.sync_feeds set paused = %(paused)s, due_at = greatest(due_at, now())
where feed_id = %(feed)s and paused <> %(paused)s;

-- name: make_due
update intakt_ledger.sync_feeds set due_at = least(due_at, now()), retry_at = null where feed_id = %(feed)s;
