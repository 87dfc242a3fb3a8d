-- name: jobs
select j.id from intakt_ledger.jobs j join intakt_ledger.feeds f on f.id = j.feed_id
where f.tenant_id = any(%(tenants)s) and (%(feed)s::text is null or f.name = %(feed)s)
  and (%(state)s::text is null or j.state = %(state)s) and (%(before)s::bigint is null or j.id < %(before)s::bigint)
order by j.id desc limit %(limit)s;
