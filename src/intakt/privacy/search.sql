-- name: cut_rows
-- For each of these deliveries, its shorter selves that end in the middle of a row, and the position of that row.
with recursive growth as (
    select id, replaces, grew_by_lines from intakt_ledger.deliveries where id = any(%(ids)s::bigint[]) and grew_by_lines is not null
    union all
    select g.id, e.replaces, e.grew_by_lines from growth g
    join intakt_ledger.deliveries e on e.id = g.replaces and e.grew_by_lines is not null
)
select g.id, e.id, e.last_position from growth g join intakt_ledger.deliveries e on e.id = g.replaces where not g.grew_by_lines;
