-- name: silent
select f.tenant_id, f.id, s.client_id, coalesce(s.software, s.vendor), s.version, s.due_at, s.last_error
from intakt_ledger.sync_feeds s join intakt_ledger.feeds f on f.id = s.feed_id
where f.tenant_id = any(%(tenants)s::integer[]) and not s.paused and s.due_at < now() - %(grace)s;

-- name: sightings
select c.tenant_id,
       (select min(feed_id) from intakt_ledger.sync_feeds where client_id = c.id and software = s.software),
       c.id, s.software, s.version, s.since
from intakt_ledger.sightings s join intakt_ledger.clients c on c.id = s.client_id
where c.tenant_id = any(%(tenants)s::integer[]) and c.revoked_at is null;

-- name: note
with crowded_out as (
    delete from intakt_ledger.sightings where client_id = %(client)s and software in (
        select software from intakt_ledger.sightings where client_id = %(client)s and software <> %(software)s
        order by since desc offset %(others)s
    )
)
insert into intakt_ledger.sightings as s (client_id, software, version) values (%(client)s, %(software)s, %(version)s)
on conflict (client_id, software) do update set version = excluded.version, since = now()
where s.version is distinct from excluded.version;
