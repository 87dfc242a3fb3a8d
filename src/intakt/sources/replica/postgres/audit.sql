-- name: isolate
-- A scan gets no more than one core.
set transaction isolation level repeatable read, read only; set local max_parallel_workers_per_gather = 0;

-- name: snapshot
select pg_current_snapshot()::text;

-- name: count
select count(*) from only {table};

-- name: written_since
-- A frozen row keeps its xmin, which may since have come to lie in the future.
age(xmin) between 0 and (select age({xid}::xid));
