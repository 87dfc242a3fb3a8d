-- name: record
insert into intakt_ledger.journal (tenant_id, kind, body, datasets)
select %(tenant)s, %(kind)s, %(body)s, %(datasets)s where not intakt_ledger.awaits_rebuild();

-- name: about
select id, kind, body from intakt_ledger.journal
where tenant_id = %(tenant)s and datasets && %(datasets)s::text[] and kind = any(%(kinds)s) and id >= %(first)s order by id;

-- name: last_about
select intakt_ledger.last_entry_about(%(tenant)s, %(dataset)s);

-- name: announce_copier
select pg_advisory_lock_shared(hashtext('intakt'), hashtext('copier'));

-- name: is_due
select min(recorded_at) <= clock_timestamp() - make_interval(secs => %(seconds)s) or count(*) >= 1000
from (select recorded_at from intakt_ledger.journal where not copied and kind <> 'rebuild' order by id limit 1000) waiting;

-- name: overdue
select array(
    select id from intakt_ledger.journal
    where not copied and kind <> 'rebuild' and coalesce(id = any(%(among)s::bigint[]), true)
      and (recorded_at < clock_timestamp() - make_interval(secs => %(seconds)s) or not exists (
          select from pg_locks
          where locktype = 'advisory' and database = (select oid from pg_database where datname = current_database())
            and (classid, objid, objsubid) = (hashtext('intakt')::oid, hashtext('copier')::oid, 2)
      ))
    order by id
);

-- name: uncopied
-- A rebuilt database's link to its parent waits for its first other entry, so that a drill leaves no trace.
select array_agg(id) from (
    select id, kind from intakt_ledger.journal where not copied order by id limit 1000 for update skip locked
) pending
having exists (select from intakt_ledger.journal where not copied and kind <> 'rebuild');

-- name: take_for_copying
with taken as (
    update intakt_ledger.journal set copied = true
    where id in (select id from intakt_ledger.journal where id = any(%(ids)s) and not copied for update skip locked)
    returning *
)
select i.id::text, t.id, t.name, array_agg(json_build_object(
    'id', e.id, 'tenant', t.name, 'kind', e.kind, 'recorded_at', e.recorded_at, 'datasets', e.datasets, 'body', e.body
)::text order by e.id)
from taken e join intakt_ledger.tenants t on t.id = e.tenant_id, intakt_ledger.instance i
group by i.id, t.id;
