-- The alias r is a stored row, and v its converted values.

-- name: placed
(select *, tableoid as _table, ctid as _place from only {relation});

-- name: create
create temp table {converted} (_table oid, _place tid, _hash bytea {columns});

-- name: analyze
analyze {converted} (_table, _place);

-- name: drop
drop table if exists {converted};

-- name: lost_keys
select array_agg(concat_ws(', ', {shown}))
from {current} r join {converted} v on v._table = r.tableoid and v._place = r.ctid
group by {key} having count(*) > 1 or not (row({key}) is not null) limit 1;

-- name: with_converted
join {converted} v on v._table = r.tableoid and v._place = r.ctid;

-- name: records
-- In their stored order, on which the index of writes depends.
select {values} from only {relation} r {join} order by r.ctid;

-- name: revisions
-- A checksum that did not fit stays, so that an altered revision is still found.
select {kept}, case when _was_sound then {new_seal} else _seal end
from (select {values} {added}, {was_sealed} as _was_sound from {relation} r {join} order by r.ctid) r;

-- name: series
(select coalesce(d.series, d.id) from intakt_ledger.deliveries d where d.id = r._delivery);

-- name: feed
(
    select coalesce(f.first_name, f.name) from intakt_ledger.deliveries d join intakt_ledger.feeds f on f.id = d.feed_id
    where d.id = r._delivery
);

-- name: occurrence
1;

-- name: count_alike
row_number() over (partition by {alike} order by {order});
