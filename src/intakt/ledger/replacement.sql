-- name: parts
-- In the order in which their rows are read.
select c.oid::text, n.nspname, c.relname, format('%%I.%%I', n.nspname, c.relname), quote_ident(c.relname), c.relpersistence = 'u',
    concat_ws(
        ' ', 'partition by ' || pg_get_partkeydef(c.oid), (select 'using ' || quote_ident(amname) from pg_am where oid = c.relam),
        'with (' || nullif(array_to_string(
            c.reloptions || array(select 'toast.' || unnest(reloptions) from pg_class where oid = c.reltoastrelid), ', '
        ), '') || ')',
        (select 'tablespace ' || quote_ident(spcname) from pg_tablespace where oid = c.reltablespace)
    ), tree.parentrelid::oid::text, pg_get_expr(c.relpartbound, c.oid)
from pg_class c join pg_namespace n on n.oid = c.relnamespace
left join pg_partition_tree(%(current)s::regclass) tree on tree.relid = c.oid
where c.oid in (%(current)s::regclass, %(history)s::regclass, tree.relid) order by c.oid;

-- name: obstacles
-- These would be lost without an error. What else rests on a table keeps it from being dropped.
with parts as (select unnest(%(relations)s::text[]::oid[]) as id)
select format('it is a part or an heir of the table %%s', inhparent::regclass), 'Take it out of that, and put it back afterwards'
from pg_inherits where inhrelid in (table parts) and inhparent not in (table parts)
union all
select format('the subscription %%I fills it', subname), 'Take it out of that first'
from pg_subscription_rel join pg_subscription s on s.oid = srsubid where srrelid in (table parts)
union all
select format('it has a security label of %%I', provider), 'Remove that, and put it back afterwards'
from pg_seclabel where classoid = 'pg_class'::regclass and objoid in (table parts)
union all
select format('the trigger %%I on %%s names it', tgname, tgrelid::regclass), 'Drop that, and make it anew afterwards'
from pg_trigger where tgconstrrelid in (table parts) and tgrelid not in (table parts) and not tgisinternal;

-- name: create_schema
-- Nobody else ever sees it. A role can be given an object only where it may create one.
create schema {schema};
grant all on schema {schema} to public;

-- name: create
create {persistence} table {staged} (like {real} including all excluding indexes excluding statistics) {layout};

-- name: attach
alter table {parent} attach partition {staged} {bounds};

-- name: check_now
-- A table with checks that wait for the commit cannot be altered.
set constraints all immediate;

-- name: analyze
analyze {current}, {history};

-- name: staged_parts
select nspname, relname from pg_class join pg_namespace n on n.oid = relnamespace
where nspname = any(%(schemas)s) and relkind in ('r', 'p');

-- name: move
alter table {staged} set schema {schema};

-- name: tables
-- Each statement below is about one present table, and gives labelled statements that carry something of it over.
-- `kept` are its columns that the staged table has too, and `lost` is what rests on one of the others.
with real as (
    select c.*, c.oid::regclass as name, s.oid as staged, s.relnamespace::regnamespace as staged_schema
    from pg_class c, pg_class s where c.oid = %(real)s::text::oid and s.oid = %(staged)s::regclass
), kept as (
    select a.* from real, pg_attribute a join pg_attribute s using (attname)
    where a.attrelid = real.oid and s.attrelid = real.staged and a.attnum > 0 and not a.attisdropped
), lost as (
    select classid, objid from real, pg_depend
    where refclassid = 'pg_class'::regclass and refobjid = real.oid and refobjsubid > 0 and refobjsubid not in (select attnum from kept)
), sequences as (
    select seqrelid::regclass as sequence, attname, deptype from real, pg_depend join pg_sequence on seqrelid = objid
    left join kept on attnum = refobjsubid
    where classid = 'pg_class'::regclass and refclassid = classid and refobjid = real.oid
), statistics as (
    select s.* from real, pg_statistic_ext s where stxrelid = real.oid and (s.tableoid, s.oid) not in (table lost)
);

