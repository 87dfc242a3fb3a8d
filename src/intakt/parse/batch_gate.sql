-- name: received_at
select received_at from intakt_ledger.deliveries where id = %(delivery)s;
