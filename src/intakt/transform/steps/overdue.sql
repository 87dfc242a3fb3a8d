-- name: tenants
select id, name from intakt_ledger.tenants t
where not exists (select from intakt_ledger.erasures e where e.tenant = t.name and e.finished_at is null) order by id;
