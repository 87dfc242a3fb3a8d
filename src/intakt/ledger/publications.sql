-- name: covering
-- Each with whether it would send a TRUNCATE without the rows or the rows without it, and what the login would have to own.
select quote_ident(pubname), pubinsert <> pubtruncate, (
    select string_agg(what, ' and ') from (
        select 'that publication', pubowner where not puballtables
        union all select 'the schema ' || quote_ident(nspname), nspowner from pg_namespace where nspname = any(%(schemas)s)
    ) needed (what, owner) where not pg_has_role(session_user, owner, 'usage')
)
from pg_publication p where puballtables or exists (
    select from pg_class c where c.oid = any(%(relations)s::text[]::oid[]) and (
        (p.oid, c.oid) in (select prpubid, prrelid from pg_publication_rel)
        or (p.oid, c.relnamespace) in (select pnpubid, pnnspid from pg_publication_namespace)
    )
) order by pubname;

-- name: with_subscribers
select quote_ident(pubname) from pg_publication_tables
where (schemaname, tablename) in (
    select nspname, relname from pg_class c join pg_namespace n on n.oid = relnamespace
    where c.oid = %(table)s::regclass or c.oid in (select relid from pg_partition_tree(%(table)s::regclass))
)
  and exists (select from pg_replication_slots where database = current_database())
order by pubname limit 1;

-- name: leaves
select nspname, relname from pg_class join pg_namespace n on n.oid = relnamespace
where nspname = any(%(schemas)s) and relkind = 'r';

-- name: is_unlogged
select relpersistence = 'u' from pg_class where oid = %(table)s::regclass;

-- name: rows
select {columns} from {leaf} order by ctid;

-- name: make_logged
truncate {leaf};
alter table {leaf} set logged;

-- name: memberships
-- The statement that adds a table to a publication, and for one that has it by its schema, that which takes it out again.
select format('the publication %%I', pubname), format(
    'alter publication %%I add table only %%s %%s %%s', pubname, c.oid::regclass,
    (select '(' || string_agg(quote_ident(attname), ', ') || ')' from pg_attribute where attrelid = c.oid and attnum = any(r.prattrs)),
    'where (' || pg_get_expr(r.prqual, c.oid) || ')'
), case when r.oid is null then format('alter publication %%I drop table only %%s', pubname, c.oid::regclass) end
from pg_publication p cross join pg_class c left join pg_publication_rel r on (r.prpubid, r.prrelid) = (p.oid, c.oid)
where c.oid = any(%(relations)s::text[]::oid[])
  and (r.oid is not null or (p.oid, c.relnamespace) in (select pnpubid, pnnspid from pg_publication_namespace));

-- name: take_turn
-- Two transactions cannot rename one schema.
select pg_advisory_xact_lock(hashtextextended('intakt publications', 0));

-- name: trade_names
alter schema {one} rename to {spare};
alter schema {other} rename to {one};
alter schema {spare} rename to {other};

-- name: truncate
truncate {current}, {history};

-- name: check_now
set constraints all immediate;
