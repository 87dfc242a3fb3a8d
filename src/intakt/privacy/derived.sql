-- name: writes
select array(select write_id from intakt_ledger.changes where dataset_id = any(%(datasets)s) and tenant_id = %(tenant)s);

-- name: take_over
delete from {current} c where {mine} and not exists (select from {replayed} r where {same});
update {current} c set ({values}) = row({r_values}) from {replayed} r where {same} and row({c_told}) is distinct from row({r_told});
insert into {current} ({columns}) select {columns} from {replayed} r where not exists (select from {current} c where {same});
delete from {history} c where {mine} and not exists (
    select from {replayed_history} r where {same} and row({c_told}, c._until_id) is not distinct from row({r_told}, r._until_id)
);
insert into {history} ({columns}, _until_id, _seal) select {columns}, _until_id, _seal from {replayed_history} r
where not exists (select from {history} c where {same} and c._write_id = r._write_id);

-- name: put_counts
update intakt_ledger.changes c
set (read, new, changed, unchanged, superseded, skipped, removed, skipped_values, records) =
    (n.read, n.new, n.changed, n.unchanged, n.superseded, n.skipped, n.removed, n.skipped_values, n.records)
from json_populate_recordset(null::intakt_ledger.changes, %(counts)s) n
where (c.dataset_id, c.tenant_id, c.write_id) = (n.dataset_id, %(tenant)s, n.write_id);

-- name: forget_progress
update intakt_ledger.step_progress set version = %(version)s
where tenant_id = %(tenant)s and dataset_id in (select id from intakt_ledger.datasets where name = any(%(datasets)s::text[]));
