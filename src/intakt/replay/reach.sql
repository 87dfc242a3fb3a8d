-- name: series
-- The series of these deliveries, and all of the deliveries in those.
with series as (select distinct coalesce(series, id) as id from intakt_ledger.deliveries where id = any(%(deliveries)s::bigint[]))
select array(select id from series), array(
    select id from series union select d.id from series s join intakt_ledger.deliveries d on d.series = s.id
);

-- name: has_others
select exists (
    select from intakt_ledger.contributions
    where dataset_id = %(dataset)s and tenant_id = %(tenant)s and write_id <> all(%(writes)s::bigint[])
);
