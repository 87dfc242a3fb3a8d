-- name: stored
select source_id, id, kind from {registry} where {mine};

-- name: none
select null::text, null::bigint, null::text where false;

-- name: known
-- The registry, with what this write adds to it.
with known (source_id, id, kind) as (
    {stored} union all select * from unnest({sources}::text[], {ids}::bigint[], {kinds}::text[])
);

-- name: unknown
{known}
select source_id, (select coalesce(max(id), 0) from known)
from (select distinct {source_id} as source_id from {table} t) t
where source_id is not null and not exists (select from known k where k.kind = {kind} and k.source_id = t.source_id)
order by length(source_id), source_id collate "C";

-- name: needed
{known}
select t.source_id, k.id is not null from (select distinct {source_id} as source_id from {table} t) t
left join known k on k.kind = {kind} and k.source_id = t.source_id where t.source_id is not null;

-- name: give
alter table {table} add column {column} bigint;
{known} update {table} t set {column} = k.id from known k where k.kind = {kind} and k.source_id = {source_id};
delete from {table} t where {column} is null and {source_id} is not null;

-- name: joined
case when num_nulls({parts}) = 0 then jsonb_build_array({parts})::text end;
