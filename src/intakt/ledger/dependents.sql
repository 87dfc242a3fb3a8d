-- name: definitions
-- Each comes after those that it rests on. To use a relation's row type is to rest on the relation.
with recursive uses as materialized (
    select distinct case when r.oid is null then d.classid else 'pg_class'::regclass end as class, coalesce(r.ev_class, d.objid) as id,
           case when of_type > 0 then 'pg_class'::regclass else d.refclassid end as used_class,
           case when of_type > 0 then of_type else d.refobjid end as used
    from pg_depend d left join pg_rewrite r on d.classid = 'pg_rewrite'::regclass and r.oid = d.objid and r.ev_type = '1'
    left join pg_type t on d.refclassid = 'pg_type'::regclass and t.oid = d.refobjid
    left join pg_type element on element.oid = t.typelem, greatest(t.typrelid, element.typrelid) of_type
    where r.ev_class <> d.refobjid or d.classid = 'pg_proc'::regclass
), found (class, id, depth) as (
    select class, id, 1 from uses
    where (used_class = 'pg_class'::regclass and used = any(%(relations)s::text[]::oid[])) or (used_class = 'pg_proc'::regclass and used in (
        select oid from pg_proc
        where pronamespace in ('intakt_at'::regnamespace, 'intakt_changes'::regnamespace) and proname = any(%(datasets)s::text[])
    ))
    union
    select u.class, u.id, f.depth + 1 from found f join uses u on (u.used_class, u.used) = (f.class, f.id)
    where f.depth < 100 and (u.class, u.id) <> (f.class, f.id)
), deepest as (
    select class, id, max(depth) as depth from found group by class, id
), slow (id) as (
    select id from deepest join pg_class c on (c.tableoid, c.oid) = (class, id) where relkind = 'm' and relispopulated
    union
    select used from slow join uses using (id) where class = 'pg_class'::regclass and used_class = class
), views as (
    select c.*, c.oid::regclass::text as name, depth, case relkind when 'm' then 'materialized view' else 'view' end as kind
    from deepest join pg_class c on (c.tableoid, c.oid) = (class, id) where not starts_with(relnamespace::regnamespace::text, '_intakt_next_')
), routines as (
    select p.*, p.oid::regprocedure::text as name, depth from deepest join pg_proc p on (p.tableoid, p.oid) = (class, id)
)
select id, label, kind, name, schema, bare_name, make, grants, is_slow,
       case when not pg_has_role(session_user, owner, 'usage') then owner::regrole::text end
