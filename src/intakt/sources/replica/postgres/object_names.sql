-- name: are_current
select bool_and(name::{type}::text = name) from unnest(%(names)s::text[]) name;

-- name: temporary_stamp
select coalesce(sum(hashtext(concat(o.oid, ' ', o.xmin))), 0) from (
    select oid, xmin, typnamespace from pg_type where oid >= 16384
    union all select oid, xmin, relnamespace from pg_class where oid >= 16384
    union all select oid, xmin, pronamespace from pg_proc where oid >= 16384
) o (oid, xmin, schema) join pg_namespace n on n.oid = o.schema where nspname ~ '^pg_temp_';
