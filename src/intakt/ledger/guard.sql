-- name: admit
select set_config('intakt.writing', 'on', true);

-- name: put
call intakt_ledger.guard(%(name)s);

-- name: put_on_partition
call intakt_ledger.guard_partitions(%(dataset)s, %(partition)s::regclass);

-- name: lift
-- This is the trigger that names the columns, so PostgreSQL lets none of them change while it is there.
drop trigger if exists "intakt: change columns with intakt schema" on {current};

-- name: dataset_at
select name from intakt_ledger.datasets
where to_regclass(quote_ident(schema_name) || '.' || quote_ident(table_name)) = %(relation)s::regclass;

-- name: faults
-- The row type of the function that reads at a write has Intakt's columns as Intakt made them.
select (
    select coalesce(json_agg(json_build_array(
        part::text, w.attname, format_type(w.atttypid, w.atttypmod), format_type(a.atttypid, a.atttypmod)
    )), '[]')
    from pg_attribute w cross join unnest(array[to_regclass(%(current)s), to_regclass(%(history)s)]) part
    left join pg_attribute a on a.attrelid = part and a.attname = w.attname
    where w.attrelid = to_regclass(%(at)s) and w.attnum > 0 and not w.attisdropped
      and (a.atttypid, a.atttypmod) is distinct from (w.atttypid, w.atttypmod)
), array(
    select name from intakt_ledger.partitions where dataset_id = %(dataset)s
      and pg_partition_root(to_regclass(name)) is distinct from to_regclass(%(current)s)
), (
    select count(*) = 4 from pg_trigger
    where tgrelid in (to_regclass(%(current)s), to_regclass(%(history)s))
      and tgfoid = 'intakt_ledger.refuse_change'::regproc and tgenabled in ('O', 'A')
), intakt_ledger.has_own_row_triggers(to_regclass(%(current)s)) and not exists (
    select from pg_trigger where tgrelid = to_regclass(%(current)s) and tgname = '~intakt'
);
