-- name: reading
select d.state, j.id, coalesce(d.options, (j.instructions -> 'options')::jsonb)
from intakt_ledger.deliveries d
join intakt_ledger.job_deliveries l on l.delivery_id = d.id join intakt_ledger.jobs j on j.id = l.job_id and j.kind = 'parse'
where d.id = %(delivery)s;
