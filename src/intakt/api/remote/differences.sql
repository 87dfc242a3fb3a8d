-- name: last_write
select max((
    select number from intakt_ledger.changes c
    where dataset_id = %(dataset)s and tenant_id = tenant and number <= %(write)s
      and (new + c.changed + removed > 0 or not %(changed)s)
    order by number desc limit 1
)) from unnest(%(tenants)s::integer[]) tenant;

-- name: between
-- The writes' ids, their tenants, those that gained a record, whether no tenant was changed twice, and the writes' counts.
select array_agg(c.write_id), array_agg(distinct t.name), array_agg(distinct t.name) filter (where c.new > 0),
       count(*) filter (where is_change) = count(distinct t.id) filter (where is_change),
       coalesce(sum(c.new), 0)::bigint, coalesce(sum(c.changed), 0)::bigint, coalesce(sum(c.removed), 0)::bigint
from intakt_ledger.changes c join intakt_ledger.tenants t on t.id = c.tenant_id,
     lateral (select c.new + c.changed + c.removed > 0 as is_change) facts
where c.dataset_id = %(dataset)s and c.tenant_id = any(%(tenants)s) and c.number > %(low)s and c.number <= %(high)s;

-- name: altered
-- A revision that these writes ended and did not begin is how its record was. One that they began and did not end is
-- how it became. So a record that changed and changed back is left out.
{history} r
where r._until_id = any({writes}::bigint[]) and r._write_id <> all({writes}::bigint[]) and {live} and {has_left};

-- name: no_later
not exists (
    select from {current} o where ({other_key}) = ({key}) and o._write_id = any({writes}::bigint[]) and {other_live} and {same}
) and not exists (
    select from {history} o where ({other_key}) = ({key}) and o._write_id = any({writes}::bigint[])
      and o._until_id <> all({writes}::bigint[]) and {other_live} and {same}
);

-- name: was_absent
not exists (
    select from {history} o where ({other_key}) = ({key}) and o._until_id = any({writes}::bigint[])
      and o._write_id <> all({writes}::bigint[]) and {other_live}
);

-- name: added
{current} r where {may_be_new} and r._write_id = any({writes}::bigint[]) and {live} and {was_absent};

-- name: added_and_since_ended
{history} r
where {may_be_new} and r._write_id = any({writes}::bigint[]) and r._until_id <> all({writes}::bigint[]) and {live} and {was_absent};

-- name: keys
select array[{texts}] from (
    (select {key} from {altered} and {following} order by {key} limit {limit})
    union all (select {key} from {added} and {following} order by {key} limit {limit})
    union all (select {key} from {added_and_since_ended} and {following} order by {key} limit {limit})
) r order by {key} limit {limit};

-- name: totals
select (select count(*) from {added}) + (select count(*) from {added_and_since_ended}),
       count(*) filter (where not is_gone), count(*) filter (where is_gone)
from (select {is_gone} as is_gone from {altered}) altered;

-- name: records
select case {places} end, to_json(r.*) from {at}({write}) r where {keys};
