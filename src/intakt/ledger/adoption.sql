-- name: find
-- A name is taken as it is written or, failing that, in lower case.
select c.oid::bigint, n.nspname, c.relname, c.relkind = 'r' and c.relpersistence <> 't' and not exists (
    select from pg_inherits where c.oid in (inhrelid, inhparent)
), pg_has_role(c.relowner, 'usage'), exists (
    select from intakt_ledger.datasets where schema_name = n.nspname and table_name = c.relname
), array(
    select a.attname::text from pg_constraint k, unnest(k.conkey) with ordinality u (attnum, place), pg_attribute a
    where k.conrelid = c.oid and k.contype = 'p' and a.attrelid = c.oid and a.attnum = u.attnum order by place
)
from pg_class c join pg_namespace n on n.oid = c.relnamespace,
    unnest(array[replace(%(written)s, '"', ''), lower(%(written)s)]) with ordinality spelling (name, rank)
where c.relkind in ('r', 'p', 'v', 'm', 'f')
  and (spelling.name = n.nspname || '.' || c.relname or (spelling.name = c.relname and pg_table_is_visible(c.oid)))
order by rank limit 1;

-- name: columns
-- Each with its type in full, and the type beneath any domain, less a precision of time.
with recursive beneath as (
    select attnum, atttypid as type, atttypmod as modifier from pg_attribute where attrelid = %(table)s and attnum > 0
    union all
    select b.attnum, t.typbasetype, t.typtypmod from beneath b join pg_type t on t.oid = b.type and t.typtype = 'd'
)
select a.attname,
       case when own.typnamespace <> 'pg_catalog'::regnamespace and pg_type_is_visible(own.oid)
            then own.typnamespace::regnamespace || '.' else '' end || format_type(a.atttypid, a.atttypmod),
       case when t.typnamespace <> 'pg_catalog'::regnamespace or t.typname = 'json' then 'text'
            when t.typname = 'money' then 'numeric(19,2)'
            else format_type(b.type, case when t.typname = 'numeric' then b.modifier end) end,
       a.attgenerated <> ''
from pg_attribute a join beneath b using (attnum) join pg_type t on t.oid = b.type and t.typtype <> 'd'
join pg_type own on own.oid = a.atttypid
where a.attrelid = %(table)s and not a.attisdropped order by a.attnum;

-- name: misreads_money
-- How PostgreSQL reads an amount of money depends on lc_monetary.
select '1.25'::money::numeric <> 1.25;

-- name: any_value
select true from {current} where {column} is not null limit 1;

-- name: add_column
alter table {current} add column if not exists {column} {type} {filled};

-- name: drop_default
alter table {current} alter column {column} drop default;

-- name: key_check
select conname from pg_constraint where conrelid = %(table)s and conname = any(%(names)s);

-- name: is_filled
{column} is not null;

-- name: add_key_check
alter table {current} add constraint {check} check ({filled}) not valid;

-- name: validate_key
alter table {current} validate constraint {check};

-- name: drop_key_check
alter table {current} drop constraint {check};

-- name: identify
alter table {current} replica identity {how};

-- name: drop_column
alter table {current} drop column if exists {column};

-- name: keep_writers_out
lock table {current} in share row exclusive mode;

-- name: shared_key
select row({key})::text, count(*) from {current} group by {key} having count(*) > 1 or not (row({key}) is not null) limit 1;

-- name: interval_style
select set_config('intervalstyle', %(style)s, true);

-- name: as_text
row({columns})::text collate "C";

-- name: rows
select {texts} from (select * from {current} r order by {order} offset 0) r;

-- name: is_type
select to_regtype(%(type)s) is not null;

-- name: exists
select c.oid::bigint from pg_class c join pg_namespace n on n.oid = c.relnamespace
where n.nspname = %(schema)s and c.relname = %(name)s;

-- name: is_published_by_key
select true from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.oid = %(table)s and c.relreplident = 'd'
  and (n.nspname, c.relname) in (select schemaname, tablename from pg_publication_tables);

-- name: mark
with numbered as (
    select r.ctid as _place, row_number() over (order by {order}) as _number from {current} r
), marked as (
    update {current} c set ({own}) = ({s_own}) from numbered n join {stage} s on s._position = n._number
    where c.ctid = n._place and row({c_values})::text = row({s_values})::text
    returning c._hash
)
select count(*), coalesce(sum(intakt_ledger.summand(_hash)), 0), (select count(*) from {stage}) from marked;

-- name: check_now
set constraints all immediate;
truncate {stage};

-- name: any_unmarked
select true from {current} where _write_id is null limit 1;

-- name: finish
update intakt_ledger.datasets set is_adopting = false where id = %(id)s;