from (
    select v.oid::text, format('the %%s %%s', kind, regexp_replace(name, '^public[.]', '')), kind, name,
    relnamespace::regnamespace::text, quote_ident(relname), array[
        format(
            'create %%s %%s (%%s) %%s %%s as %%s %%s', kind, name,
            (select string_agg(quote_ident(attname), ', ' order by attnum) from pg_attribute where attrelid = v.oid and attnum > 0),
            'with (' || array_to_string(reloptions, ', ') || ')',
            (select 'tablespace ' || quote_ident(spcname) from pg_tablespace where oid = reltablespace),
            rtrim(pg_get_viewdef(v.oid), ';'), case relkind when 'm' then 'with no data' end
        ),
        format('comment on %%s %%s is %%L', kind, name, obj_description(v.oid, 'pg_class'))
    ] || array(
        select format('comment on column %%s.%%I is %%L', name, attname, note)
        from pg_attribute, col_description(attrelid, attnum) note where attrelid = v.oid and attnum > 0 and note is not null
        union all
        select format('alter view %%s alter %%I set default %%s', name, attname, pg_get_expr(adbin, adrelid))
        from pg_attrdef join pg_attribute on (attrelid, attnum) = (adrelid, adnum) where adrelid = v.oid
        union all select pg_get_indexdef(indexrelid) from pg_index where indrelid = v.oid
        union all select pg_get_triggerdef(oid) from pg_trigger where tgrelid = v.oid
        union all select pg_get_ruledef(oid) from pg_rewrite where ev_class = v.oid and ev_type <> '1'
        union all
        select format('alter %%s %%s owner to %%s', kind, name, relowner::regrole)
    ) || array(select format('refresh materialized view %%s', name) where relkind = 'm' and relispopulated), array(
        select format(
            'grant %%s %%s on %%s to %%s %%s', privilege_type, '(' || quote_ident(attname) || ')', name,
            coalesce(nullif(grantee, 0)::regrole::text, 'public'), case when is_grantable then 'with grant option' end
        )
        from (select null as attname, relacl as acl union all select attname, attacl from pg_attribute where attrelid = v.oid) lists,
            aclexplode(acl)
        where grantee <> relowner
    ), v.oid in (table slow), relowner, depth
    from views v
    union all
    select 'function ' || p.oid, format('the function %%s', regexp_replace(name, '^public[.]', '')), 'routine', name,
    pronamespace::regnamespace::text, quote_ident(proname), array[
        case when prokind <> 'a' then pg_get_functiondef(p.oid) else '' end,
        format('comment on routine %%s is %%L', name, obj_description(p.oid, 'pg_proc')),
        format('alter routine %%s owner to %%s', name, proowner::regrole)
    ], array(
        select format(
            'grant execute on routine %%s to %%s %%s', name, coalesce(nullif(grantee, 0)::regrole::text, 'public'),
            case when is_grantable then 'with grant option' end
        )
        from aclexplode(coalesce(proacl, acldefault('f', proowner))) where grantee <> proowner
    ), false, proowner, depth
    from routines p
) each (id, label, kind, name, schema, bare_name, make, grants, is_slow, owner, depth) order by depth, name;

-- name: view_grantees
-- Default privileges may have given the new view to somebody who did not have the old one.
select array(
    select distinct format('revoke all on %%s from %%s', oid::regclass, coalesce(nullif(grantee, 0)::regrole::text, 'public'))
    from pg_class c, lateral (select relacl as acl union all select attacl from pg_attribute where attrelid = c.oid) lists, aclexplode(acl)
    where oid = %(name)s::regclass and grantee <> relowner
);

-- name: routine_grantees
select array(
    select format('revoke all on routine %%s from %%s', oid::regprocedure, coalesce(nullif(grantee, 0)::regrole::text, 'public'))
    from pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner))) where oid = %(name)s::regprocedure and grantee <> proowner
);

-- name: trust_function_bodies
-- A body that is text may need the search path of its caller.
set local check_function_bodies = off;

-- name: create_schema
create schema {schema};
grant all on schema {schema} to public;

-- name: foreign_keys
-- One of another table has a passing name, until the old one is dropped.
select format('the foreign key %%I of %%s', conname, regexp_replace(conrelid::regclass::text, '^public[.]', '')),
       array[conrelid::regclass::text, confrelid::regclass::text],
       format('alter table %%s add constraint %%I %%s', conrelid::regclass, passing, pg_get_constraintdef(oid)),
       format('alter table %%s drop constraint %%I', conrelid::regclass, conname),
       array(select format('alter table %%s rename constraint %%I to %%I', conrelid::regclass, passing, conname) where passing <> conname)
           || format('comment on constraint %%I on %%s is %%L', conname, conrelid::regclass, obj_description(oid, 'pg_constraint')),
       (select relowner::regrole::text from pg_class where oid = conrelid and not pg_has_role(session_user, relowner, 'usage'))
from pg_constraint, lateral (
    select case when conrelid = any(%(relations)s::text[]::oid[]) then conname::text else '_intakt_next_' || oid end
) name (passing)
where contype = 'f' and conparentid = 0 and array[conrelid, confrelid] && %(relations)s::text[]::oid[]
order by 1;

-- name: is_in_a_view
select true from pg_depend join pg_attribute on (attrelid, attnum) = (refobjid, refobjsubid)
where classid = 'pg_rewrite'::regclass and refclassid = 'pg_class'::regclass and attrelid = %(relation)s::regclass and attname = %(column)s;
