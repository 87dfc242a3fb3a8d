-- name: tenants
select id, name from intakt_ledger.tenants order by id;

-- name: hashes
select array(select distinct sha256 from intakt_ledger.deliveries where id = any(%(ids)s::bigint[]));
