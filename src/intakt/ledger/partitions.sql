-- name: staged_months
select to_char(start, 'YYYY_MM_BC'), start::text, (start + interval '1 month')::text
from (select distinct date_trunc('month', {month}::timestamp) as start from {stage} where not _deleted) months
order by start;

-- name: undeleted
(select *, false as _deleted from {rows} r) r;

-- name: exists
select true from pg_class where relnamespace = %(schema)s::regnamespace and relname = %(name)s;

-- name: logged_early
select c.relname from pg_class c join pg_class history using (relnamespace)
where relnamespace = %(schema)s::regnamespace and history.relname = %(history)s and history.relpersistence = 'u'
  and c.relkind = 'r' and c.relpersistence = 'p';

-- name: make_unlogged
alter table {partition} set unlogged;

-- name: lock
-- One for all datasets, since two writes may reach theirs in opposite orders. A new month is rare.
select pg_advisory_xact_lock(hashtextextended('intakt partitions', 0));

-- name: create_month
-- Made apart and then attached, because CREATE ... PARTITION OF would wait for every other writer and reader.
create table {partition} (like {current}) {layout};

-- name: attach_month
alter table {current} attach partition {partition} for values from ({start}) to ({end});

-- name: create_bucket
create table {partition} partition of {parent} for values with (modulus {buckets}, remainder {bucket});
