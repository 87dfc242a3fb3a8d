-- name: is_built_in
select typnamespace = 'pg_catalog'::regnamespace and typtype <> 'p' from pg_type where oid = to_regtype(%(type)s);

-- name: describe
select null::{type};

-- name: try_xml
-- A server that was built without libxml has the type, but takes no value of it.
select '<a/>'::xml;

-- name: try_money
-- Amounts come as the C locale prints them. This fails under a locale that would read another amount.
select 1 / ('-$1,234.56'::money::numeric = -1234.56)::integer;

-- name: spell
select format_type(%(type)s::oid, %(modifier)s::integer), format_type(%(type)s::oid, -1);
