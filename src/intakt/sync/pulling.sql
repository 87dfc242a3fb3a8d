-- name: due
select s.feed_id from intakt_ledger.sync_feeds s join intakt_ledger.usable_credentials using (feed_id)
where s.vendor = any(%(vendors)s::text[]) and s.feed_id = coalesce(%(feed)s, s.feed_id)
  and not s.paused and greatest(s.due_at, s.retry_at, s.not_before) <= now()
order by s.due_at;

-- name: try_lock
select pg_try_advisory_lock(hashtextextended('intakt pull ' || %(feed)s, 0));

-- name: unlock
select pg_advisory_unlock(hashtextextended('intakt pull ' || %(feed)s, 0));

-- name: retry
update intakt_ledger.sync_feeds set retry_at = %(at)s, not_before = case when %(asked)s then %(at)s end
where feed_id = %(feed)s;

-- name: failing
select t.name, f.name, s.last_error from intakt_ledger.sync_feeds s
join intakt_ledger.feeds f on f.id = s.feed_id join intakt_ledger.tenants t on t.id = f.tenant_id
where s.vendor is not null and not s.paused and s.last_error is not null order by f.id;
