create schema intakt_changes;  -- the net changes between two writes, a function a dataset

create function intakt_ledger.latest_write() returns bigint language sql stable parallel safe
return (select number from intakt_ledger.write_counter);

-- When each dataset was last written, for checks of freshness.
create view intakt_ledger.latest_writes as
select d.name as dataset, t.name as tenant, w.number as write, w.committed_at as written_at
from intakt_ledger.datasets d, intakt_ledger.tenants t, lateral (
    select write_id from intakt_ledger.changes where dataset_id = d.id and tenant_id = t.id order by number desc limit 1
) c join intakt_ledger.writes w on w.id = c.write_id;

-- The writes to a dataset after one number and up to another.
create function intakt_ledger.writes_between(dataset integer, after bigint, upto bigint)
returns table (id bigint, number bigint, committed_at timestamptz) language plpgsql stable parallel safe as $$
begin
    perform from intakt_ledger.bounds(dataset, after);  -- for its checks
    perform from intakt_ledger.bounds(dataset, upto);
    if after > upto then
        raise exception 'write % comes after write %; name the earlier one first', after, upto
            using errcode = 'invalid_parameter_value';
    end if;
    return query
        select w.id, w.number, w.committed_at from intakt_ledger.tenants t
        join intakt_ledger.changes c on c.dataset_id = dataset and c.tenant_id = t.id and c.number > after and c.number <= upto
        join intakt_ledger.writes w on w.id = c.write_id;
end $$;

-- Block ranges find a write's rows. They cost a load next to nothing, where a B-tree would slow every row.
create procedure intakt_ledger.index_writes(dataset text) language plpgsql as $$
declare
    stored intakt_ledger.datasets;
begin
    select * into strict stored from intakt_ledger.datasets where name = dataset;
    execute format(
        'create index if not exists %I on %I.%I using brin (_write_id) with (pages_per_range = 16, autosummarize = on)',
        '_intakt_writes_' || stored.id, stored.schema_name, stored.table_name
    );
    execute format(
        'create index if not exists %I on intakt_history.%I using brin (_until_id) with (pages_per_range = 16, autosummarize = on)',
        '_intakt_ends_' || stored.id, dataset
    );
end $$;

-- Makes intakt_changes.DATASET(after, upto), or brings it in line with the row type of intakt_at.DATASET.
create procedure intakt_ledger.define_changes(dataset text) language plpgsql as $$
declare
    stored intakt_ledger.datasets;
    at regclass := format('intakt_at.%I', dataset);
    name text := format('intakt_changes.%I', dataset);
    change text;
    columns text[] := array(select attname::text from pg_attribute where attrelid = at and attnum > 0 and not attisdropped);
    identity text[];
    live text := case when '_retired' = any(columns) then 'not _retired' else 'true' end;
