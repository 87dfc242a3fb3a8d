-- name: columns
select attname, format_type(atttypid, null) from pg_attribute
where attrelid = to_regclass('pg_temp.' || quote_ident(%(name)s)) and attnum > 0 and not attisdropped order by attnum;

-- name: temporary_tables
select relname from pg_class where relnamespace = pg_my_temp_schema();

-- name: settings
select (jsonb_object_agg(name, current_setting(name)) || jsonb_build_object('role', current_setting('role')))::text
from pg_settings where context = 'user';

-- name: restore_settings
select set_config(key, value, true) from jsonb_each_text(%(settings)s::jsonb) where current_setting(key) <> value;

-- name: create_as
create temp table {table} as {query};

-- name: create
create temp table {table} ({columns});

-- name: tenants_rows
select * from {at}({write}) where _tenant = {tenant};

-- name: create_view
create temp view {name} as {rows};

-- name: count
-- The planner knows nothing of a temporary table until it is analyzed.
analyze {table};
select count(*) from {table};

-- name: touched
-- From the session's locks: each lasting table that the steps used, its name as a dataset, and whether they changed it.
select c.oid::regclass::text,
       (select name from intakt_ledger.datasets d where (d.schema_name, d.table_name) = (n.nspname::text, c.relname::text)),
       bool_or(l.mode <> 'AccessShareLock')
from pg_locks l join pg_class c on c.oid = l.relation join pg_namespace n on n.oid = c.relnamespace
where l.pid = pg_backend_pid() and c.relkind in ('r', 'p', 'm', 'f') and c.relpersistence <> 't'
  and n.nspname not in ('pg_catalog', 'information_schema', 'intakt_ledger', 'intakt_history')
  and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')
group by c.oid, n.nspname, c.relname order by 1;
