-- name: parts
-- In the order in which their rows are read.
select c.oid::text, n.nspname, c.relname, pg_get_partkeydef(c.oid), tree.parentrelid::oid::text, pg_get_expr(c.relpartbound, c.oid)
from pg_class c join pg_namespace n on n.oid = c.relnamespace
left join pg_partition_tree(%(current)s::regclass) tree on tree.relid = c.oid
where c.oid in (%(current)s::regclass, %(history)s::regclass, tree.relid) order by c.oid;

-- name: is_possible
-- These would be lost without an error. What else rests on a table keeps it from being dropped.
select sum(pg_relation_size(c.oid)) >= %(large)s and bool_and(
    c.relkind in ('r', 'p') and c.relpersistence = 'p' and c.reltablespace = 0 and c.relreplident <> 'i' and not c.relhasrules
    and c.relam in (0, (select oid from pg_am where amname = current_setting('default_table_access_method')))
    and not exists (select from pg_class where oid = c.reltoastrelid and reloptions is not null)
    and not exists (select from pg_inherits where c.oid in (inhrelid, inhparent) and not (c.relispartition or c.relkind = 'p'))
    and not exists (select from pg_constraint where c.relispartition and contype = 'f' and conparentid = 0 and conrelid = c.oid)
    and not exists (select from pg_publication_tables where format('%%I.%%I', schemaname, tablename)::regclass = c.oid)
    and not exists (select from pg_subscription_rel where srrelid = c.oid)
    and not exists (select from pg_statistic_ext where stxrelid = c.oid)
    and not exists (select from pg_seclabel where classoid = c.tableoid and objoid = c.oid)
    and not exists (select from pg_constraint where conrelid = c.oid and contype = 'c' and not convalidated)
    and not exists (select from pg_trigger where tgconstrrelid = c.oid and not tgisinternal)
    and not exists (select from pg_attribute where attrelid = c.oid and (attstattarget > 0 or attoptions is not null))
    and not exists (
        select from pg_index join pg_class i on i.oid = indexrelid
        where indrelid = c.oid and (indisclustered or i.reltablespace <> 0 or (indisunique and i.reloptions is not null))
    )
) and not exists (select from pg_class where relkind = 'm' and oid = any(%(views)s::text[]::regclass[]))
from pg_class c where c.oid = any(%(relations)s::text[]::oid[]);

-- name: create_schema
create schema {schema};

-- name: create
create table {staged} (like {real} including all excluding indexes) {layout};

-- name: attach
alter table {parent} attach partition {staged} {bounds};

-- name: indexes
select statement from pg_index
join pg_class i on i.oid = indexrelid
left join pg_constraint k on k.conindid = indexrelid and k.conrelid = indrelid and k.contype <> 'f'
join pg_class staged on staged.oid = %(staged)s::regclass,
unnest(array[
    case when k.oid is null
        then replace(
            pg_get_indexdef(indexrelid), format(' ON %%s%%s USING ', case i.relkind when 'I' then 'ONLY ' end, indrelid::regclass),
            format(' ON %%s USING ', staged.oid::regclass)
        )
        else format('alter table %%s add constraint %%I %%s', staged.oid::regclass, conname, pg_get_constraintdef(k.oid))
    end,
    format('comment on index %%s.%%I is %%L', staged.relnamespace::regnamespace, i.relname, obj_description(i.oid, 'pg_class')),
    case when k.oid is not null
        then format('comment on constraint %%I on %%s is %%L', conname, staged.oid::regclass, obj_description(k.oid, 'pg_constraint'))
    end
]) with ordinality each (statement, place)
where indrelid = %(real)s::regclass and indisvalid and not i.relispartition and statement is not null order by i.oid, place;

-- name: analyze
analyze {current}, {history};

-- name: free_sequences
select format('alter sequence %%s owned by none', objid::regclass) from pg_depend join pg_sequence on seqrelid = objid
where classid = 'pg_class'::regclass and refclassid = classid and refobjid = %(real)s::regclass and deptype = 'a';

