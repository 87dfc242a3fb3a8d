-- name: lag
select extract(epoch from clock_timestamp() - created_at)::float8 from intakt_ledger.jobs where id = %(job)s;
