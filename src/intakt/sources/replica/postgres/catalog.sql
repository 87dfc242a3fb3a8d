-- name: relations
-- A partition counts with its table, and a table of an extension belongs to that.
select c.oid::bigint, n.nspname, c.relname from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.relkind in ('r', 'p', 'v', 'm', 'f') and not c.relispartition and c.relpersistence <> 't'
  and n.nspname !~ '^(pg_|information_schema$|_intakt_|intakt_(ledger|history|at|changes)$)'
  and not (n.nspname = %(into)s and to_regnamespace('intakt_ledger') is not null)
  and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e');

-- name: own_locale
set local lc_monetary to default;

-- name: money_places
select scale(1::money::numeric);

-- name: stamp
-- An entry that is changed gets a new xmin.
select concat_ws(' ', count(*), sum(xmin::text::bigint), (select sum(hashtext(oid || rolname)) from pg_roles)) from (
    select xmin from pg_class where relpersistence <> 't'
    union all select a.xmin from pg_attribute a join pg_class c on c.oid = a.attrelid
              where c.oid >= 16384 and c.relkind not in ('i', 't') and c.relpersistence <> 't' and a.attnum > 0
    union all select xmin from pg_index union all select xmin from pg_inherits union all select xmin from pg_enum
    union all select xmin from pg_namespace union all select xmin from pg_publication_rel
    union all select xmin from pg_proc where oid >= 16384 union all select xmin from pg_operator where oid >= 16384
    union all select xmin from pg_collation where oid >= 16384 union all select xmin from pg_ts_config
    union all select xmin from pg_ts_dict
    union all select t.xmin from pg_type t join pg_namespace n on n.oid = typnamespace where t.oid >= 16384 and nspname !~ '^pg_temp'
) entries;

