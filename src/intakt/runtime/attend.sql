-- name: own
select state, attempt, attended, outcome from intakt_ledger.jobs where id = %(job)s;

-- name: blocker
select id, state from intakt_ledger.jobs
where feed_id = %(feed)s and id < %(job)s and not attended
  and (state in ('held', 'dead') or (state = 'queued' and id = %(stumbled)s))
order by id limit 1;
