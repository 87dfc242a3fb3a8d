-- name: line
select count(*), min(id) filter (where state in ('held', 'dead')) from intakt_ledger.jobs
where feed_id = %(feed)s and (state in ('queued', 'running') or (state in ('held', 'dead') and not attended));
