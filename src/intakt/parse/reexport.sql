-- name: delivery
-- With the number of records that the tenant has in the dataset.
select name, sha256, size, last_position, (
    select records from intakt_ledger.changes c join intakt_ledger.datasets d on d.id = c.dataset_id
    where d.name = %(dataset)s and c.tenant_id = %(tenant)s order by number desc limit 1
)
from intakt_ledger.deliveries where id = %(id)s and received_at > now() - %(oldest)s;
