-- name: postgis_schema
select n.nspname from pg_extension e join pg_namespace n on n.oid = e.extnamespace where e.extname = 'postgis';

-- name: has_column
select true from pg_attribute where attrelid = %(table)s::regclass and attname = %(column)s and not attisdropped;

-- name: add_geometry
alter table {table} add column {column} {geometry}(Geometry, 4326) generated always as ({parse}({source}, 4326)) stored;
create index on {table} using gist ({column});

-- name: has_index
select true from pg_class where relname = %(name)s;

-- name: add_unique
create unique index {index} on {table} ({columns});
