-- Each statement that finds dependents gives a label, the SQL that drops one, that which makes it, a view's name, and its grants.

-- name: settings
select current_setting('role'), current_setting('search_path');

-- name: set
select set_config('role', %(role)s, true), set_config('search_path', %(path)s, true);

-- name: views
-- Each comes after those that it reads.
with recursive uses as (
    select r.ev_class as view, d.refclassid, d.refobjid, d.refobjsubid
    from pg_depend d join pg_rewrite r on d.classid = 'pg_rewrite'::regclass and r.oid = d.objid
    where d.refobjid <> r.ev_class and r.ev_type = '1'
), found (oid, depth) as (
    select view, 1 from uses
    where (refclassid = 'pg_class'::regclass and (refobjid, refobjsubid) in (
        select attrelid, attnum from pg_attribute where attname = any(%(columns)s::text[]) and (
            attrelid in (%(table)s::regclass, to_regclass(%(history)s))
            or attrelid in (select relid from pg_partition_tree(%(table)s::regclass))
        )
    )) or (refclassid = 'pg_proc'::regclass and cardinality(%(columns)s::text[]) > 0 and refobjid in (
        select oid from pg_proc
        where pronamespace in ('intakt_at'::regnamespace, 'intakt_changes'::regnamespace) and proname = %(name)s
    )) or (refclassid = 'pg_constraint'::regclass and %(key_changes)s and refobjid in (
        select oid from pg_constraint where conrelid = %(table)s::regclass and contype = 'p'
    )) or (refclassid = 'pg_class'::regclass and %(whole)s and refobjid in (%(table)s::regclass, to_regclass(%(history)s)))
    union
    select u.view, f.depth + 1 from found f join uses u on u.refclassid = 'pg_class'::regclass and u.refobjid = f.oid
    where f.depth < 100
), views as (
    select c.*, c.oid::regclass::text as name, f.depth, case relkind when 'm' then 'materialized view' else 'view' end as kind
    from (select oid, max(depth) as depth from found group by oid) f join pg_class c using (oid)
)
select format('the %%s %%s', kind, regexp_replace(name, '^public[.]', '')), format('drop %%s %%s', kind, name), array[
    format(
        'create %%s %%s (%%s) %%s as %%s %%s', kind, name,
        (select string_agg(quote_ident(attname), ', ' order by attnum) from pg_attribute where attrelid = v.oid and attnum > 0),
        'with (' || array_to_string(reloptions, ', ') || ')', rtrim(pg_get_viewdef(v.oid), ';'),
        case relkind when 'm' then 'with no data' end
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
) || array(select format('refresh materialized view %%s', name) where relkind = 'm' and relispopulated), name, array(
    select format(
        'grant %%s %%s on %%s to %%s %%s', privilege_type, '(' || quote_ident(attname) || ')', name,
        coalesce(nullif(grantee, 0)::regrole::text, 'public'), case when is_grantable then 'with grant option' end
    )
    from (select null as attname, relacl as acl union all select attname, attacl from pg_attribute where attrelid = v.oid) lists,
        aclexplode(acl)
    where grantee <> relowner
)
from views v order by depth, name;

-- name: default_grants
-- Default privileges may have given the new view to somebody who did not have the old one.
select array(
    select distinct format('revoke all on %%s from %%s', oid::regclass, coalesce(nullif(grantee, 0)::regrole::text, 'public'))
    from pg_class, aclexplode(relacl) where oid = %(view)s::regclass and grantee <> relowner
);

-- name: foreign_keys
select format('the foreign key %%I of %%s', conname, regexp_replace(conrelid::regclass::text, '^public[.]', '')),
       format('alter table %%s drop constraint %%I', conrelid::regclass, conname),
       array[
           format('alter table %%s add constraint %%I %%s', conrelid::regclass, conname, pg_get_constraintdef(oid)),
           format('comment on constraint %%I on %%s is %%L', conname, conrelid::regclass, obj_description(oid, 'pg_constraint'))
       ], null, '{{}}'::text[]
from pg_constraint
where contype = 'f' and conparentid = 0 and (confrelid = %(table)s::regclass or (conrelid = %(table)s::regclass and conkey && array(
    select attnum from pg_attribute where attrelid = conrelid and (%(whole)s or attname = any(%(columns)s::text[]))
)))
order by 1;
