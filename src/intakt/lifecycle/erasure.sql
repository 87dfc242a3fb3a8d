-- name: extent
-- The tenant's id, its deliveries and its writes, whether an erasure of this name is under way, and when one last ended.
select t.id,
       (select count(*) from intakt_ledger.deliveries d join intakt_ledger.feeds f on f.id = d.feed_id where f.tenant_id = t.id),
       (select count(*) from intakt_ledger.writes w where w.tenant_id = t.id),
       exists (select from intakt_ledger.erasures where tenant = %(name)s and finished_at is null),
       (select max(finished_at) from intakt_ledger.erasures where tenant = %(name)s)
from (select) as one left join intakt_ledger.tenants t on t.name = %(name)s;

-- name: records
select distinct on (d.name) d.name, c.records
from intakt_ledger.changes c
join intakt_ledger.datasets d on d.id = c.dataset_id
join intakt_ledger.tenants t on t.id = c.tenant_id
where t.name = %(name)s
order by d.name, c.number desc;

-- name: stands
select true from pg_attribute where attrelid = to_regclass(%(table)s) and attname = '_write_id';

-- name: dependents
-- Users' views over these tables or functions, and foreign keys to the tables from elsewhere.
with doomed as (select unnest(%(tables)s::text[]::regclass[])::oid as id)
select 'the view ' || r.ev_class::regclass from pg_depend d
join pg_rewrite r on d.classid = 'pg_rewrite'::regclass and r.oid = d.objid and r.ev_type = '1'
where (d.refclassid = 'pg_class'::regclass and d.refobjid in (select id from doomed))
   or (d.refclassid = 'pg_proc'::regclass and d.refobjid in (select to_regprocedure(unnest(%(functions)s::text[]))))
union
select 'the foreign key ' || quote_ident(conname) || ' of ' || conrelid::regclass from pg_constraint
where conparentid = 0 and confrelid in (select id from doomed) and conrelid not in (select id from doomed)
order by 1;

-- name: materialized_views
with recursive resting (id) as (
    select to_regclass(unnest(%(tables)s::text[]))::oid
    union
    select r.ev_class from resting
    join pg_depend d on d.refclassid = 'pg_class'::regclass and d.refobjid = resting.id
    join pg_rewrite r on d.classid = 'pg_rewrite'::regclass and r.oid = d.objid
)
select c.oid::regclass::text from resting join pg_class c on c.oid = resting.id where c.relkind = 'm' order by 1;

-- name: request
-- An unfinished request is taken up again.
insert into intakt_ledger.erasures (tenant, ancestors) values (%(name)s, %(ancestors)s)
on conflict (tenant) where finished_at is null do update set tenant = excluded.tenant
returning id;

-- name: name_writes
update intakt_ledger.erasures e
set writes = coalesce(writes, array(select number from intakt_ledger.writes where tenant_id = %(tenant)s order by number))
from intakt_ledger.instance i
where e.id = %(id)s
returning e.id::text, i.id::text, e.ancestors, e.tenant, e.requested_at, e.requested_by, e.writes, e.finished_at;

-- name: lock_tenant
-- Keeps out new rows that would refer to it.
select from intakt_ledger.tenants where id = %(tenant)s for update;

-- name: drop_read_at
drop function if exists {at}(bigint);
drop type if exists {at};

-- name: drop_tables
drop table {tables};

-- name: deletion
{step} as (delete from {table} where _tenant = {name});

-- name: all_at_once
with {deletions} select;

-- name: finish
with gone as (delete from intakt_ledger.tenants where id = %(tenant)s)
update intakt_ledger.erasures set finished_at = clock_timestamp() where id = %(id)s returning finished_at;
