-- name: listed
select * from intakt_ledger.batches_at(%(write)s)
where dataset = %(dataset)s and tenant = coalesce(%(tenant)s, tenant)
order by opened_write desc, closed, batch collate "C" desc limit %(limit)s;

-- name: owners
select t.id, t.name from intakt_ledger.batch_states b join intakt_ledger.tenants t on t.id = b.tenant_id
where b.dataset_id = %(dataset)s and b.batch = %(batch)s and t.name = coalesce(%(tenant)s, t.name);
