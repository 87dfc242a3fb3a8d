-- name: arrivals
select feed, d.received_at, d.size, coalesce(j.skips, 0)::bigint, j.finished_at - d.received_at
from unnest(%(feeds)s::integer[]) feed, lateral (
    -- As a range, so that only the index on both columns can serve it.
    select * from intakt_ledger.deliveries where feed_id between feed and feed order by feed_id desc, id desc limit %(limit)s
) d, lateral (
    select min(j.finished_at) filter (where j.state = 'done' and j.kind = 'parse') as finished_at,
           sum((select sum(count) from intakt_ledger.skip_counts where job_id = j.id and delivery_id = d.id and standing and not replaced)) as skips
    from intakt_ledger.job_deliveries l join intakt_ledger.jobs j on j.id = l.job_id where l.delivery_id = d.id
) j
order by feed, d.id;

-- name: waiting
select feed_id, now() - min(created_at) from intakt_ledger.jobs
where feed_id = any(%(feeds)s) and (state in ('queued', 'running') or (state in ('held', 'dead') and not attended))
group by feed_id;
