-- name: deliveries
-- With the duplicates that have other bytes than their originals, such as a copy that was cut short.
with own_jobs as materialized (
    select j.id, j.instructions_id from intakt_ledger.jobs j
    join intakt_ledger.feeds f on f.id = j.feed_id and f.tenant_id = %(tenant)s where j.kind <> 'step'
), wanted as materialized (
    select id from (select distinct instructions_id as id from own_jobs) documents
    where exists (select from json_each(intakt_ledger.document(id) -> 'targets') t where t.value ->> 'dataset' = %(dataset)s)
), delivered as materialized (
    select distinct l.delivery_id as id from own_jobs j join intakt_ledger.job_deliveries l on l.job_id = j.id
    where j.instructions_id in (table wanted)
)
select array(
    table delivered
    union
    select d.id from intakt_ledger.deliveries d join intakt_ledger.deliveries o on o.id = d.duplicate_of
    where o.id in (table delivered) and d.sha256 <> o.sha256
    order by 1
);

-- name: accounts
-- For each delivery: its series and its write; whether that write took all of its rows and these columns, and it was
-- read in no other way; and whether each row began or ended a revision.
with own as materialized (
    select job_id, write_id, document_id from intakt_ledger.contributions where dataset_id = %(dataset)s and tenant_id = %(tenant)s
), routed as materialized (
    select id from (select distinct document_id as id from own) documents
    where (intakt_ledger.document(id) #> '{{plan,routes}}')::jsonb ?& %(columns)s::text[]
), skipping as materialized (
    select distinct delivery_id from intakt_ledger.skip_counts
    where dataset = %(name)s and reason <> all(%(no_records)s::text[]) and (scope <> 'value' or column_name = any(%(columns)s::text[]))
), links as materialized (
    select delivery_id, min(job_id) as job_id, count(*) as jobs from intakt_ledger.job_deliveries
    where delivery_id = any(%(ids)s::bigint[]) group by delivery_id
)
select d.id, coalesce(d.series, d.id), c.write_id,
       d.state = 'written' and l.jobs = 1 and c.document_id in (table routed) and d.id not in (table skipping),
       w.read = w.new + w.changed
from intakt_ledger.deliveries d left join links l on l.delivery_id = d.id left join own c on c.job_id = l.job_id
left join intakt_ledger.changes w on w.write_id = c.write_id and w.dataset_id = %(dataset)s
where d.id = any(%(ids)s::bigint[]) order by d.id;

-- name: readings
-- The ways in which the tenant's files fill datasets, each with its dataset's present definition.
select c.document_id, d.definition, intakt_ledger.document(c.document_id)
from (select distinct dataset_id, document_id from intakt_ledger.contributions where tenant_id = %(tenant)s) c
join intakt_ledger.datasets d on d.id = c.dataset_id;

-- name: beyond_the_tables
with whole as materialized (
    select l.delivery_id from intakt_ledger.contributions c join intakt_ledger.job_deliveries l on l.job_id = c.job_id
    where c.tenant_id = %(tenant)s group by l.delivery_id having bool_and(c.document_id = any(%(whole)s::bigint[]))
    except select delivery_id from intakt_ledger.skip_counts
)
select d.sha256, array_agg(d.id order by d.id)
from intakt_ledger.deliveries d join intakt_ledger.feeds f on f.id = d.feed_id and f.tenant_id = %(tenant)s
left join whole w on w.delivery_id = d.id and d.state = 'written'
group by d.sha256 having count(w.delivery_id) = 0;
