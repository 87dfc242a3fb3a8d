-- name: find_tenant
select id from intakt_ledger.tenants where name = %(name)s;

-- name: add_tenant
insert into intakt_ledger.tenants (name) values (%(name)s) on conflict (name) do nothing;

-- name: canonical_name
select coalesce(
    (select name from intakt_ledger.datasets where %(name)s in (name, schema_name || '.' || table_name)),
    case when split_part(%(name)s, '.', 1) = current_schema() then nullif(split_part(%(name)s, '.', 2), '') end,
    %(name)s
);

-- name: find_dataset
-- The last columns say whether a preview works on a copy, whether one is staged, and whether the table is still Intakt's.
select d.id, d.definition, d.schema_name, d.table_name, d.tenant_id, d.native_types, d.is_adopting,
       to_regclass('pg_temp._preview_' || d.id) is not null, to_regnamespace('_intakt_next_' || d.id) is not null, exists (
    select from pg_attribute a join pg_class c on c.oid = a.attrelid join pg_namespace n on n.oid = c.relnamespace
    where n.nspname = d.schema_name::name and c.relname = d.table_name::name and a.attname = '_write_id'
)
from intakt_ledger.datasets d where d.name = %(name)s;

-- name: dataset_names
select name from intakt_ledger.datasets order by name;

-- name: children
select name from intakt_ledger.datasets where definition #>> '{{spec,parent}}' = %(name)s order by name;

-- name: default_schema
select current_schema();

-- name: relation_exists
select true from pg_class c join pg_namespace n on n.oid = c.relnamespace
where n.nspname = %(schema_name)s and c.relname = %(table_name)s;

-- name: add_dataset
insert into intakt_ledger.datasets (name, schema_name, table_name, tenant_id, definition, native_types, is_adopting)
values (%(name)s, %(schema_name)s, %(table_name)s, %(tenant_id)s, %(definition)s, %(native_types)s, %(is_adopting)s)
returning id;

-- name: save_definition
-- What contributions are known to state includes their versions, so it does not hold under another version column.
with outdated as (
    update intakt_ledger.contributions set is_plain = false, statements = null
    where dataset_id = %(id)s and statements is not null and (
        select definition #>> '{{spec,version}}' is distinct from %(definition)s::json #>> '{{spec,version}}'
        from intakt_ledger.datasets where id = %(id)s
    )
)
update intakt_ledger.datasets set definition = %(definition)s, native_types = %(native)s where id = %(id)s;

-- name: record_count
select records from intakt_ledger.changes
where dataset_id = %(dataset)s and tenant_id = %(tenant)s order by number desc limit 1;

-- name: seal
-- PostgreSQL never changes this hash, since its hash partitions rest on it.
int8send(hashtextextended({text} collate "C", 0));

-- name: is_sealed
-- Up to format 10, a seal was the start of a SHA-256.
({stored} is not distinct from {seal} or {stored} is not distinct from substr(sha256(convert_to({text}, 'UTF8')), 1, 8));

-- name: sealed_text
concat({batch}, rtrim(row({until}::bigint, {values})::text, ',)'));

-- name: unclosed
not exists (
    select from intakt_ledger.batch_states b
    where b.dataset_id = {dataset} and b.tenant_id = {tenant} and b.batch = {batch} and b.closed_id < {write_id}
);

-- name: latest_first
-- A tombstone has no time, so the rows of its key keep their order.
case when _batch is not null and ({identity}) not in (select {identity} from {stage} where _deleted) then {time} end desc;
