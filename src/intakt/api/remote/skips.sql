-- name: totals
select s.dataset, s.scope, s.reason, s.column_name, sum(s.count)::bigint
from intakt_ledger.skip_counts s
join intakt_ledger.deliveries d on d.id = s.delivery_id join intakt_ledger.feeds f on f.id = d.feed_id
where s.standing and not s.replaced and f.tenant_id = any(%(tenants)s) and (%(feed)s::text is null or f.name = %(feed)s)
  and (%(delivery)s::bigint is null or d.id = %(delivery)s) and (%(dataset)s::text is null or s.dataset = %(dataset)s)
  and (%(reason)s::text is null or s.reason = %(reason)s) and (%(column)s::text is null or s.column_name = %(column)s)
group by 1, 2, 3, 4 order by 5 desc, 1, 2, 3, 4;

-- name: lists
select distinct on (s.job_id, s.delivery_id) s.detail, s.job_id, s.delivery_id, d.name, w.number, t.name
from intakt_ledger.skip_counts s
join intakt_ledger.deliveries d on d.id = s.delivery_id join intakt_ledger.feeds f on f.id = d.feed_id
join intakt_ledger.tenants t on t.id = f.tenant_id
join intakt_ledger.jobs j on j.id = s.job_id left join intakt_ledger.writes w on w.id = j.write_id
where s.standing and not s.replaced and f.tenant_id = any(%(tenants)s) and (%(feed)s::text is null or f.name = %(feed)s)
  and (%(delivery)s::bigint is null or d.id = %(delivery)s) and (%(dataset)s::text is null or s.dataset = %(dataset)s)
  and (%(reason)s::text is null or s.reason = %(reason)s) and (%(column)s::text is null or s.column_name = %(column)s)
  and (%(from_job)s::bigint is null or (s.job_id, s.delivery_id) <= (%(from_job)s::bigint, %(from_delivery)s::bigint))
order by s.job_id desc, s.delivery_id desc limit %(limit)s;
