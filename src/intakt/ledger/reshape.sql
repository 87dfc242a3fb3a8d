-- name: rename
alter table {table} rename column {old} to {new};

-- name: rename_attribute
alter type {at} rename attribute {old} to {new};

-- name: rename_in_skips
update intakt_ledger.skip_counts set column_name = %(new)s where dataset = %(dataset)s and column_name = %(old)s;

-- name: dependents
select 'the view ' || r.ev_class::regclass
from pg_depend d join pg_rewrite r on d.classid = 'pg_rewrite'::regclass and r.oid = d.objid
left join pg_attribute a on a.attrelid = d.refobjid and a.attnum = d.refobjsubid
where (d.refclassid = 'pg_class'::regclass and d.refobjid = %(table)s::regclass
       and (%(columns)s::text[] is null or a.attname = any(%(columns)s::text[])))
   or (d.refclassid = 'pg_proc'::regclass and d.refobjid in (
       select oid from pg_proc where pronamespace in ('intakt_at'::regnamespace, 'intakt_changes'::regnamespace)
         and proname = %(name)s
   ))
union
select format('the foreign key %%I of %%s', conname, conrelid::regclass) from pg_constraint
where contype = 'f' and confrelid = %(table)s::regclass and conparentid = 0
order by 1;

-- name: set_snapshots
update intakt_ledger.feed_datasets set snapshots = %(snapshots)s where dataset_id = %(id)s;

-- name: rival_feeds
select string_agg(f.name, ', ' order by f.name)
from intakt_ledger.feed_datasets w join intakt_ledger.feeds f on f.id = w.feed_id
where w.dataset_id = %(id)s group by f.tenant_id having count(*) > 1 and bool_or(w.snapshots) limit 1;

-- name: empty
truncate {current};
drop table {history};

-- name: primary_key
select conname from pg_constraint where conrelid = %(table)s::regclass and contype = 'p';

-- name: drop_key
alter table {current} drop constraint {key};

-- name: allow_null
alter table {current} alter column {column} drop not null;

-- name: drop_column
alter table {current} drop column {column};

-- name: retype
alter table {current} alter column {column} type {type} using null;

-- name: add_column
alter table {current} add column {column} {type};

-- name: forget_writes
with forgotten as (
    delete from intakt_ledger.changes where dataset_id = %(id)s
), versions as (
    delete from intakt_ledger.removed_versions where dataset_id = %(id)s
)
update intakt_ledger.datasets set torn_down = true where id = %(id)s;

-- name: is_ours
select true from pg_attribute where attrelid = to_regclass(%(table)s) and attname = '_write_id';

-- name: drop_table
drop table {current};

-- name: drop_history
drop function if exists {at}, {changes};
drop type if exists {at}, {changes};
drop table if exists {history};

-- name: release_feeds
-- A delivery that wrote nothing else no longer counts, so the same file can be loaded again.
with feeds as (
    delete from intakt_ledger.feed_datasets where dataset_id = %(id)s returning feed_id
), forgotten as (
    update intakt_ledger.feeds set conventions = default where id in (select feed_id from feeds)
)
update intakt_ledger.deliveries d set state = 'withdrawn', selection = ''
from intakt_ledger.job_deliveries l join intakt_ledger.jobs j on j.id = l.job_id and j.kind = 'parse'
where l.delivery_id = d.id and d.feed_id in (select feed_id from feeds) and d.state in ('written', 'withdrawn')
  and not exists (
      select from json_each(intakt_ledger.document(j.instructions_id) -> 'targets') target
      join intakt_ledger.datasets other on other.name = target.value ->> 'dataset' and other.id <> %(id)s
  );

-- name: forget_skips
delete from intakt_ledger.skip_counts where dataset = %(name)s;

-- name: forget_dataset
delete from intakt_ledger.datasets where id = %(id)s;
