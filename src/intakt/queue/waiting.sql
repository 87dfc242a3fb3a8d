-- name: unwritten_originals
select distinct j.id, j.state
from intakt_ledger.deliveries d
join intakt_ledger.job_deliveries l on l.delivery_id = d.duplicate_of and l.active
join intakt_ledger.jobs j on j.id = l.job_id and j.kind = 'parse'
where d.id = any(%(deliveries)s);

-- name: promised_spec
select target.value -> 'spec'
from intakt_ledger.jobs j, json_each(intakt_ledger.document(j.instructions_id) -> 'targets') target
where j.state in ('queued', 'running', 'held', 'dead') and not j.attended and target.value ->> 'dataset' = %(dataset)s
order by j.id limit 1;
