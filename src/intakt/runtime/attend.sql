-- name: own
select state, attempt, attended, intakt_ledger.outcome_of(j) from intakt_ledger.jobs j where id = %(job)s;

-- name: blocker
select id, state from intakt_ledger.jobs
where feed_id = %(feed)s and id < %(job)s and not attended
  and (state in ('held', 'dead') or (state = 'queued' and id = %(stumbled)s))
order by id limit 1;

-- name: has_step_job
select true from intakt_ledger.jobs j join intakt_ledger.feeds f on f.id = j.feed_id
where f.tenant_id = %(tenant)s and f.name = %(feed)s and j.state in ('queued', 'running', 'dead') and not j.attended
limit 1;
