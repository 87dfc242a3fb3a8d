-- name: none
select {columns} where false;

-- name: records
select {columns} from {rows} where {seen};

-- name: writes_between
select array_agg(write_id) from intakt_ledger.changes
where dataset_id = %(dataset)s and tenant_id = %(tenant)s and number > %(since)s and number <= %(at)s
  and new + changed + removed > 0;

-- name: changed
select {columns} from {current} where _write_id = any({writes}) and {seen}
union all select {columns} from {history} where _until_id = any({writes}) and {seen};

-- name: changed_earlier
-- The same, once later writes have moved some of those revisions to the history.
select {columns} from {current} where _write_id = any({writes}) and {seen}
union all select {columns} from {history} where (_until_id = any({writes}) or _write_id = any({writes})) and {seen};

-- name: missing_indexes
select name from unnest(%(names)s::text[]) name where not exists (select from pg_class where relname = name::name);

-- name: create_index
create index if not exists {index} on {table} ({columns}) {where};
