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

-- name: is_guarded
-- The guard acts as its owner, who must be able to alter the role's publications.
select exists (
    select from pg_event_trigger e join pg_proc f on f.oid = e.evtfoid
    where e.evtname = 'intakt_guard' and e.evtenabled in ('A', 'O') and pg_has_role(f.proowner, current_user, 'usage')
) and coalesce(current_setting('event_triggers', true), 'on') = 'on';

-- name: is_guard_idle
select exists (select from pg_namespace where nspname = 'intakt_guard' and pg_has_role(nspowner, 'usage'))
   and not exists (select from pg_publication where pubname ~ '^intakt_');

-- name: drop_guard
drop function if exists intakt_guard.unpublish() cascade; drop schema intakt_guard;

-- name: members
select p.pubname, c.oid::bigint, n.nspname, c.relname from pg_publication p
join pg_publication_rel r on r.prpubid = p.oid join pg_class c on c.oid = r.prrelid join pg_namespace n on n.oid = c.relnamespace
where p.pubname = any(%(names)s);

-- name: add_table
alter publication {publication} add table only {table};

-- name: drop_table
alter publication {publication} drop table only {table};

-- name: has_identity
select relreplident = 'f' or exists (
    select from pg_constraint where conindid = pg_get_replica_identity_index(c.oid) and contype in ('p', 'u')
) from pg_class c where c.oid = %(table)s::regclass;
