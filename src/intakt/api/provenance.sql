-- name: delivery
select t.name, d.name, d.sha256, intakt_ledger.document(d.options_id),
       split_part(d.selection, ' ', 2)
from intakt_ledger.deliveries d
join intakt_ledger.feeds f on f.id = d.feed_id join intakt_ledger.tenants t on t.id = f.tenant_id
where d.id = %(delivery)s;

-- name: skip_totals
select s.scope, s.reason, s.column_name, sum(s.count)::bigint from intakt_ledger.skip_counts s
join intakt_ledger.jobs j on j.id = s.job_id left join intakt_ledger.writes w on w.id = j.write_id
where s.dataset = %(dataset)s and (%(write)s::bigint is null and s.standing and not s.replaced or w.number = %(write)s)
group by 1, 2, 3 order by 4 desc, 1, 2, 3;

-- name: skip_files
select s.detail, d.id, d.name, w.number from intakt_ledger.skip_counts s
join intakt_ledger.deliveries d on d.id = s.delivery_id
join intakt_ledger.jobs j on j.id = s.job_id left join intakt_ledger.writes w on w.id = j.write_id
where s.dataset = %(dataset)s and (%(write)s::bigint is null and s.standing and not s.replaced or w.number = %(write)s)
group by s.detail, j.id, d.id, w.number order by j.id, d.id;
