-- name: foreign_keys
with tables as (select name, to_regclass(quote_ident(schema_name) || '.' || quote_ident(table_name)) as id from intakt_ledger.datasets)
select own.name,
       array(select attname::text from unnest(conkey) with ordinality k (number, place) join pg_attribute on attrelid = conrelid and attnum = number order by place),
       other.name,
       array(select attname::text from unnest(confkey) with ordinality k (number, place) join pg_attribute on attrelid = confrelid and attnum = number order by place)
from pg_constraint join tables own on own.id = conrelid join tables other on other.id = confrelid
where contype = 'f' order by conname;
