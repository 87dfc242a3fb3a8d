-- name: reading
select d.state, j.id, coalesce(intakt_ledger.document(d.options_id), intakt_ledger.document(j.instructions_id) -> 'options')
from intakt_ledger.deliveries d
join intakt_ledger.job_deliveries l on l.delivery_id = d.id join intakt_ledger.jobs j on j.id = l.job_id and j.kind = 'parse'
where d.id = %(delivery)s;
