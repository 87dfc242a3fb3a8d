-- name: any_altered
select true from (select {column} from {current} union all select {column} from {history}) r
where {column}::text::{new}::text::{old}::text <> {column}::text limit 1;

-- name: latest_write
select number from intakt_ledger.write_counter;
