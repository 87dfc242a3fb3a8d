-- name: stored
select conventions from intakt_ledger.feeds where id = %(feed)s;

-- name: store
update intakt_ledger.feeds set conventions = %(memory)s::jsonb
where id = %(feed)s and conventions is distinct from %(memory)s::jsonb;

-- name: forget
update intakt_ledger.feeds set conventions = null
where tenant_id = %(tenant)s and id in (
    select feed_id from intakt_ledger.feed_datasets w join intakt_ledger.datasets d on d.id = w.dataset_id
    where d.name = any(%(datasets)s)
);

-- name: evidence
-- The contributions' write ids in order, the id of each one's evidence, and each such id with its document.
with own as materialized (
    select c.write_id, c.evidence_id from intakt_ledger.feeds f
    join intakt_ledger.feed_datasets w on w.feed_id = f.id
    join intakt_ledger.contributions c on c.dataset_id = w.dataset_id and c.tenant_id = f.tenant_id and c.feed_id = f.id
    where f.tenant_id = %(tenant)s and coalesce(f.first_name, f.name) = %(feed)s
    order by c.write_id
)
select coalesce(json_agg(write_id), '[]'), coalesce(json_agg(evidence_id), '[]'), (
    select coalesce(json_agg(json_build_array(id, intakt_ledger.document(id))), '[]')
    from (select distinct evidence_id as id from own) ids
)
from own;
