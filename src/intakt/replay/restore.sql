-- name: put_run
insert into intakt_ledger.runs (id, tenant_id, kind, started_at) values (%(id)s, %(tenant)s, %(kind)s, %(started_at)s)
on conflict (id) do update set tenant_id = excluded.tenant_id, kind = excluded.kind, started_at = excluded.started_at;

-- name: put_delivery
-- A duplicate takes its original's selection, whose form has changed since format 10.
insert into intakt_ledger.deliveries
select d.* from jsonb_populate_record(null::intakt_ledger.deliveries, %(delivery)s::jsonb || coalesce((
    select jsonb_build_object('selection', selection) from intakt_ledger.deliveries
    where id = (%(delivery)s::jsonb ->> 'duplicate_of')::bigint
), '{{}}')) d;

-- name: put_job
with job as (
    insert into intakt_ledger.jobs (id, feed_id, kind, instructions_id, attended, created_at)
    values (%(job)s, %(feed)s, %(kind)s, intakt_ledger.store_feed_document(%(feed)s, %(instructions)s), %(attended)s, %(at)s)
    returning id
)
insert into intakt_ledger.job_deliveries (job_id, delivery_id)
select job.id, delivery from job, unnest(%(deliveries)s::bigint[]) delivery;

-- name: instructions
select intakt_ledger.document(instructions_id) from intakt_ledger.jobs where id = %(job)s;

-- name: set_instructions
update intakt_ledger.jobs set instructions_id = intakt_ledger.store_feed_document(feed_id, %(instructions)s) where id = %(job)s;

-- name: set_state
with job as (
    update intakt_ledger.jobs
    set state = %(state)s, error = %(error)s, lease_until = null, finished_at = case when %(state)s <> 'queued' then %(at)s end
    where id = %(job)s returning kind
), linked as (
    update intakt_ledger.job_deliveries set active = %(state)s in ('queued', 'held', 'dead') where job_id = %(job)s
    returning delivery_id
)
update intakt_ledger.deliveries set state = %(delivery_state)s
where id in (select delivery_id from linked) and (select kind from job) = 'parse';

-- name: start_job
update intakt_ledger.jobs set state = 'running', attempt = attempt + 1, lease_until = 'infinity' where id = %(job)s
returning attempt, kind, feed_id, intakt_ledger.document(instructions_id),
    array(select delivery_id from intakt_ledger.job_deliveries where job_id = %(job)s);

-- name: set_finished
update intakt_ledger.jobs set finished_at = %(at)s where id = %(job)s;
