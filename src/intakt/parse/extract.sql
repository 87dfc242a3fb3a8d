-- name: deliveries
select id, name, sha256, size, coalesce(series, id), charset from intakt_ledger.deliveries where id = any(%(ids)s) order by id;
