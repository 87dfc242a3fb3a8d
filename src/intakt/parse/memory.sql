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
