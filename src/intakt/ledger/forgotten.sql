-- name: requests
select f.id::text, t.name, dataset, fields, requested_at, requested_by, lifted_at, lifted_by
from intakt_ledger.forgotten f join intakt_ledger.tenants t on t.id = f.tenant_id order by requested_at, f.id;

-- name: exist
select true from intakt_ledger.forgotten where tenant_id = %(tenant)s and lifted_at is null limit 1;

-- name: subjects
select id::text, fields, digest from intakt_ledger.forgotten
where tenant_id = %(tenant)s and dataset = %(dataset)s and lifted_at is null;

-- name: subject_datasets
select array(select distinct dataset from intakt_ledger.forgotten where tenant_id = %(tenant)s and lifted_at is null);

-- name: rules
select v.dataset, v.fields, v.is_firm, array_agg(v.digest), array_agg(f.id::text)
from intakt_ledger.forgotten f join intakt_ledger.forgotten_values v on v.subject_id = f.id
where f.tenant_id = %(tenant)s and v.dataset = any(%(datasets)s::text[]) group by 1, 2, 3;

-- name: links
select distinct link::jsonb from intakt_ledger.forgotten, json_array_elements(links) link
where tenant_id = %(tenant)s and lifted_at is null;

-- name: add_subjects
insert into intakt_ledger.forgotten (id, tenant_id, dataset, fields, digest, links, requested_at, requested_by)
select id, %(tenant)s, dataset, fields, digest, links, %(at)s, %(by)s
from json_populate_recordset(null::intakt_ledger.forgotten, %(subjects)s)
on conflict (id) do update set links = excluded.links;

-- name: add_values
-- A subject may have been lifted since a load learned these.
insert into intakt_ledger.forgotten_values
select v.* from json_populate_recordset(null::intakt_ledger.forgotten_values, %(values)s) v
join intakt_ledger.forgotten f on f.id = v.subject_id and f.lifted_at is null
on conflict do nothing;

-- name: release
delete from intakt_ledger.forgotten_values v
using intakt_ledger.forgotten f, json_populate_recordset(null::intakt_ledger.forgotten_values, %(values)s) r
where f.id = v.subject_id and f.tenant_id = %(tenant)s
  and (v.dataset, v.fields, v.is_firm, v.digest) = (r.dataset, r.fields, r.is_firm, r.digest);

-- name: lift
with gone as (delete from intakt_ledger.forgotten_values where subject_id = any(%(ids)s::uuid[]))
update intakt_ledger.forgotten set digest = null, lifted_at = %(at)s, lifted_by = %(by)s where id = any(%(ids)s::uuid[]);
