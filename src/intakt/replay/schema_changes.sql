-- name: unfinished_job
-- A feed that is stopped may need this very change. Its jobs take the new schema when they are retried.
select min(j.id) from intakt_ledger.jobs j, json_each(intakt_ledger.document(j.instructions_id) -> 'targets') target
where j.state in ('queued', 'running', 'held', 'dead') and not j.attended and target.value ->> 'dataset' = %(name)s
  and (%(all)s or not exists (
      select from intakt_ledger.jobs first
      where first.feed_id = j.feed_id and first.id <= j.id and first.state in ('held', 'dead') and not first.attended
  ));

-- name: tenants
-- Those who wrote a dropped dataset of the same name have no part in this one.
select id, name from intakt_ledger.tenants t, intakt_ledger.last_entry_about(t.id, %(name)s) latest
where latest is not null and not exists (
    select from intakt_ledger.journal where id = latest and kind = 'schema' and body ->> 'action' = 'drop'
)
order by id;
