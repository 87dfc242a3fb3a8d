-- Only Intakt changes a dataset, since any other change would alter what earlier writes read.

-- A statement that a trigger or a foreign key sets off is never Intakt's own, even inside one of its writes.
create function intakt_ledger.is_foreign_change() returns boolean language sql stable
return pg_trigger_depth() > 0 or current_setting('intakt.writing', true) is distinct from 'on';

create function intakt_ledger.refuse_change() returns trigger language plpgsql as $$
begin
    raise exception 'only Intakt may change %, since % would alter what its earlier writes read', tg_argv[0], tg_op
    using errcode = '23I00', hint =
        'Load a corrected file, or use `intakt withdraw`, `intakt reparse`, `intakt schema` or `intakt erase`. '
        'If a foreign key''s ON DELETE action tried it, first load the change to the records that refer.';
end $$;

-- A partition can be dropped or detached with no trigger to refuse it, so a write checks that these are all there.
create table intakt_ledger.partitions (
    dataset_id integer not null references intakt_ledger.datasets on delete cascade,
    name text not null,
    primary key (dataset_id, name)
);

create procedure intakt_ledger.guard_statements(relation regclass, events text, label text) language plpgsql as $$
begin
    execute format(
        'create or replace trigger "intakt: change records by loading" before %s on %s for each statement
         when (intakt_ledger.is_foreign_change()) execute function intakt_ledger.refuse_change(%L)',
        events, relation, label
    );
end $$;

-- Triggers for rows pass from a table to its partitions, and those for statements do not.
create procedure intakt_ledger.guard_partitions(dataset integer, parent regclass) language plpgsql as $$
declare
    part record;
begin
    for part in
        select c.oid, format('%I.%I', n.nspname, c.relname) as name
        from pg_partition_tree(parent) p join pg_class c on c.oid = p.relid join pg_namespace n on n.oid = c.relnamespace
        where c.relispartition
    loop
        call intakt_ledger.guard_statements(part.oid, 'insert or truncate', part.name);
        insert into intakt_ledger.partitions values (dataset, part.name) on conflict do nothing;
    end loop;
end $$;

-- Triggers fire in the order of their names. One before a user's and one after them see whether those altered a value.
create function intakt_ledger.compare_values() returns trigger language plpgsql as $$
declare
    now_has text := (select jsonb_object_agg(key, value)::text from jsonb_each(to_jsonb(new)) where key = any(tg_argv));
begin
    if starts_with(tg_name, '!') then
        perform set_config('intakt.values', now_has, true);
    elsif now_has <> current_setting('intakt.values') then
        raise exception 'a trigger on % altered a value that was being loaded', tg_table_name
        using errcode = '23I00', hint = 'Let it set only columns that you have added, or drop it.';
    end if;
    return new;
end $$;

create function intakt_ledger.has_own_row_triggers(relation regclass) returns boolean language sql stable
return exists (
    select from pg_trigger
    where tgrelid = relation and tgtype & 3 = 3 and tgtype & 20 <> 0 and tgfoid <> 'intakt_ledger.compare_values'::regproc
);

-- Updates and deletes are judged row by row, so that a foreign key's action which meets no record goes through.
create procedure intakt_ledger.guard(dataset text) language plpgsql as $$
declare
    found_id integer;
    current regclass;
    columns text;
    names text;
    place text;
    refusal text := format(
        'when (intakt_ledger.is_foreign_change()) execute function intakt_ledger.refuse_change(%L)', dataset
    );
begin
    select id, format('%I.%I', schema_name, table_name)::regclass into strict found_id, current
    from intakt_ledger.datasets where name = dataset;
    select string_agg(quote_ident(attname), ', '), string_agg(quote_literal(attname), ', ') into columns, names from pg_attribute
    where attrelid = format('intakt_at.%I', dataset)::regclass and attnum > 0 and not attisdropped;
    -- PostgreSQL refuses to retype or drop a column that a trigger names, and its message quotes the trigger's name.
    execute format(
        'create or replace trigger "intakt: change columns with intakt schema" after update of %s on %s for each row %s',
        columns, current, refusal
    );
    execute format(
        'create or replace trigger "intakt: remove records by loading" after delete on %s for each row %s', current, refusal
    );
    foreach place in array case when intakt_ledger.has_own_row_triggers(current) then '{!intakt,~intakt}' else '{}' end::text[] loop
        execute format(
            'create or replace trigger %I before insert or update on %s for each row
             execute function intakt_ledger.compare_values(%s)', place, current, names
        );
    end loop;
    call intakt_ledger.guard_statements(current, 'insert or truncate', dataset);
    call intakt_ledger.guard_statements(
        format('intakt_history.%I', dataset)::regclass, 'insert or update or delete or truncate', 'the history of ' || dataset
    );
    call intakt_ledger.guard_partitions(found_id, current);
end $$;

call intakt_ledger.guard_statements('intakt_ledger.writes', 'insert or update or delete or truncate', 'the list of writes');
call intakt_ledger.guard_statements('intakt_ledger.changes', 'insert or update or delete or truncate', 'the list of writes');

-- A table that is not as Intakt made it stays unguarded, so that it can be put back. Its next write says how.
do $$
declare
    dataset record;
begin
    for dataset in select name, format('%I.%I', schema_name, table_name) as current from intakt_ledger.datasets loop
        begin
            if not exists (
                select attname, atttypid, atttypmod from pg_attribute
                where attrelid = format('intakt_at.%I', dataset.name)::regclass and attnum > 0 and not attisdropped
                except select attname, atttypid, atttypmod from pg_attribute where attrelid = to_regclass(dataset.current)
            ) then
                call intakt_ledger.guard(dataset.name);
            end if;
        exception when undefined_table or insufficient_privilege then
            null;
        end;
    end loop;
end $$;

-- Under a publication of all tables, a row can be updated or deleted only if its table has a replica identity,
-- and from PostgreSQL 18 only if no generated column is part of that.
alter table intakt_ledger.skip_counts replica identity full;
alter table intakt_ledger.grants replica identity full;
alter table intakt_ledger.cursors alter name_hash drop expression;
