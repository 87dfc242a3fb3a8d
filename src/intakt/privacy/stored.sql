-- name: revisions
(
    select {columns}, null::bigint as _until_id from {current} where {mine} and ({condition})
    union all select {columns}, _until_id from {history} where {mine} and ({condition})
);

-- name: records
(select {columns} from {current} where {mine} and {live} and ({condition}));

-- name: count_texts
select text, count(*) from {rows} r, unnest(array[{texts}]) text
where array[{texts}] && {wanted}::text[] and text = any({wanted}::text[]) group by text;

-- name: outlived
select array(
    select distinct p.key from json_to_recordset({parents}) p (key text, _delivery bigint, _position bigint, _until_id bigint)
    join {rows} r using (_delivery, _position) where coalesce(r._until_id > p._until_id, true)
);

-- name: is_like
lower(concat_ws(' ', {texts}) collate "C") like any({patterns}::text[]);

-- name: is_listed
-- Whether the revision r came from the removed row g.
(r._delivery, r._position) = (g.delivery, g.position) and r._write_id >= g.since and coalesce(r._write_id < g.until, true);

-- name: staying
(select * from {rows} r where not exists (
    select from pg_temp._removed_rows g
    where {is_listed}
));

-- name: list_rows
create temp table _removed_rows as
select (r ->> 0)::bigint as delivery, (r ->> 1)::bigint as position, (r ->> 2)::bigint as since, (r ->> 3)::bigint as until
from json_array_elements({rows}) r;
analyze pg_temp._removed_rows;

-- name: forget_versions
delete from intakt_ledger.removed_versions where dataset_id = {dataset} and tenant_id = {tenant} and key in (
    select jsonb_build_array({key}) from {history} r
    join pg_temp._removed_rows g on (r._delivery, r._position) = (g.delivery, g.position)
);

-- name: forget_versions_of_keys
delete from intakt_ledger.removed_versions where dataset_id = %(dataset)s and tenant_id = %(tenant)s
  and array_to_string((array(select jsonb_array_elements_text(key)))[1 + %(skipped)s:], chr(31)) = any(%(keys)s::text[]);

-- name: deletion
{step} as (
    delete from {relation} r using pg_temp._removed_rows g
    where {is_listed}
    returning r._write_id as began, {until}::bigint as ended
);

-- name: count
select count(*) filter (where is_record), count(*) from (
    select _delivery, _position, _write_id, {live} as is_record from {current}
    union all select _delivery, _position, _write_id, false from {history}
) r where exists (
    select from pg_temp._removed_rows g
    where {is_listed}
);

-- name: all_at_once
with {deletions}
select array(select distinct id from ({every}) deleted, unnest(array[began, ended]) id where id is not null);

-- name: end_deletion
set constraints all immediate;
drop table pg_temp._removed_rows;

-- name: count_records
with wrong as materialized (select jsonb_object_agg(number, found) as found from {totals} t where records <> found)
update intakt_ledger.changes set records = ((table wrong) ->> number::text)::bigint
where dataset_id = {dataset} and tenant_id = {tenant} and (table wrong) ? number::text;
