-- Lets Intakt follow this database's log without ever making a write fail. A superuser runs it, once in each database.
--
-- PostgreSQL refuses to update a published table that has no replica identity, and to make a published table unlogged.
-- So the statement that does either also takes the table out of Intakt's publications. Whatever goes wrong in here,
-- that statement goes on. `drop schema intakt_guard cascade` removes it all.
begin;
drop function if exists intakt_guard.unpublish() cascade;
drop schema if exists intakt_guard;
create schema intakt_guard;

create function intakt_guard.unpublish() returns event_trigger language plpgsql security definer
set search_path = pg_catalog, pg_temp set lock_timeout = '100ms' set jit = off as $$
declare
    member record;
begin
    if tg_tag !~ '^(ALTER|DROP) ' or tg_tag ~ 'PUBLICATION'
       or (tg_event = 'ddl_command_start' and current_query() !~* '\mset\s+unlogged\M') then
        return;
    end if;
    for member in
        select p.pubname, c.oid::regclass as name
        from pg_publication p join pg_publication_rel r on r.prpubid = p.oid join pg_class c on c.oid = r.prrelid
        where p.pubname ~ '^intakt_.*_[0-9a-f]{8}(_inserts)?$' and case
            when tg_event = 'ddl_command_start' then strpos(lower(current_query()), lower(c.relname)) > 0
            when not p.pubupdate then false
            when c.relreplident = 'f' then
                exists (select from pg_attribute where attrelid = c.oid and attgenerated = 'v' and not attisdropped)
            -- An index with no constraint does not count: DROP INDEX CONCURRENTLY disables it long before this runs.
            else not exists (
                select from pg_index i join pg_constraint k on k.conrelid = c.oid and k.conindid = i.indexrelid
                where i.indrelid = c.oid and k.contype in ('p', 'u') and i.indimmediate and i.indisvalid
                  and case c.relreplident when 'd' then i.indisprimary when 'i' then i.indisreplident end
            )
        end
    loop
        begin
            execute format('alter publication %I drop table only %s', member.pubname, member.name);
        exception when others then
            null;
        end;
    end loop;
exception when others then
    null;
end $$;

create event trigger intakt_guard_before on ddl_command_start when tag in ('ALTER TABLE')
execute function intakt_guard.unpublish();
create event trigger intakt_guard on ddl_command_end execute function intakt_guard.unpublish();
alter event trigger intakt_guard_before enable always;
alter event trigger intakt_guard enable always;
commit;
