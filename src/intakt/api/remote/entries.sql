-- name: owner
select o.name from intakt_ledger.owners w join intakt_ledger.organisations o on o.id = w.organisation_id
where w.tenant_id = %(tenant)s;

-- name: uploads
-- Typed entries are the deliveries that have a place. A try that was given up for a later one of its file is left out.
select d.id, d.name, d.size, d.received_at, d.state,
       (select coalesce(sum(count), 0)::bigint from intakt_ledger.skip_counts where delivery_id = d.id and standing)
from intakt_ledger.deliveries d
join intakt_ledger.feeds f on f.id = d.feed_id join intakt_ledger.tenants t on t.id = f.tenant_id
where t.name = %(tenant)s and f.name = %(feed)s and d.place is null and d.state <> 'duplicate'
  and not (d.state = 'withdrawn' and d.options_id is null and exists (
      select from intakt_ledger.deliveries later where later.sha256 = d.sha256 and later.feed_id = d.feed_id and later.id > d.id
  ))
  and d.id = coalesce(%(delivery)s::bigint, d.id) and (%(before)s::bigint is null or d.id < %(before)s::bigint)
order by d.id desc limit %(limit)s;

-- name: unwritten
select d.id, j.id, d.name, d.sha256, j.error, coalesce(intakt_ledger.document(j.instructions_id) -> 'options', '{{}}')
from intakt_ledger.deliveries d
join intakt_ledger.feeds f on f.id = d.feed_id join intakt_ledger.tenants t on t.id = f.tenant_id
join intakt_ledger.job_deliveries l on l.delivery_id = d.id join intakt_ledger.jobs j on j.id = l.job_id
where t.name = %(tenant)s and f.name = %(feed)s and d.place is null and d.state in ('failed', 'held')
  and j.state in ('failed', 'held') and j.error is not null
order by d.id desc;

-- name: earlier_tries
with tries as (
    select d.id from intakt_ledger.deliveries d
    join intakt_ledger.feeds f on f.id = d.feed_id join intakt_ledger.tenants t on t.id = f.tenant_id
    where t.name = %(tenant)s and f.name = %(feed)s and d.sha256 = %(sha256)s
)
select j.id from intakt_ledger.job_deliveries l join intakt_ledger.jobs j on j.id = l.job_id
where l.delivery_id in (table tries) and j.kind = 'parse' and j.state in ('failed', 'held')
group by j.id having max(l.delivery_id) < (select max(id) from tries);

-- name: typed
select d.sha256, d.received_at, intakt_ledger.document(d.options_id) ->> 'timezone' from intakt_ledger.deliveries d
join intakt_ledger.feeds f on f.id = d.feed_id join intakt_ledger.tenants t on t.id = f.tenant_id
join intakt_ledger.job_deliveries l on l.delivery_id = d.id
join intakt_ledger.jobs j on j.id = l.job_id and j.kind = 'parse' and intakt_ledger.document(j.instructions_id) ->> 'adapter' = %(adapter)s
where t.name = %(tenant)s and f.name = %(feed)s and d.place is not null and d.state = 'written'
order by d.id desc;

-- name: redactions
select count(*) from intakt_ledger.redactions r join intakt_ledger.tenants t on t.id = r.tenant_id
where t.name = %(tenant)s and r.entry is null;