-- name: belongings
-- The statements that give the staged table, once it has the real one's name, all that it still lacks.
with real as (
    select c.*, c.oid::regclass as name from pg_class c where c.oid = %(real)s::regclass
), kept as (
    select a.* from pg_attribute a join pg_attribute s using (attname)
    where a.attrelid = %(real)s::regclass and s.attrelid = %(staged)s::regclass and a.attnum > 0 and not a.attisdropped
), sequences as (
    select seqrelid::regclass as sequence, attname, deptype from pg_depend join pg_sequence on seqrelid = objid
    left join kept on attnum = refobjsubid
    where classid = 'pg_class'::regclass and refclassid = classid and refobjid = %(real)s::regclass
)
select statement from real, lateral (
    select 1, format('alter table %%s owner to %%s', name, relowner::regrole)
    union all select 2, format('comment on table %%s is %%L', name, obj_description(real.oid, 'pg_class'))
    union all select 2, format('alter table %%s set (%%s)', name, array_to_string(reloptions, ', ')) where reloptions is not null
    union all select 2, format('alter table %%s replica identity %%s', name, case relreplident when 'f' then 'full' else 'nothing' end)
        where relreplident <> 'd'
    union all select 2, format('alter table %%s enable row level security', name) where relrowsecurity
    union all select 2, format('alter table %%s force row level security', name) where relforcerowsecurity
    union all select 2, case when attname is null then format('drop sequence %%s', sequence)
        else format('alter sequence %%s owned by %%s.%%I', sequence, name, attname) end from sequences where deptype = 'a'
    union all select 2, format('select setval(pg_get_serial_sequence(%%L, %%L), %%s)', name, attname, last)
        from sequences, pg_sequence_last_value(sequence) last where deptype = 'i' and attname is not null and last is not null
    union all select 2, pg_get_triggerdef(t.oid) from pg_trigger t where tgrelid = real.oid and not tgisinternal and tgparentid = 0
    union all select 3, format(
        'alter table only %%s %%s trigger %%I', name,
        case tgenabled when 'D' then 'disable' when 'A' then 'enable always' else 'enable replica' end, tgname
    ) from pg_trigger where tgrelid = real.oid and not tgisinternal and tgenabled <> 'O'
    union all select 3, format('comment on trigger %%I on %%s is %%L', tgname, name, note)
        from pg_trigger t, obj_description(t.oid, 'pg_trigger') note where tgrelid = real.oid and note is not null
    union all select 2, format(
        'create policy %%I on %%s as %%s for %%s to %%s %%s %%s', policyname, name, permissive, cmd,
        (select string_agg(quote_ident(role), ', ') from unnest(roles) role), 'using (' || qual || ')', 'with check (' || with_check || ')'
    ) from pg_policies where (schemaname, tablename) = ((select nspname from pg_namespace where oid = relnamespace), relname)
    union all select 3, format('comment on policy %%I on %%s is %%L', polname, name, note)
        from pg_policy p, obj_description(p.oid, 'pg_policy') note where polrelid = real.oid and note is not null
    -- Default privileges may have given the new table to somebody who did not have the old one.
    union all select distinct 2, format('revoke all on %%s from %%s', name, coalesce(nullif(grantee, 0)::regrole::text, 'public'))
        from pg_class s, aclexplode(s.relacl) where s.oid = %(staged)s::regclass and grantee not in (s.relowner, real.relowner)
    union all select 3, format(
        'grant %%s %%s on %%s to %%s %%s', privilege_type, '(' || quote_ident(attname) || ')', name,
        coalesce(nullif(grantee, 0)::regrole::text, 'public'), case when is_grantable then 'with grant option' end
    ) from (select null as attname, relacl as acl union all select attname, attacl from kept) lists, aclexplode(acl)
    where grantee <> relowner
) each (place, statement) order by place;

-- name: drop
drop table {current}, {history};

-- name: move
alter table {staged} set schema {schema};

-- name: discard
drop schema {schemas} cascade;
