-- name: rename
alter table {table} rename column {old} to {new};

-- name: rename_attribute
alter type {at} rename attribute {old} to {new};

-- name: rename_in_skips
update intakt_ledger.skip_counts set column_name = %(new)s where dataset = %(dataset)s and column_name = %(old)s;

-- name: forget_writes
delete from intakt_ledger.changes where dataset_id = %(id)s;

-- name: standing
-- Those of a dataset's tables that are still the ones that Intakt made.
select c.oid::text, n.nspname, c.relname from pg_class c join pg_namespace n on n.oid = c.relnamespace
join pg_attribute on attrelid = c.oid and attname = '_write_id'
where c.oid in (to_regclass(%(current)s), to_regclass(%(history)s)) order by c.oid;

-- name: drop_tables
drop table {tables};

-- name: drop_functions
drop function if exists {at}, {changes};
drop type if exists {at}, {changes};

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
