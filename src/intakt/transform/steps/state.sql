-- name: standing
-- One statement, so that the number of the latest write and the rest are of one moment.
select counter.number, d.id, d.definition, d.schema_name, d.table_name, d.tenant_id, d.step,
       (select min(number) from intakt_ledger.changes where dataset_id = d.id and tenant_id = %(tenant)s),
       coalesce((
           select number from intakt_ledger.changes
           where dataset_id = d.id and tenant_id = %(tenant)s and new + changed + removed > 0 order by number desc limit 1
       ), 0),
       coalesce((
           select records from intakt_ledger.changes where dataset_id = d.id and tenant_id = %(tenant)s
           order by number desc limit 1
       ), 0),
       (select to_json(p) from intakt_ledger.step_progress p where dataset_id = d.id and tenant_id = %(tenant)s)
from intakt_ledger.write_counter counter left join intakt_ledger.datasets d on d.name = any(%(names)s);

-- name: note_computed
insert into intakt_ledger.step_progress (dataset_id, tenant_id, version, input_write, first_writes)
select id, %(tenant)s, %(version)s, %(input_write)s, %(first_writes)s from intakt_ledger.datasets where name = any(%(names)s)
on conflict (dataset_id, tenant_id) do update
set version = excluded.version, input_write = excluded.input_write, first_writes = excluded.first_writes;

-- name: datasets_of
select name from intakt_ledger.datasets d
where exists (select from intakt_ledger.changes where dataset_id = d.id and tenant_id = %(tenant)s);
