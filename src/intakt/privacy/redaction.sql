-- name: take_turn
select pg_advisory_lock(hashtextextended('intakt redaction ' || %(tenant)s, 0));

-- name: end_turns
select pg_advisory_unlock(hashtextextended('intakt redaction ' || id, 0)) from unnest(%(tenants)s::integer[]) id;

-- name: share_datasets
select name, pg_try_advisory_lock_shared(hashtextextended('intakt dataset ' || name, 0)) from (
    select name from intakt_ledger.datasets d
    where exists (select from intakt_ledger.changes where dataset_id = d.id and tenant_id = any(%(tenants)s)) offset 0
) own;

-- name: unshare_datasets
select pg_advisory_unlock_shared(hashtextextended('intakt dataset ' || name, 0)) from unnest(%(names)s::text[]) name;

-- name: unfinished
select entry from intakt_ledger.redactions where tenant_id = %(tenant)s and entry is not null;

-- name: note
insert into intakt_ledger.redactions values (%(id)s, %(tenant)s, %(entry)s) on conflict (id) do update set entry = excluded.entry;

-- name: finish
update intakt_ledger.redactions set entry = null where id = %(id)s;

-- name: first_job
select coalesce(min(created_at), clock_timestamp()) from intakt_ledger.jobs where id = any(%(jobs)s::bigint[]);

-- name: forget_statements
-- They have the hashes of the removed rows' keys. The next replay of each notes what it states now.
update intakt_ledger.contributions set is_plain = false, statements = null
where statements is not null and job_id in (select job_id from intakt_ledger.job_deliveries where delivery_id = any(%(deliveries)s::bigint[]));

-- name: analyze
analyze {tables};