-- name: lift_checks
-- The stored rows need not pass a check that is NOT VALID.
{tables} select format('the check %%I', conname), format('alter table %%s drop constraint if exists %%I', name, conname)
from real join pg_constraint on conrelid = real.oid and contype = 'c' and not convalidated;

-- name: put_checks
{tables} select format('the check %%I', conname), statement from real join pg_constraint k on conrelid = real.oid, unnest(array[
    format('alter table %%s add constraint %%I %%s', name, conname, pg_get_constraintdef(k.oid)),
    format('comment on constraint %%I on %%s is %%L', conname, name, obj_description(k.oid, 'pg_constraint'))
]) with ordinality each (statement, place)
where contype = 'c' and not convalidated and coninhcount = 0 and (k.tableoid, k.oid) not in (table lost) order by place;

-- name: indexes
{tables} select format('the index %%I', i.relname), statement from real
join pg_index on indrelid = real.oid join pg_class i on i.oid = indexrelid
left join pg_constraint k on k.conindid = indexrelid and k.conrelid = indrelid and k.contype <> 'f'
left join pg_tablespace space on space.oid = i.reltablespace,
format('%%s.%%I', staged_schema, i.relname) index, unnest(array[
    case when k.oid is null
        then replace(pg_get_indexdef(indexrelid), format(' ON ONLY %%s USING ', name), format(' ON %%s USING ', name))
        else format('alter table %%s add constraint %%I %%s', name, conname, pg_get_constraintdef(k.oid))
    end,
    'alter index ' || index || ' set tablespace ' || quote_ident(spcname),
    case when k.oid is not null and i.relkind = 'i' then 'alter index ' || index || ' set (' || array_to_string(i.reloptions, ', ') || ')' end,
    case when indisclustered then format('alter table %%s cluster on %%I', name, i.relname) end,
    'comment on index ' || index || ' is ' || quote_literal(obj_description(i.oid, 'pg_class')),
    format('comment on constraint %%s on %%s is ', quote_ident(conname), name) || quote_literal(obj_description(k.oid, 'pg_constraint'))
]) with ordinality each (statement, place)
where indisvalid and not i.relispartition and statement is not null order by i.oid, place;

-- name: behaviour
-- The trigger that names Intakt's columns is made anew after the exchange.
{tables}, triggers as (
    select t.*, format('the trigger %%I', tgname) as label from real, pg_trigger t
    where tgrelid = real.oid and not tgisinternal and tgname <> 'intakt: change columns with intakt schema'
), rules as (
    select r.*, format('the rule %%I', rulename) as label from real, pg_rewrite r where ev_class = real.oid
), switches (state, switch) as (values ('D', 'disable'), ('A', 'enable always'), ('R', 'enable replica'))
select label, statement from real, lateral (
    select 1, format('the column %%I', attname), format('select setval(pg_get_serial_sequence(%%L, %%L), %%s)', staged::regclass, attname, last)
        from sequences, pg_sequence_last_value(sequence) last where deptype = 'i' and attname is not null and last is not null
    union all select 1, label, pg_get_triggerdef(oid) from triggers where tgparentid = 0
    union all select 1, label, pg_get_ruledef(oid) from rules
    union all select 2, label, format('alter table only %%s %%s trigger %%I', name, switch, tgname)
        from triggers join switches on state = tgenabled::text
    union all select 2, label, format('alter table only %%s %%s rule %%I', name, switch, rulename)
        from rules join switches on state = ev_enabled::text
    union all select 2, label, format('comment on trigger %%I on %%s is ', tgname, name) || quote_literal(obj_description(oid, 'pg_trigger'))
        from triggers
    union all select 2, label, format('comment on rule %%I on %%s is ', rulename, name) || quote_literal(obj_description(oid, 'pg_rewrite'))
        from rules
) each (place, label, statement) where statement is not null order by place;

