-- name: put_counts
update intakt_ledger.changes
set (read, new, changed, unchanged, superseded, skipped, removed, skipped_values) =
    (%(read)s, %(new)s, %(changed)s, %(unchanged)s, %(superseded)s, %(skipped)s, %(removed)s, %(skipped_values)s)
where write_id = %(write)s and dataset_id = (select id from intakt_ledger.datasets where name = %(dataset)s);
