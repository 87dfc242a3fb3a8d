-- name: styles
select set_config('datestyle', 'ISO', true), set_config('intervalstyle', 'iso_8601', true),
       set_config('extra_float_digits', '3', true);

-- name: type
-- Its name with and without its modifier and, for an array, the type of its elements below any domains.
with recursive elements as (
    select e.oid, e.typbasetype, e.typdelim from pg_type e where e.typarray = %(type)s::oid
    union all
    select b.oid, b.typbasetype, e.typdelim from elements e join pg_type b on b.oid = e.typbasetype
)
select format_type(%(type)s::oid, %(modifier)s::integer), format_type(%(type)s::oid, -1), e.oid, e.typdelim::text
from (select) one left join elements e on e.typbasetype = 0;

-- name: unchecked_text
-- Such a database may hold any bytes, and would end the pull at the first that are not UTF-8.
select set_config('client_encoding', 'SQL_ASCII', true);

-- name: is_standby
-- It cannot see what is open on its primary.
select pg_is_in_recovery();

-- name: open_transactions
-- Any role may see these. A transaction that has only read so far counts too, since now() is the time of its start.
-- A prepared one keeps its locks, and so its name.
select l.virtualtransaction from pg_locks l left join pg_stat_get_activity(null) a using (pid)
where l.locktype in ('virtualxid', 'transactionid') and l.granted and l.pid is distinct from pg_backend_pid()
  and (l.pid is null or a.pid is null
       or (a.usesysid is not null and a.datid = (select oid from pg_database where datname = current_database())));
