-- name: files
-- Of these deliveries, the files that do not yet stand in for another on a person's word.
select id, coalesce(series, id), name, 0 from intakt_ledger.deliveries d
where id = any(%(deliveries)s) and place is null and (replaces is null or grew_by_lines is not null)
order by id;

-- name: earlier
-- The latest written files, and the latest with a name like one of these. Of a series, only the last counts.
with written as not materialized (
    select * from intakt_ledger.deliveries where place is null and state = 'written' and id < %(before)s
)
select distinct d.id, coalesce(d.series, d.id), d.name, coalesce(d.last_position, 0)
from unnest(%(feeds)s::integer[]) feed join intakt_ledger.feed_datasets w on w.feed_id = feed, lateral (
    (select * from (
        select * from intakt_ledger.deliveries where feed_id = feed and id < %(before)s order by id desc limit 300
    ) recent where place is null and state = 'written')
    union all
    select e.* from unnest(%(names)s::text[]) wanted, lateral (
        (select * from written where feed_id = feed and name = wanted order by id desc limit 1)
        union all
        (select * from written where feed_id = feed and intakt_ledger.name_family(name) = intakt_ledger.name_family(wanted)
         order by id desc limit 20)
    ) e
) d
where w.dataset_id = %(dataset)s and not exists (
    select from intakt_ledger.deliveries r where r.series = coalesce(d.series, d.id) and r.id > d.id and r.state = 'written'
)
order by d.id desc;

-- name: hash_of
decode(md5(row({columns})::text), 'hex');

-- name: overlaps
-- For each pair of a new and an earlier file: how many rows they share, and how many each has.
with counted as materialized (
    select _series, hash, count(*) as rows
    from (select _series, {hash} as hash from {current} where {mine} and _series = any({all}::bigint[])) r
    where hash <= {bound} group by _series, hash
), totals as (
    select _series, sum(rows)::bigint as rows from counted group by _series
), pairs as (
    select n._series as new, o._series as old, sum(least(n.rows, o.rows))::bigint as shared
    from counted n join counted o using (hash)
    where n._series = any({new}::bigint[]) and o._series <> all({new}::bigint[]) group by n._series, o._series
)
select new, old, shared, n.rows, o.rows from pairs join totals n on n._series = new join totals o on o._series = old;

-- name: filled
select {filled} from (select * from {current} where {mine} and _series = {series} order by _position limit 200) sample;
