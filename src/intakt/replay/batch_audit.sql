-- name: closes
select batch, closed_id from intakt_ledger.batch_states
where dataset_id = {dataset} and tenant_id = {tenant} and closed_id is not null;

-- name: records
-- Each write that began or ended a revision in a batch. Only a parse is barred from a closed one.
with touched as (
    select _batch, _write_id as id from {current} where {mine}
    union select _batch, unnest(array[_write_id, _until_id]) from {history} where {mine}
)
select distinct case
    when b.batch is null then format('batch %L has records, and is not listed', t._batch)
    else format('write %s changed batch %L after it was closed', w.number, t._batch)
end
from touched t
left join intakt_ledger.batch_states b on b.dataset_id = {dataset} and b.tenant_id = {tenant} and b.batch = t._batch
left join intakt_ledger.writes w on w.id = t.id
where t._batch is not null and (b.batch is null or (t.id > b.closed_id and w.kind = 'parse'))
order by 1;
