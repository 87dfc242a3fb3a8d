-- name: records
select coalesce(sum(records), 0)::bigint from (
    select distinct on (tenant_id) records from intakt_ledger.changes where dataset_id = %(id)s
    order by tenant_id, number desc
) latest;

-- name: revisions
select count(*) from {history};
