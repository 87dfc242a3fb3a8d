-- name: writes
-- Here and below, each tenant's changes are probed in their index, so that their number hardly matters.
select c.number as write, w.committed_at as time, w.kind, t.name as tenant,
       c.read, c.new, c.changed, c.unchanged, c.superseded, c.skipped, c.removed, c.skipped_values, c.records
from (
    select c.* from unnest(%(tenants)s::integer[]) tenant, lateral (
        select * from intakt_ledger.changes
        where dataset_id = %(dataset)s and tenant_id = tenant and number <= coalesce(%(before)s::bigint - 1, 9e18::bigint)
        order by number desc limit %(limit)s
    ) c order by number desc limit %(limit)s
) c join intakt_ledger.writes w on w.id = c.write_id join intakt_ledger.tenants t on t.id = c.tenant_id
order by c.number desc;

-- name: sizes
select w.committed_at, (sum(s.growth) over (order by number))::bigint from (
    select max(number) as number, sum(new - removed) as growth from intakt_ledger.changes
    where dataset_id = %(dataset)s and tenant_id = any(%(tenants)s::integer[]) group by number / %(span)s
) s join intakt_ledger.writes w using (number) order by number;

-- name: neighbours
with own as not materialized (
    select tenant_id, number from intakt_ledger.changes where dataset_id = %(dataset)s
), around as (
    select min((select min(number) from own where tenant_id = tenant)) as first,
           max((select max(number) from own where tenant_id = tenant and number <= %(write)s)) as standing,
           min((select min(number) from own where tenant_id = tenant and number > %(write)s)) as following,
           max((select max(number) from own where tenant_id = tenant)) as last
    from unnest(%(tenants)s::integer[]) tenant
)
select first, (
    select max((select max(number) from own where tenant_id = tenant and number < standing))
    from unnest(%(tenants)s::integer[]) tenant
), standing, following, last, (select committed_at from intakt_ledger.writes where number = standing)
from around;

-- name: between
-- The writes' ids, and the tenants that gained a record.
select array_agg(c.write_id), array_agg(distinct t.name) filter (where c.new > 0)
from intakt_ledger.changes c join intakt_ledger.tenants t on t.id = c.tenant_id
where c.dataset_id = %(dataset)s and c.tenant_id = any(%(tenants)s) and c.number > %(low)s and c.number <= %(high)s
  and c.new + c.changed + c.removed > 0;

-- name: touched
-- A record that changed or went left a revision in the history. Only a new one must be looked for in the table.
select array[{texts}] from (
    (
        select distinct {identity} from {history} r
        where (_until_id = any({writes}::bigint[]) or _write_id = any({writes}::bigint[])) and {following}
        order by {identity} limit {limit}
    ) union (
        select {identity} from {current} r where {may_be_new} and _write_id = any({writes}::bigint[]) and {following}
        order by {identity} limit {limit}
    )
) r order by {identity} limit {limit};

-- name: records
select case {places} end, to_json(r.*) from {at}({write}) r where {keys};
