-- name: try_share
select pg_try_advisory_lock_shared(hashtextextended('intakt tenant ' || %(name)s, 0));

-- name: share
select pg_advisory_lock_shared(hashtextextended('intakt tenant ' || %(name)s, 0));

-- name: unshare
select pg_advisory_unlock_shared(hashtextextended('intakt tenant ' || %(name)s, 0));

-- name: try_share_until_commit
select pg_try_advisory_xact_lock_shared(hashtextextended('intakt tenant ' || %(name)s, 0));

-- name: share_until_commit
select pg_advisory_xact_lock_shared(hashtextextended('intakt tenant ' || %(name)s, 0));

-- name: limit_wait
select set_config('lock_timeout', %(milliseconds)s, true);

-- name: take
select pg_advisory_lock(hashtextextended('intakt tenant ' || %(name)s, 0));

-- name: release
select pg_advisory_unlock(hashtextextended('intakt tenant ' || %(name)s, 0));

-- name: is_open
-- By id: a tenant that is made again under an erased one's name is another.
select true from intakt_ledger.tenants t
where t.id = %(tenant)s
  and not exists (select from intakt_ledger.erasures e where e.tenant = t.name and e.finished_at is null);
