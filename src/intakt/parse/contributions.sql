-- name: count
select count(distinct c.write_id) from intakt_ledger.datasets d
join intakt_ledger.contributions c on c.dataset_id = d.id and c.tenant_id = %(tenant)s where d.name = any(%(datasets)s);

-- name: page
select array(
    select distinct c.write_id from intakt_ledger.datasets d, lateral (
        select write_id from intakt_ledger.contributions
        where dataset_id = d.id and tenant_id = %(tenant)s and write_id > %(after)s and write_id < %(before)s
        order by write_id limit %(count)s
    ) c
    where d.name = any(%(datasets)s) order by 1 limit %(count)s
);

-- name: latest
select array(
    select c.write_id from intakt_ledger.datasets d, lateral (
        select write_id from intakt_ledger.contributions
        where dataset_id = d.id and tenant_id = %(tenant)s order by write_id desc limit 1
    ) c
    where d.name = any(%(datasets)s) order by 1 desc limit 1
);

-- name: of_deliveries
select array(
    select c.write_id from intakt_ledger.job_deliveries l
    join intakt_ledger.contributions c on c.job_id = l.job_id and c.tenant_id = %(tenant)s
    join intakt_ledger.datasets d on d.id = c.dataset_id and d.name = any(%(datasets)s)
    where l.delivery_id = any(%(deliveries)s::bigint[])
);

-- name: by_write_id
select c.write_id, c.job_id, d.name,
       coalesce(c.deliveries, array(select delivery_id from intakt_ledger.job_deliveries where job_id = c.job_id order by 1)),
       c.batches, intakt_ledger.document(c.document_id)::text, intakt_ledger.document(c.evidence_id)::text
from intakt_ledger.datasets d, unnest(%(ids)s::bigint[]) wanted, lateral (
    select * from intakt_ledger.contributions
    where dataset_id = d.id and tenant_id = %(tenant)s and write_id = wanted offset 0
) c
where d.name = any(%(datasets)s) order by c.write_id, d.id;

-- name: put
insert into intakt_ledger.contributions (
    write_id, job_id, document_id, evidence_id, dataset_id, tenant_id, feed_id, is_snapshot, deliveries, batches
)
select %(write)s, id, intakt_ledger.store_document(%(tenant)s, %(document)s), intakt_ledger.store_document(%(tenant)s, %(evidence)s),
       %(dataset)s, %(tenant)s, feed_id, %(is_snapshot)s,
       nullif(%(deliveries)s::bigint[], array(select delivery_id from intakt_ledger.job_deliveries where job_id = j.id order by 1)),
       %(batches)s
from intakt_ledger.jobs j where id = %(job)s
on conflict (dataset_id, tenant_id, write_id) do update
set (document_id, evidence_id, is_snapshot, deliveries, batches, is_plain, statements) =
    (excluded.document_id, excluded.evidence_id, excluded.is_snapshot, excluded.deliveries, excluded.batches, false, null);

-- name: delete
delete from intakt_ledger.contributions where dataset_id = %(dataset)s and tenant_id = %(tenant)s and write_id = %(write)s;

-- name: forget
delete from intakt_ledger.contributions where dataset_id = %(dataset)s and tenant_id = %(tenant)s;
