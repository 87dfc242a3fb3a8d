-- name: retire_skips
update intakt_ledger.skip_counts set standing = false
where delivery_id = any(%(deliveries)s::bigint[]) and dataset = any(%(datasets)s::text[]) and standing;

-- name: withdraw
update intakt_ledger.deliveries set state = 'withdrawn' where id = any(%(deliveries)s::bigint[]);
