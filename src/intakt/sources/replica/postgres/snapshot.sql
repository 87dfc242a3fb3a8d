-- name: wait_patiently
-- The session stays in the transaction of its snapshot for as long as the copy lasts, and holds no table's lock.
set lock_timeout = 0; set idle_in_transaction_session_timeout = 0;

-- name: enter
begin isolation level repeatable read read only; set transaction snapshot {snapshot};

-- name: lock
lock table only {table} in access share mode nowait;

-- name: rows
copy (select {columns} from only {table}) to stdout;
