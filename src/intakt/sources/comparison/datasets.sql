-- Values are printed so that a delivery can state them again.

-- name: as_a_file
set local intervalstyle = 'iso_8601';

-- name: as_a_replica
set local lc_monetary = 'C';

-- name: has_unwritten_jobs
select exists (
    select from intakt_ledger.jobs
    where feed_id = %(feed)s and (state in ('queued', 'running') or (state in ('held', 'dead') and not attended))
);

-- name: last_write
select coalesce(max(number), 0) from intakt_ledger.writes;

-- name: last_write_id
select write_id from intakt_ledger.changes where dataset_id = %(dataset)s and tenant_id = %(tenant)s
order by number desc limit 1;

-- name: of_feed
_feed = {name};

-- name: not_retired
not _retired;

-- name: is_foreign
exists (select from intakt_ledger.deliveries d where d.id = r._delivery and d.feed_id <> {feed});

-- name: records
copy (select {values} from {table} r where {rows}) to stdout;

-- name: cast
given::{type};

-- name: respell
-- concat prints a value as COPY does, which a cast to text does not for every type.
select array_agg(concat({value}) order by place) from unnest(%(texts)s::text[]) with ordinality t (given, place);
