-- name: deliveries
select d.id, d.run_id, t.name, f.name, f.id, d.name, d.sha256, d.size, d.received_at, d.state, d.duplicate_of,
       array(select job_id from intakt_ledger.job_deliveries where delivery_id = d.id order by job_id),
       (
           select coalesce(sum(s.count), 0)::bigint from intakt_ledger.job_deliveries l
           join intakt_ledger.skip_counts s using (job_id, delivery_id) where l.delivery_id = d.id and s.standing
       )
from intakt_ledger.deliveries d
join intakt_ledger.feeds f on f.id = d.feed_id join intakt_ledger.tenants t on t.id = f.tenant_id
where f.tenant_id = any(%(tenants)s) and (%(id)s::bigint is null or d.id = %(id)s)
  and (%(feed)s::text is null or f.name = %(feed)s) and (%(state)s::text is null or d.state = %(state)s)
  and (%(before)s::bigint is null or d.id < %(before)s::bigint)
order by d.id desc limit %(limit)s;
