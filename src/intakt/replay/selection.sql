-- name: find
select json_build_object(
    'id', d.id, 'name', d.name, 'received_at', d.received_at, 'state', d.state, 'feed_id', d.feed_id,
    'job', j.id, 'instructions', intakt_ledger.document(j.instructions_id), 'original', o.name
)
from intakt_ledger.deliveries d
join intakt_ledger.feeds f on f.id = d.feed_id
join intakt_ledger.tenants t on t.id = f.tenant_id
left join intakt_ledger.deliveries o on o.id = d.duplicate_of
left join (intakt_ledger.job_deliveries l join intakt_ledger.jobs j on j.id = l.job_id and j.kind = 'parse')
    on l.delivery_id = d.id
where (%(file)s::text is null or d.name in (%(file)s, %(path)s) or right(d.name, length(%(file)s) + 1) = '/' || %(file)s)
  and (%(delivery)s::bigint[] is null or d.id = any(%(delivery)s::bigint[])) and d.run_id = coalesce(%(run)s, d.run_id)
  and f.name = coalesce(%(feed)s, f.name) and t.name = coalesce(%(tenant)s, t.name)
  and d.received_at >= coalesce(%(since)s::timestamptz, '-infinity')
  and d.received_at < coalesce(%(until)s::timestamptz, 'infinity')
  and (%(dataset)s::text is null or exists (
      select from json_each(intakt_ledger.document(j.instructions_id) -> 'targets') target where target.value ->> 'dataset' = %(dataset)s
  ))
order by d.id;

-- name: deliveries_of
select d.id from intakt_ledger.job_deliveries l join intakt_ledger.deliveries d on d.id = l.delivery_id
where l.job_id = any(%(jobs)s) and d.state = 'written' order by d.id;

-- name: other_names
select distinct on (o.name) o.id, o.name, o.state
from intakt_ledger.deliveries d
join intakt_ledger.feeds f on f.id = d.feed_id
join intakt_ledger.feeds sibling on sibling.tenant_id = f.tenant_id
join intakt_ledger.deliveries o on o.feed_id = sibling.id and o.sha256 = d.sha256 and o.name <> d.name
where d.id = any(%(deliveries)s) and o.state in ('written', 'pending', 'duplicate')
order by o.name, o.id desc;
