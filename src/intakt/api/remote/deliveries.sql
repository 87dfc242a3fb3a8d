-- name: deliveries
-- The ledger keeps a dead job's delivery pending, for a retry. To a person, it has failed.
select d.id, d.run_id, t.name, f.name, f.id, d.name, d.sha256, d.size, d.received_at, shown.state, d.duplicate_of,
       array(select job_id from intakt_ledger.job_deliveries where delivery_id = d.id order by job_id),
       (
           select coalesce(sum(s.count), 0)::bigint from intakt_ledger.job_deliveries l
           join intakt_ledger.skip_counts s using (job_id, delivery_id) where l.delivery_id = d.id and s.standing
       ),
       (select count(*) > 0 from intakt_ledger.cursors where feed_id = f.id and name_hash = md5(%(replicas_cursor)s)::uuid)
from intakt_ledger.deliveries d
join intakt_ledger.feeds f on f.id = d.feed_id join intakt_ledger.tenants t on t.id = f.tenant_id,
lateral (
    select case when d.state = 'pending' and d.id in (
        select l.delivery_id from intakt_ledger.jobs j join intakt_ledger.job_deliveries l on l.job_id = j.id
        where j.state = 'dead'
    ) then 'failed' else d.state end as state
) shown
where f.tenant_id = any(%(tenants)s) and (%(id)s::bigint is null or d.id = %(id)s)
  and (%(run)s::bigint is null or d.run_id = %(run)s) and (%(feed)s::text is null or f.name = %(feed)s)
  and (%(state)s::text is null or shown.state = %(state)s) and (%(before)s::bigint is null or d.id < %(before)s::bigint)
order by d.id desc limit %(limit)s;
