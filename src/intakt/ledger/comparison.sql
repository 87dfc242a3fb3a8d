-- name: lineage
-- This database's id, those that it was rebuilt from, and the id up to which their other entries were given up.
select id::text, array(
    select body ->> 'parent' from intakt_ledger.journal where kind = 'rebuild'
    union select json_array_elements_text(body -> 'ancestors') from intakt_ledger.journal where kind = 'rebuild'
    union select unnest(ancestors) from intakt_ledger.erasures
), (
    select coalesce(max(coalesce((body ->> 'left_behind')::bigint, id)), 0)
    from intakt_ledger.journal where kind = 'rebuild'
)
from intakt_ledger.instance;

-- name: copied_entries
select t.name, array_agg(e.id order by e.id)
from intakt_ledger.journal_stamps(0, 9223372036854775807) e join intakt_ledger.tenants t on t.id = e.tenant_id where e.copied group by t.name;

-- name: still_copied
select array(
    select id from intakt_ledger.journal_stamps((select min(i) from unnest(%(ids)s::bigint[]) i), (select max(i) from unnest(%(ids)s::bigint[]) i))
    where id in (select unnest(%(ids)s::bigint[])) and copied order by id
);

-- name: stamps
select id, recorded_at 
from intakt_ledger.journal_stamps((select min(i) from unnest(%(ids)s::bigint[]) i), (select max(i) from unnest(%(ids)s::bigint[]) i));

-- name: has_any
-- A drill's link to its parent does not count, since catching up drops it.
select exists (
    select from intakt_ledger.journal_stamps((select min(i) from unnest(%(entries)s::bigint[]) i), (select max(i) from unnest(%(entries)s::bigint[]) i))
    where id in (select unnest(%(entries)s::bigint[])) and (copied or not is_link)
)
    or exists (select from intakt_ledger.deliveries where id = any(%(deliveries)s::bigint[]))
    or exists (select from intakt_ledger.writes where number = any(%(numbers)s::bigint[]));

-- name: erasures
select e.id::text, i.id::text, e.ancestors, e.tenant, e.requested_at, e.requested_by, e.writes, e.finished_at
from intakt_ledger.erasures e, intakt_ledger.instance i;

-- name: raw_files
select tenant, array_agg(sha256 order by first), array_agg(name order by first) from (
    select t.name as tenant, d.sha256, min(d.name) as name, min(d.id) as first
    from intakt_ledger.deliveries d
    join intakt_ledger.feeds f on f.id = d.feed_id join intakt_ledger.tenants t on t.id = f.tenant_id
    group by t.name, d.sha256
) files group by tenant order by tenant;