-- name: describe
-- It reads only the catalog's tables, so it takes no lock on a user's, and a snapshot sees them as they were.
with recursive chosen as (
    select c.* from pg_class c where c.oid = any(%(oids)s::bigint[]::oid[])
), tree as (
    select oid as root, oid, relkind from chosen where relkind in ('r', 'p')
    union all
    select t.root, c.oid, c.relkind from tree t
    join pg_inherits i on i.inhparent = t.oid and not i.inhdetachpending join pg_class c on c.oid = i.inhrelid
    where t.relkind = 'p'
), attributes as materialized (
    select a.* from chosen c join pg_attribute a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
), beneath as (
    -- A domain stands for its base type, also as the element of an array.
    select distinct atttypid as declared, atttypid as type, -1 as modifier, false as is_array, 0 as depth from attributes
    union all
    select b.declared, case when t.typtype = 'd' then t.typbasetype else t.typelem end, greatest(b.modifier, t.typtypmod),
           b.is_array or t.typtype <> 'd', b.depth + 1
    from beneath b join pg_type t on t.oid = b.type
    where t.typtype = 'd' or (t.typsubscript = 'array_subscript_handler'::regproc and t.typname !~ '^(int2|oid)vector$' and not b.is_array)
), base as materialized (
    -- The values of the types `reg...` name objects that only the source has.
    select distinct on (declared) declared, type, modifier, is_array,
           t.typnamespace = 'pg_catalog'::regnamespace and t.typtype in ('b', 'r', 'm') and t.typname !~ '^(reg|aclitem|pg_|(int2|oid)vector)' as is_built_in
    from beneath b join pg_type t on t.oid = b.type order by declared, depth desc
), within as (
    select declared, type from base where not is_built_in
    union
    select w.declared, part from within w join pg_type t on t.oid = w.type, lateral (
        select t.typbasetype union all select t.typelem
        union all select atttypid from pg_attribute where attrelid = t.typrelid and attnum > 0
        union all select rngsubtype from pg_range where t.oid in (rngtypid, rngmultitypid)
    ) parts (part) where part <> 0
), schemas as (
    select oid, xmin from pg_namespace where nspname !~ '^pg_(toast_)?temp'
), namings (type, words) as materialized (
    -- These types hold an object's number, and print the name that it has at present. TRUNCATE gives a relation a new
    -- xmin, so its name stands in for that.
    select type, array(select concat(oid, ' ', xmin) from schemas) || case
        when type = 'regclass'::regtype then array(
            select concat_ws(' ', c.oid, relnamespace, relname, t.xmin) from pg_class c left join pg_type t on t.oid = reltype
            where c.oid >= 16384 and relpersistence <> 't' and relkind <> 't'
        )
        when type in ('regrole'::regtype, 'aclitem'::regtype) then array(select concat(oid, ' ', rolname) from pg_roles)
        when type = 'regconfig'::regtype then array(select concat(oid, ' ', xmin) from pg_ts_config)
        when type = 'regdictionary'::regtype then array(select concat(oid, ' ', xmin) from pg_ts_dict)
        when type = 'regcollation'::regtype then array(select concat(oid, ' ', xmin) from pg_collation where oid >= 16384)
        when type <> 'regnamespace'::regtype then array(
            select concat(oid, ' ', xmin) from pg_type where oid >= 16384 and typnamespace in (select oid from schemas)
            union all select concat(oid, ' ', xmin) from pg_proc where oid >= 16384 and pronamespace in (select oid from schemas)
            union all select concat(oid, ' ', xmin) from pg_operator where oid >= 16384
        )
    end
    from (select distinct type from within) w join pg_type t on t.oid = w.type
    where typnamespace = 'pg_catalog'::regnamespace and typname ~ '^(reg|aclitem)'
), spelled as materialized (
    -- By xmin, since the log has a label as it was, also if it has been renamed back since.
    select declared, to_hex(sum(hashtext(word))::bigint) as spelling, bool_or(w.type in (select type from namings)) as has_names
    from within w join pg_type t on t.oid = w.type, lateral (
        select concat(oid, ' ', xmin) from pg_enum where enumtypid = t.oid
        union all select concat(attnum, ' ', xmin) from pg_attribute where attrelid = t.typrelid and attnum > 0
        union all select unnest(words) from namings n where n.type = t.oid
    ) words (word) group by declared
), columns as (
    select attrelid, json_agg(json_build_array(
        attname, attnum, atttypid::bigint, atttypmod, attgenerated, format_type(atttypid, atttypmod),
        case when is_built_in then format_type(b.type, greatest(atttypmod, b.modifier)) || case when is_array then '[]' else '' end
             when is_array then 'text[]' end,
        coalesce(spelling, ''),
        case when b.type in (select type from namings) then b.type::regtype || case when is_array then '[]' else '' end
             when has_names then '' end
    ) order by attnum) as columns
    from attributes join base b on b.declared = atttypid left join spelled s on s.declared = atttypid group by attrelid
), keys as materialized (
    -- A key whose check may be deferred can be there twice in the middle of a transaction.
    select indrelid, indisprimary, indisreplident, exists (
        select from pg_constraint where conrelid = indrelid and conindid = indexrelid and contype in ('p', 'u')
    ) as is_constraint, array(
        select attname from unnest(indkey[:indnkeyatts - 1]) with ordinality k (attnum, place)
        join pg_attribute a on a.attrelid = indrelid and a.attnum = k.attnum order by place
    ) as key
    from pg_index where indrelid in (select oid from tree) and (indisprimary or indisreplident) and indimmediate and indisvalid
), leaves as (
    select t.root, json_agg(json_build_array(
        json_build_array(c.oid::bigint, n.nspname, c.relname, c.relfilenode::bigint, a.stamp, a.columns, (
            select coalesce(json_object_agg(case when pubname = %(all)s then 'all' else 'inserts' end, r.oid::bigint), '{{}}')
            from pg_publication_rel r join pg_publication p on p.oid = r.prpubid
            where prrelid = c.oid and pubname in (%(all)s, %(inserts)s)
        )),
        c.relkind = 'r' and c.relpersistence = 'p', c.relreplident = 'f', coalesce(k.key, '{{}}'),
        coalesce(not k.is_constraint, false), pg_has_role(c.relowner, 'usage'), a.unreadable,
        c.relrowsecurity and (c.relforcerowsecurity or not pg_has_role(c.relowner, 'usage'))
            and not (select rolsuper or rolbypassrls from pg_roles where rolname = current_user)
    ) order by c.oid) as leaves
    from tree t join pg_class c on c.oid = t.oid and c.relkind <> 'p' join pg_namespace n on n.oid = c.relnamespace
    left join keys k on k.indrelid = c.oid and case c.relreplident when 'd' then indisprimary when 'i' then indisreplident end,
    lateral (
        select coalesce(sum(xmin::text::bigint), 0) as stamp,
               coalesce(array_agg(attname order by attnum) filter (where not attisdropped), '{{}}') as columns,
               coalesce(array_agg(attname) filter (
            where not (has_column_privilege(c.oid, attnum, 'select') and has_schema_privilege(n.oid, 'usage'))
        ), '{{}}') as unreadable
        from pg_attribute where attrelid = c.oid and attnum > 0
    ) a
    group by t.root
)
select coalesce(json_agg(json_build_array(
    c.oid::bigint, n.nspname, c.relname, c.relkind, coalesce(k.key, '{{}}'), coalesce(columns, '[]'), coalesce(leaves, '[]')
) order by n.nspname, c.relname), '[]')::text
from chosen c join pg_namespace n on n.oid = c.relnamespace
left join keys k on k.indrelid = c.oid and k.indisprimary left join columns on attrelid = c.oid left join leaves on root = c.oid;
