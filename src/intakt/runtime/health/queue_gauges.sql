-- name: queue
-- The condition is that of the index jobs_in_line.
select count(*) filter (where state = 'queued'), count(*) filter (where state = 'running'),
       count(*) filter (where state = 'held'), count(*) filter (where state = 'dead'),
       coalesce(extract(epoch from now() - min(created_at) filter (where state = 'queued')), 0)::float8,
       coalesce((select extract(epoch from now() - recorded_at) from intakt_ledger.journal
                 where not copied order by id limit 1), 0)::float8,
       (select number from intakt_ledger.write_counter)
from intakt_ledger.jobs where state in ('queued', 'running') or (state in ('held', 'dead') and not attended);
