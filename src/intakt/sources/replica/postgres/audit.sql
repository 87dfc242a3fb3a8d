-- name: begin
begin isolation level repeatable read read only;

-- name: snapshot
select pg_current_snapshot()::text;

-- name: end
rollback;

-- name: changes
select oid::bigint, pg_stat_get_tuples_updated(oid) + pg_stat_get_tuples_deleted(oid)
from unnest(%(oids)s::bigint[]::oid[]) oid;
