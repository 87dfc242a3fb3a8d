-- name: note
update intakt_ledger.contributions set is_plain = %(is_plain)s, statements = %(statements)s
where dataset_id = %(dataset)s and tenant_id = %(tenant)s and write_id = %(write)s
  and (is_plain, statements) is distinct from (%(is_plain)s, %(statements)s);

-- name: forget
update intakt_ledger.contributions set is_plain = false, statements = null
where dataset_id = %(dataset)s and tenant_id = %(tenant)s and write_id = any(%(writes)s::bigint[]);

-- name: page
select write_id, is_snapshot, is_plain, statements from intakt_ledger.contributions
where dataset_id = %(dataset)s and tenant_id = %(tenant)s and write_id < %(before)s
  and (%(feed)s::text is null or feed_id in (select id from intakt_ledger.feeds where coalesce(first_name, name) = %(feed)s))
order by write_id desc limit %(count)s;

-- name: any_opaque_removal
select exists (
    select from intakt_ledger.contributions
    where dataset_id = %(dataset)s and tenant_id = %(tenant)s and write_id < %(before)s
      and statements is null and (is_snapshot or not is_plain)
);

-- name: since_snapshot
with earlier as not materialized (
    select * from intakt_ledger.contributions
    where dataset_id = %(dataset)s and tenant_id = %(tenant)s and write_id < %(write)s and write_id <> all(%(ignored)s::bigint[])
      and (%(feed)s::text is null or feed_id in (select id from intakt_ledger.feeds where coalesce(first_name, name) = %(feed)s))
)
select statements from earlier
where write_id >= coalesce((select write_id from earlier where is_snapshot order by write_id desc limit 1), 0);

-- name: shorter_self
-- The statements of the latest of these deliveries that stands, if it was read just as this contribution is.
select case when c.document_id = own.document_id then c.statements end
from intakt_ledger.contributions own, lateral (
    select c.* from intakt_ledger.job_deliveries l join intakt_ledger.contributions c on c.job_id = l.job_id
    where l.delivery_id = any(%(deliveries)s::bigint[]) and c.dataset_id = own.dataset_id
    order by l.delivery_id desc limit 1
) c
where own.dataset_id = %(dataset)s and own.tenant_id = %(tenant)s and own.write_id = %(write)s;

-- name: of_deliveries
select c.statements from intakt_ledger.job_deliveries l join intakt_ledger.contributions c on c.job_id = l.job_id
where l.delivery_id = any(%(deliveries)s::bigint[]) and c.dataset_id = %(dataset)s;
