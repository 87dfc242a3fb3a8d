-- name: set_snapshots
update intakt_ledger.feed_datasets set snapshots = %(snapshots)s where dataset_id = %(id)s;

-- name: rival_feeds
select string_agg(f.name, ', ' order by f.name)
from intakt_ledger.feed_datasets w join intakt_ledger.feeds f on f.id = w.feed_id
where w.dataset_id = %(id)s group by f.tenant_id having count(*) > 1 and bool_or(w.snapshots) limit 1;

-- name: keep_writers_out
-- Users may update columns of their own.
lock table {current}, {history} in share row exclusive mode;

-- name: empty
truncate {current}, {history};

-- name: drop_column
alter table {table} drop column {column};

-- name: retype
alter table {table} alter column {column} type {type} using null;

-- name: add_column
alter table {table} add column if not exists {column} {type};

-- name: check_now
-- A table with checks that wait for the commit cannot be altered.
set constraints all immediate;

-- name: analyze
analyze {current} ({identity});

-- name: settable_columns
select array(
    select attname::text from pg_attribute
    where attrelid = %(table)s::regclass and attnum > 0 and not attisdropped and attgenerated = '' and attidentity <> 'a'
);

-- name: set_aside
-- An end of 0 stands for the tenant's refill, which has no id yet.
drop table if exists pg_temp._set_aside;
create temp table _set_aside on commit drop as table {current} with no data;
with taken as (
    delete from {current}
    where not (row({identity}) is not null) or ({identity}) in (select {identity} from {current} group by {identity} having count(*) > 1)
    returning *
)
insert into pg_temp._set_aside table taken;
insert into {history} ({columns}, _until_id, _seal) select {columns}, 0, '' from pg_temp._set_aside;

-- name: restore
-- Of the rows that shared its key, a record takes the values of the one with its own origin, or else of the latest.
create index on pg_temp._set_aside ({identity});
update {current} c set ({columns}) = (
    select {columns} from pg_temp._set_aside s where ({s_identity}) = ({c_identity})
    order by (s._delivery, s._position) = (c._delivery, c._position) desc, s._write_id desc limit 1
)
where ({c_identity}) in (select {s_identity} from pg_temp._set_aside s);

-- name: forget_versions
-- The refill notes these anew.
with versions as (
    delete from intakt_ledger.removed_versions where dataset_id = %(id)s
)
update intakt_ledger.datasets set is_rekeyed = is_rekeyed or %(is_rekeyed)s where id = %(id)s;

-- name: forget_writes
with forgotten as (delete from intakt_ledger.changes where dataset_id = %(id)s)
update intakt_ledger.datasets set torn_down = true where id = %(id)s;