begin
    select * into strict stored from intakt_ledger.datasets d where d.name = dataset;
    if to_regtype(name) is null then
        execute format('create type %s as (_change text, _write bigint, _written_at timestamptz)', name);
    end if;
    for change in
        with wanted as (select * from pg_attribute where attrelid = at and attnum > 0 and not attisdropped),
             present as (select * from pg_attribute where attrelid = name::regclass and attnum > 3 and not attisdropped)
        select case when w.attname is null then format('drop attribute %I', attname)
                    when p.attname is null then format('add attribute %I %s', attname, format_type(w.atttypid, w.atttypmod))
                    else format('alter attribute %I type %s', attname, format_type(w.atttypid, w.atttypmod)) end
        from wanted w full join present p using (attname)
        where (w.atttypid, w.atttypmod) is distinct from (p.atttypid, p.atttypmod) order by w.attnum
    loop
        execute format('alter type %s %s', name, change);
    end loop;
    columns := array(
        select quote_ident(attname) from pg_attribute
        where attrelid = name::regclass and attnum > 3 and not attisdropped order by attnum
    );
    identity := case
        when '_series' = any(columns) then '{_series,_position,_occurrence}'
        when '_occurrence' = any(columns) then '{_hash,_occurrence}'
        else array(select quote_ident(json_array_elements_text(stored.definition #> '{spec,key}')))
    end || array(select '_tenant'::text where '_tenant' = any(columns));
    -- A record's revisions that these writes began or ended: the first may be how it was, and the last is how it is.
    -- Records from before a change of key may share today's key. Those are removed and new, and never changed.
    execute format(
        'create or replace function %1$s(after bigint, upto bigint) returns setof %1$s
         language sql stable parallel safe set enable_seqscan = off set jit = off as %2$L',
        name, format($body$
            with _writes as materialized (select * from intakt_ledger.writes_between(%1$s, $1, $2)),
            _touched as (
                select r.*, began.number as _began, ended.number as _ended,
                       greatest(began.number, ended.number) as _write, greatest(began.committed_at, ended.committed_at) as _written_at
                from (
                    select %2$s, null::bigint as _until_id from %3$I.%4$I
                    where _write_id between (select min(id) from _writes) and (select max(id) from _writes)
                    union all
                    select %2$s, _until_id from intakt_history.%5$I where _until_id >= (select min(id) from _writes)
                ) r left join _writes began on began.id = r._write_id left join _writes ended on ended.id = r._until_id
                where began.id is not null or ended.id is not null
            ), _judged as (
                select *, _began is null and %7$s as _was, _ended is null and %7$s as _is,
                       bool_or(_began is null and %7$s) over _record as _existed, bool_or(_ended is null and %7$s) over _record as _exists,
                       first_value(_hash) over _record as _first_hash,
                       greatest(
                           count(*) filter (where _began is null and %7$s) over _record,
                           count(*) filter (where _ended is null and %7$s) over _record
                       ) > 1 as _is_shared,
                       max(_write) over _record as _last_write, max(_written_at) over _record as _last_time
                from _touched
                window _record as (partition by %6$s order by _write_id rows between unbounded preceding and unbounded following)
            )
            select case when not _is then 'removed' when _existed and not _is_shared then 'changed' else 'new' end,
                   _last_write, _last_time, %2$s
            from _judged where (_is and (not _existed or _is_shared or _hash <> _first_hash)) or (_was and (_is_shared or not _exists))
        $body$, stored.id, array_to_string(columns, ', '), stored.schema_name, stored.table_name, dataset,
            array_to_string(identity, ', '), live)
    );
end $$;

-- What a reader is limited to. Null is no limit.
alter table intakt_ledger.readers
    -- Names, in which * stands for any text.
    add datasets text[],
    add tenants text[],
    add current_only boolean not null default false;

-- A table that is not as Intakt made it gets its function once it has been put back and gains a column.
do $$
declare
    item text;
begin
    for item in select name from intakt_ledger.datasets loop
        begin
            call intakt_ledger.index_writes(item);
            call intakt_ledger.define_changes(item);
        exception when syntax_error_or_access_rule_violation then
            null;
        end;
    end loop;
    for item in select name from intakt_ledger.readers where name in (select rolname from pg_roles) loop
        execute format('grant usage on schema intakt_changes to %I', item);
        execute format('grant select on intakt_ledger.latest_writes to %I', item);
    end loop;
end $$;

-- What follows locks out those who read at a write, so it comes after all that is slow, and is asked for in short tries.
do $$
declare
    history regclass;
begin
    loop
        begin
            set local lock_timeout = '0.2s';
            lock table intakt_ledger.datasets, intakt_ledger.writes in access exclusive mode;
            for history in
                select c.oid from intakt_ledger.datasets d join pg_class c on c.relname = d.name
                where c.relnamespace = 'intakt_history'::regnamespace and pg_has_role(c.relowner, 'usage')
            loop
                execute format('alter table %s replica identity full', history);
            end loop;
            set local lock_timeout = 0;
            return;
        exception when lock_not_available or deadlock_detected then
            perform pg_sleep(1);
        end;
    end loop;
end $$;
drop index intakt_ledger.writes_committed_at_idx;
alter table intakt_ledger.datasets
    add native_types json not null default '{}',
    add is_adopting boolean not null default false,
    add is_rekeyed boolean not null default false;

-- A code with a person signs nobody in. It confirms that person's sign-in as fresh.
alter table intakt_ledger.sign_in_links add person text;

-- The last delivery that came before its options were corrected, until a person has said what becomes of those.
alter table intakt_ledger.sync_feeds add corrected_after bigint;

-- The digest of the last form that it sent, and the address to which that led: empty until it is answered.
alter table intakt_ledger.sessions add last_form bytea, add last_form_at timestamptz, add led_to text;

-- Each tenant that has a masked or forgotten value knows the key by this, so that another key is refused.
create table intakt_ledger.mask_keys (
    tenant_id integer primary key references intakt_ledger.tenants,
    fingerprint text not null
);

-- The record of each request to forget a subject. It holds the columns that named them, and never the values.
create table intakt_ledger.forgotten (
    id uuid primary key,
    tenant_id integer not null references intakt_ledger.tenants,
    dataset text not null,
    fields text[] not null,
    -- The keyed hash of those values, until the request is lifted.
    digest text,
    -- Which datasets refer to which.
    links json not null,
    requested_at timestamptz not null,
    requested_by text not null,
    lifted_at timestamptz,
    lifted_by text
);
create index on intakt_ledger.forgotten (tenant_id) where lifted_at is null;

-- The keyed hashes by which later rows are known as a forgotten subject's.
create table intakt_ledger.forgotten_values (
    subject_id uuid not null references intakt_ledger.forgotten,
    dataset text not null,
    fields text[] not null,
    -- False for the key of a record that is the subject's only until a row gives it to another.
    is_firm boolean not null,
    digest text not null,
    primary key (subject_id, dataset, fields, is_firm, digest)
);

create table intakt_ledger.redactions (
    id uuid primary key,
    tenant_id integer not null references intakt_ledger.tenants,
    -- Its plan, until that has been carried through the archive.
    entry json
);
