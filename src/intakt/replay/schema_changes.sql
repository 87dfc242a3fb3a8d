-- name: unfinished_job
-- A feed that is stopped may need this very change. Its jobs take the new schema when they are retried.
select min(j.id) from intakt_ledger.jobs j, json_each(j.instructions -> 'targets') target
where j.state in ('queued', 'running', 'held', 'dead') and not j.attended and target.value ->> 'dataset' = %(name)s
  and (%(all)s or not exists (
      select from intakt_ledger.jobs first
      where first.feed_id = j.feed_id and first.id <= j.id and first.state in ('held', 'dead') and not first.attended
  ));

-- name: tenants
-- Those who wrote a dropped dataset of the same name have no part in this one.
select id, name from intakt_ledger.tenants t
where (
    select kind <> 'schema' or body ->> 'action' <> 'drop' from intakt_ledger.journal
    where tenant_id = t.id and datasets @> array[%(name)s::text] order by id desc limit 1
)
order by id;