-- name: replica_identity
-- Where its index went with the old key, the new key serves.
{tables} select 'the replica identity', format('alter table %%s replica identity %%s', name, identity) from real, lateral (
    select case relreplident when 'f' then 'full' when 'n' then 'nothing' else (
        select 'using index ' || quote_ident(i.relname) from pg_index join pg_class i on i.oid = indexrelid
        where indrelid = real.oid and indisreplident and to_regclass(format('%%s.%%I', staged_schema, i.relname)) is not null
    ) end
) each (identity) where identity is not null;

-- name: settings
{tables} select label, statement from real, lateral (
    select 1, 'the owner', format('alter table %%s owner to %%s', name, relowner::regrole)
    union all select 2, 'the comment', format('comment on table %%s is ', name) || quote_literal(obj_description(real.oid, 'pg_class'))
    union all select 2, 'row security', format('alter table %%s enable row level security', name) where relrowsecurity
    union all select 2, 'row security', format('alter table %%s force row level security', name) where relforcerowsecurity
    union all select 2, format('the column %%I', attname), format('alter table only %%s alter %%I ', name, attname) || setting
        from kept, unnest(array[
            'set statistics ' || nullif(attstattarget, -1), 'set (' || array_to_string(attoptions, ', ') || ')'
        ]) setting
    union all select 2, format('the policy %%I', policyname), format(
        'create policy %%I on %%s as %%s for %%s to %%s %%s %%s', policyname, name, permissive, cmd,
        (select string_agg(quote_ident(role), ', ') from unnest(roles) role), 'using (' || qual || ')', 'with check (' || with_check || ')'
    ) from pg_policies where (schemaname, tablename) = ((select nspname from pg_namespace where oid = relnamespace), relname)
    union all select 3, format('the policy %%I', polname),
        format('comment on policy %%I on %%s is ', polname, name) || quote_literal(obj_description(oid, 'pg_policy'))
        from pg_policy where polrelid = real.oid
    union all select 1 + step, format('the statistics %%I', stxname), each
        from statistics s, format('%%s.%%I', staged_schema, stxname) object, unnest(array[
            replace(pg_get_statisticsobjdef(s.oid), format('STATISTICS %%s.%%I', stxnamespace::regnamespace, stxname), 'STATISTICS ' || object),
            'alter statistics ' || object || ' set statistics ' || nullif(stxstattarget, -1),
            'comment on statistics ' || object || ' is ' || quote_literal(obj_description(s.oid, 'pg_statistic_ext')),
            format('alter statistics %%s owner to %%s', object, stxowner::regrole)
        ]) with ordinality steps (each, step)
) each (place, label, statement) where statement is not null order by place;

-- name: grants
-- Default privileges may have given the new table to somebody who did not have the old one.
{tables} select 'a grant', statement from real, lateral (
    select distinct 1, format('revoke all on %%s from %%s', name, coalesce(nullif(grantee, 0)::regrole::text, 'public'))
    from (
        select relacl as acl from pg_class where oid = staged union all select attacl from pg_attribute where attrelid = staged
    ) lists, aclexplode(acl) where grantee <> relowner
    union all select 2, format(
        'grant %%s %%s on %%s to %%s %%s', privilege_type, '(' || quote_ident(attname) || ')', name,
        coalesce(nullif(grantee, 0)::regrole::text, 'public'), case when is_grantable then 'with grant option' end
    ) from (select null as attname, relacl as acl union all select attname, attacl from kept) lists, aclexplode(acl)
    where grantee <> relowner
) each (place, statement) order by place;

-- name: free_sequences
{tables} select format('the sequence %%s', sequence), format('alter sequence %%s owned by none', sequence) from sequences where deptype = 'a';

-- name: handover
-- These take the names that the present table's belongings have until it is dropped.
{tables} select format('the sequence %%s', sequence), case when attname is null then format('drop sequence %%s', sequence)
    else format('alter sequence %%s owned by %%s.%%I', sequence, name, attname) end from real, sequences where deptype = 'a'
union all
select format('the statistics %%I', stxname), format('alter statistics %%s.%%I set schema %%s', staged_schema, stxname, stxnamespace::regnamespace)
from real, statistics;
