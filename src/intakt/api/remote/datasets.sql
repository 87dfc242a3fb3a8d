-- name: datasets
select d.name, coalesce(sum(c.records), 0)::bigint, max(c.number)
from intakt_ledger.datasets d left join lateral (
    select c.* from unnest(%(tenants)s::integer[]) tenant, lateral (
        select number, records from intakt_ledger.changes
        where dataset_id = d.id and tenant_id = tenant order by number desc limit 1
    ) c
) c on true
where %(name)s::text is null or d.name = %(name)s
group by d.name having count(c.number) > 0 or %(even_unwritten)s
order by d.name;

-- name: of_tenants
r._tenant = any({tenants}::text[]);

-- name: records
select to_json(r.*), array[{texts}] from (
    select * from {at}({write}) r where {conditions} order by {identity} limit {limit}
) r order by {identity};
