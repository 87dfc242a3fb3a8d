-- name: fingerprint
select fingerprint from intakt_ledger.mask_keys limit 1;

-- name: is_used
select true from intakt_ledger.mask_keys where tenant_id = %(tenant)s;

-- name: lock
select pg_advisory_xact_lock(hashtextextended('intakt mask key', 0));

-- name: note
insert into intakt_ledger.mask_keys values (%(tenant)s, %(fingerprint)s) on conflict do nothing;
