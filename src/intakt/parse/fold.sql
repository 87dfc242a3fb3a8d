-- name: lineage
-- For each delivery that replaces another: the earlier ones of its series, and where its new rows start if it grew.
-- They start after its longest shorter self that stands, so one that was withdrawn is passed over.
-- The last column is that shorter self, if it was cut in the middle of a row that it took for a record.
with recursive growth as (
    select id, replaces, grew_by_lines from intakt_ledger.deliveries where id = any(%(ids)s) and grew_by_lines is not null
    union all
    select g.id, e.replaces, e.grew_by_lines from growth g
    join intakt_ledger.deliveries e on e.id = g.replaces and e.state <> 'written' and e.grew_by_lines is not null
)
select d.id, array_agg(e.id),
       max(e.last_position + (g.grew_by_lines and e.ends_in_skip is not true)::int) filter (where e.state = 'written' and g.id is not null),
       max(e.id) filter (where e.state = 'written' and not g.grew_by_lines and e.ends_in_skip is not true)
from intakt_ledger.deliveries d
join intakt_ledger.deliveries r on r.id = d.replaces
join intakt_ledger.deliveries e on e.id < d.id and (
    e.id in (d.series, coalesce(r.series, r.id)) or e.series in (d.series, coalesce(r.series, r.id))
)
left join growth g on g.id = d.id and g.replaces = e.id
where d.id = any(%(ids)s) group by d.id;

-- name: keep
create temp table {kept} on commit drop as select * from {replayed};
