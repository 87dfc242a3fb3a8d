-- name: first_received
select min(received_at) from intakt_ledger.deliveries where id = any(%(ids)s::bigint[]);

-- name: jobs
-- For each job: its instructions, its deliveries, and those of these that it stands for.
-- A duplicate has none of its own, and needs its original's only if it has other bytes.
select intakt_ledger.document(j.instructions_id),
       array(select delivery_id from intakt_ledger.job_deliveries where job_id = j.id), array_agg(d.id)
from intakt_ledger.deliveries d left join intakt_ledger.deliveries o on o.id = d.duplicate_of
join intakt_ledger.jobs j on j.id = coalesce(
    (select min(job_id) from intakt_ledger.job_deliveries where delivery_id = d.id),
    (select min(job_id) from intakt_ledger.job_deliveries where delivery_id = o.id and o.sha256 <> d.sha256)
)
where d.id = any(%(ids)s::bigint[]) group by j.id;

-- name: of_files
select array(
    select d.id from intakt_ledger.deliveries d join intakt_ledger.feeds f on f.id = d.feed_id
    where d.sha256 = any(%(hashes)s::text[]) and f.tenant_id = %(tenant)s
);
