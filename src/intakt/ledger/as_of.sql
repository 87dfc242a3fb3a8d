-- name: relations
-- The datasets and the list of batches, each with its function that reads at a write, and every view that rests on one.
with recursive affected (oid, read_at) as (
    select to_regclass(quote_ident(schema_name) || '.' || quote_ident(table_name))::oid, array['intakt_at', name]
    from intakt_ledger.datasets
    union
    select 'intakt_ledger.batches'::regclass::oid, array['intakt_ledger', 'batches_at']
    union
    select r.ev_class, null from affected a
    join pg_depend d on d.refclassid = 'pg_class'::regclass and d.refobjid = a.oid and d.classid = 'pg_rewrite'::regclass
    join pg_rewrite r on r.oid = d.objid and r.ev_type = '1' and r.ev_class <> a.oid
)
select c.oid::bigint, n.nspname, c.relname, pg_table_is_visible(c.oid), a.read_at,
       case when c.relkind = 'v' then pg_get_viewdef(c.oid) end
from affected a join pg_class c on c.oid = a.oid join pg_namespace n on n.oid = c.relnamespace;

-- name: reserved_words
-- Words that cannot be a table's alias.
select word from pg_get_keywords() where catcode in ('R', 'T');

-- name: rows_at
select * from {at}({write});

-- name: create_view
create temp view {name} as {rows};
