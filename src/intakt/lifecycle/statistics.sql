-- name: vacuum
-- Without truncation, which would lock other tenants out.
vacuum (analyze, truncate false) {table};

-- name: sampled
-- These tables and their partitions, where they have statistics.
with given as (select unnest(%(tables)s::text[]::regclass[]) as id)
select n.nspname, c.relname from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.oid in (select id from given union select relid from given, pg_partition_tree(id))
  and exists (select from pg_stats s where s.schemaname = n.nspname and s.tablename = c.relname);

-- name: has_rows
select true from {table} limit 1;

-- name: delete_statistics
with target as (select (quote_ident(%(schema)s) || '.' || quote_ident(%(name)s))::regclass::oid as id), extended as (
    delete from pg_statistic_ext_data where stxoid in (select oid from pg_statistic_ext, target where stxrelid = id)
)
delete from pg_statistic
where starelid in (select id from target union select indexrelid from pg_index, target where indrelid = id);

-- name: clear_statistics
select pg_clear_attribute_stats(schemaname::text, tablename::text, attname::text, inherited)
from pg_stats where schemaname = %(schema)s and tablename = %(name)s;

-- name: sampled_columns
select a.attname, format_type(a.atttypid, a.atttypmod) || coalesce(' collate ' || nullif(a.attcollation, 0)::regcollation, '')
from pg_attribute a
where a.attrelid = (quote_ident(%(schema)s) || '.' || quote_ident(%(name)s))::regclass
  and a.attname in (select attname from pg_stats where schemaname = %(schema)s and tablename = %(name)s);

-- name: restate_type
-- Giving a column the type that it has drops its statistics, and rewrites nothing.
alter table {table} alter column {column} type {type};
