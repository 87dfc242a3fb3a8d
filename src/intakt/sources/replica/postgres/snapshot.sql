-- name: wait_patiently
-- The session stays in the transaction of its snapshot for as long as the copy lasts, and holds no table's lock.
set lock_timeout = 0; set idle_in_transaction_session_timeout = 0;

-- name: enter
begin isolation level repeatable read read only; set transaction snapshot {snapshot};

-- name: lock
-- LOCK TABLE would need the right to read every column.
set local lock_timeout = '1ms'; select from only {table} limit 0; set local lock_timeout = '3s';

-- name: are_unchanged
-- The functions see the catalog as it is now, and the table `pg_class` as the snapshot does.
select count(*) = cardinality(%(names)s::text[]) from unnest(%(names)s::text[], %(oids)s::bigint[]::oid[]) l (name, oid)
join pg_class c on c.oid = l.oid and c.oid = to_regclass(name) and c.relfilenode = pg_relation_filenode(c.oid);

-- name: rows
copy (select {columns} from only {table} where {condition}) to stdout (encoding {encoding});
