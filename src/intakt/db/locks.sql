-- name: limit_wait
select set_config('lock_timeout', %(time)s, true);

-- name: lock
lock table {tables} in access exclusive mode;

-- name: holders
-- The one whose transaction is oldest. Its query is left out, since that may quote values.
select concat(
    'the database session ', l.pid, ' (', concat_ws(', ', a.usename, nullif(a.application_name, ''), a.state), ')'
)
from pg_locks l left join pg_stat_get_activity(null) s on s.pid = l.pid, lateral (
    select pg_get_userbyid(s.usesysid) as usename, s.application_name, s.state, s.xact_start
) a
where l.granted and l.pid <> pg_backend_pid() and l.database = (select oid from pg_database where datname = current_database())
  and l.relation in (
      select to_regclass(name) from unnest(%(tables)s::text[]) name
      union all select relid from unnest(%(tables)s::text[]) name, pg_partition_tree(to_regclass(name))
  )
order by a.xact_start nulls last limit 1;
