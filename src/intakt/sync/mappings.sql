-- name: applying
select array_agg(w.tenant_id), m.software, m.pack, m.mapping
from intakt_ledger.own_mappings m join intakt_ledger.owners w using (organisation_id)
where w.tenant_id = any(%(tenants)s::integer[]) group by m.organisation_id, m.software;

-- name: owned
select o.id, t.name from intakt_ledger.organisations o
join intakt_ledger.owners w on w.organisation_id = o.id join intakt_ledger.tenants t on t.id = w.tenant_id
where o.name = %(name)s;

-- name: put
insert into intakt_ledger.own_mappings (organisation_id, software, pack, mapping, put_by)
select %(organisation)s, %(name)s, %(pack)s, %(text)s, %(by)s
where %(most)s > (
    select count(*) from intakt_ledger.own_mappings where organisation_id = %(organisation)s and software <> %(name)s
)
on conflict (organisation_id, software)
do update set pack = excluded.pack, mapping = excluded.mapping, put_by = excluded.put_by, put_at = now();

-- name: delete
delete from intakt_ledger.own_mappings where organisation_id = %(organisation)s and software = %(name)s;
