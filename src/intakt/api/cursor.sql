-- name: feed
select f.id, exists (
    select from intakt_ledger.jobs
    where feed_id = f.id and (state in ('queued', 'running') or (state in ('held', 'dead') and not attended))
)
from intakt_ledger.feeds f join intakt_ledger.tenants t on t.id = f.tenant_id where t.name = %(tenant)s and f.name = %(name)s;
