-- name: has_job
select true from intakt_ledger.jobs j join intakt_ledger.feeds f on f.id = j.feed_id
where f.tenant_id = %(tenant)s and f.name = %(feed)s and j.state in ('queued', 'running', 'dead') and not j.attended
limit 1;

-- name: tenants
select id, name from intakt_ledger.tenants t
where not exists (select from intakt_ledger.erasures e where e.tenant = t.name and e.finished_at is null) order by id;
