-- name: obstacles
-- A copy needs a second slot for as long as it lasts.
select obstacle from (
    select count(*) filter (where slot_name !~ ('^' || %(name)s)) as others from pg_replication_slots
) slots, pg_roles r, lateral (values
    (pg_is_in_recovery(), 'its source is a standby, on which no publication can be made. Give the address of the primary.'),
    (current_setting('wal_level') <> 'logical', format(
        'its source has wal_level = %%s. Run `alter system set wal_level = logical` there, and restart it.', current_setting('wal_level')
    )),
    (not (r.rolsuper or r.rolreplication or exists (
        select from pg_roles g where g.rolname = 'rds_replication' and pg_has_role(g.oid, 'member')
    )), format('the role lacks the right to replicate. Run `alter role %%I replication` at the source.', current_user)),
    (not has_database_privilege(current_database(), 'create') and not exists (select from pg_publication where pubname = %(name)s), format(
        'the role may not make a publication. Run `grant create on database %%I to %%I` at the source.', current_database(), current_user
    )),
    (current_setting('max_replication_slots')::int < others + 2, format(
        'its source has too few free replication slots. Raise max_replication_slots to %%s, and restart it.', others + 2
    )),
    (current_setting('max_wal_senders')::int = 0, 'its source has max_wal_senders = 0. Raise that, and restart it.'),
    (current_setting('synchronous_standby_names') ~ '\*',
     'its source has * in synchronous_standby_names, so its commits could wait for the replica. Name the standbys there.')
) checks (applies, obstacle)
where r.rolname = current_user and applies;

-- name: remarks
select 'its source keeps its log for the slot without limit, also while the feed is not running. '
       'Set max_slot_wal_keep_size there; past that, the replica copies its tables anew.'
where current_setting('max_slot_wal_keep_size') = '-1'
union all
select 'a table that loses its primary key refuses updates until the feed next runs. Only a superuser''s role prevents that.'
from pg_roles where rolname = current_user and not rolsuper and not exists (select from pg_event_trigger where evtname = %(name)s)
union all
select format(
    'nobody reads the slot %%s, which holds %%s of log. If its feed is gone, drop it and whatever else has that name.',
    slot_name, pg_size_pretty(pg_current_wal_lsn() - restart_lsn)
)
from pg_replication_slots
where slot_name ~ '^intakt_' and slot_name <> %(name)s and not active and database = current_database() and restart_lsn is not null;

-- name: origin
select concat_ws(
    ' ', (select system_identifier from pg_control_system()), left(pg_walfile_name(pg_current_wal_lsn()), 8),
    (select oid from pg_database where datname = current_database()),
    (
        select string_agg(concat(oid, pubinsert, pubupdate, pubdelete, pubtruncate, pubviaroot), ' ' order by oid)
        from pg_publication where pubname = any(%(names)s)
    )
);

-- name: confirmed
select confirmed_flush_lsn::text from pg_replication_slots
where slot_name = %(name)s and database = current_database() and plugin = 'pgoutput' and restart_lsn is not null
  and wal_status <> 'lost' and to_jsonb(pg_replication_slots) ->> 'invalidation_reason' is null;

-- name: flushed
select pg_current_wal_flush_lsn()::text;

-- name: retained
select coalesce(pg_current_wal_lsn() - restart_lsn, 0)::bigint from pg_replication_slots where slot_name = %(name)s;

-- name: oldest_transaction
select what from (
    select 'the transaction of the source''s process ' || pid, backend_xid from pg_stat_activity where backend_xid is not null
    union all select 'the source''s prepared transaction ' || quote_literal(gid), transaction from pg_prepared_xacts
) open (what, xid) order by age(xid) desc limit 1;

-- name: reader
select active_pid from pg_replication_slots where slot_name = %(name)s;

-- name: drop
select pg_drop_replication_slot(slot_name) from pg_replication_slots where slot_name = %(name)s;

-- name: keep
select pg_copy_logical_replication_slot(%(temporary)s, %(name)s, false);

-- name: publications
select array(select pubname::text from pg_publication where pubname = any(%(names)s) order by 1);

-- name: is_as_made
select pubinsert and pubtruncate and pubupdate = %(sends_all)s and pubdelete = %(sends_all)s and not pubviaroot
from pg_publication where pubname = %(name)s;

-- name: create_publication
create publication {publication} with (publish = {actions} {more});

-- name: drop_publication
drop publication {publication};

-- name: is_superuser
select rolsuper from pg_roles where rolname = current_user;

-- name: has_trigger
select true from pg_namespace where nspname = %(name)s;

-- name: create_trigger
-- A published table that loses its replica identity refuses every update. So the statement that takes the identity
-- away also takes the table out of the publication. Whatever goes wrong in here, that statement goes on.
create schema {name};
create function {name}.unpublish_unidentified() returns event_trigger language plpgsql security definer
set search_path = pg_catalog, pg_temp set lock_timeout = '100ms' as $$
declare
    unidentified regclass;
begin
    for unidentified in
        select c.oid from pg_publication p join pg_publication_rel r on r.prpubid = p.oid join pg_class c on c.oid = r.prrelid
        where p.pubname = {publication} and case c.relreplident
            when 'f' then exists (select from pg_attribute where attrelid = c.oid and attgenerated = 'v' and not attisdropped)
            else not exists (
                select from pg_index where indrelid = c.oid and indimmediate and indisvalid
                  and case c.relreplident when 'd' then indisprimary when 'i' then indisreplident end
            )
        end
    loop
        execute concat('alter publication ', quote_ident({publication}), ' drop table only ', unidentified);
    end loop;
exception when others then
    null;
end $$;
create event trigger {name} on ddl_command_end when tag in ('ALTER TABLE', 'DROP INDEX')
execute function {name}.unpublish_unidentified();

-- name: drop_trigger
drop event trigger if exists {name}; drop function if exists {name}.unpublish_unidentified(); drop schema {name};

-- name: members
select p.pubname, c.oid::bigint, n.nspname, c.relname from pg_publication p
join pg_publication_rel r on r.prpubid = p.oid join pg_class c on c.oid = r.prrelid join pg_namespace n on n.oid = c.relnamespace
where p.pubname = any(%(names)s);

-- name: add_table
alter publication {publication} add table only {table};

-- name: drop_table
alter publication {publication} drop table only {table};

-- name: has_identity
select relreplident = 'f' or pg_get_replica_identity_index(oid) is not null from pg_class where oid = %(table)s::regclass;
