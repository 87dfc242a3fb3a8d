-- name: add_count
insert into intakt_ledger.skip_counts (job_id, delivery_id, dataset, scope, reason, column_name, count, detail)
values (%(job)s, %(delivery)s, %(dataset)s, %(scope)s, %(reason)s, %(column)s, %(count)s, %(detail)s);
