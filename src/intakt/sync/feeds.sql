-- name: tenant_of
select t.name from intakt_ledger.feeds f join intakt_ledger.tenants t on t.id = f.tenant_id where f.id = %(feed)s;

-- name: sync_feed
select f.name, t.id, t.name, s.client_id, s.software, s.vendor, s.options, s.cron, s.timezone, s.paused
from intakt_ledger.sync_feeds s join intakt_ledger.feeds f on f.id = s.feed_id
join intakt_ledger.tenants t on t.id = f.tenant_id
where s.feed_id = %(feed)s;

-- name: sync_feeds
select f.id, case when s.vendor is null then 'sync' else 'pull' end, t.name || '/' || f.name
from intakt_ledger.sync_feeds s join intakt_ledger.feeds f on f.id = s.feed_id
join intakt_ledger.tenants t on t.id = f.tenant_id order by f.id;

-- name: infos
-- A few index probes for each feed, however many runs it has had.
select f.id as feed, t.name as tenant, f.name,
       case when s.vendor is not null then 'cloud' when s.client_id is not null then 'client' else 'other' end as kind,
       s.client_id as client, s.software, s.vendor, coalesce(s.options, '{{}}') as options, s.cron, s.timezone,
       coalesce(s.paused, false) as paused, k.feed_id is not null as has_credential, s.version,
       coalesce(s.last_run_at, latest.received_at) as last_run_at,
       coalesce(s.last_success_at, case when s.feed_id is null then written.received_at end) as last_success_at,
       written.received_at as last_data_at, s.due_at
from intakt_ledger.feeds f join intakt_ledger.tenants t on t.id = f.tenant_id
left join intakt_ledger.sync_feeds s on s.feed_id = f.id
left join intakt_ledger.usable_credentials k on k.feed_id = f.id
left join lateral (
    -- As a range, so that only the index on both columns can serve it.
    select received_at from intakt_ledger.deliveries
    where s.feed_id is null and feed_id between f.id and f.id order by feed_id desc, id desc limit 1
) latest on true
left join lateral (
    select received_at from intakt_ledger.deliveries
    where feed_id between f.id and f.id and state = 'written' order by feed_id desc, id desc limit 1
) written on true
where f.tenant_id = any(%(tenants)s::integer[]) and f.id > %(after)s
order by f.id limit %(limit)s;
