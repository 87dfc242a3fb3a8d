-- name: every_tenant
select id, name from intakt_ledger.tenants order by id;

-- name: tenants
select t.id, t.name from intakt_ledger.tenants t, intakt_ledger.datasets d
where d.name = %(name)s and exists (select from intakt_ledger.changes where dataset_id = d.id and tenant_id = t.id) order by t.id;
