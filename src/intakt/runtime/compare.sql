-- name: find
select f.id from intakt_ledger.feeds f join intakt_ledger.tenants t on t.id = f.tenant_id
where t.name = %(tenant)s and f.name = %(name)s;

-- name: is_led
-- Whether a process holds the lock by which it reads the feed's source.
select exists (
    select from pg_locks
    where locktype = 'advisory' and granted and objsubid = 1
      and database = (select oid from pg_database where datname = current_database())
      and (classid::bigint << 32) | objid::bigint = hashtextextended('intakt source ' || %(feed)s, 0)
);

-- name: last_job
select coalesce(max(id), 0) from intakt_ledger.jobs where feed_id = %(feed)s and state in ('queued', 'running');

-- name: is_unwritten
select exists (
    select from intakt_ledger.jobs where feed_id = %(feed)s and state in ('queued', 'running') and id <= %(job)s
);

-- name: stopping_job
select min(id) from intakt_ledger.jobs where feed_id = %(feed)s and state in ('held', 'dead') and not attended;
