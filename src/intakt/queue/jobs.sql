-- name: claim
-- A standing feed waits behind a held or dead job; a person's next load does not wait behind their last.
-- Nor does their re-parse wait, which may be the very remedy.
with first as (
    select id, state from intakt_ledger.jobs
    where feed_id = %(feed)s and (state in ('queued', 'running') or (state in ('held', 'dead') and not attended))
    order by id limit 1
), free as (
    select id from intakt_ledger.jobs
    where id = (
        select case when state in ('held', 'dead') then (
            select min(id) from intakt_ledger.jobs
            where feed_id = %(feed)s and kind = 'reparse' and attended and state = 'queued' and holder_pid = pg_backend_pid()
        ) else id end from first
    ) and state = 'queued' and (not attended or holder_pid = pg_backend_pid())
      and (%(lease)s::interval is null or due_at is null or due_at <= clock_timestamp())
      and not intakt_ledger.awaits_rebuild()
    for no key update skip locked
)
update intakt_ledger.jobs
set state = 'running', attempt = attempt + 1, due_at = null, worker = %(worker)s,
    lease_until = coalesce(clock_timestamp() + %(lease)s::interval, 'infinity'),
    holder_pid = pg_backend_pid(),
    holder_started_at = (select backend_start from pg_stat_get_activity(pg_backend_pid()))
where id = (select id from free)
returning id, attempt, kind, intakt_ledger.document(instructions_id), attended;

-- name: deliveries
select d.id, d.name, d.sha256, d.size, coalesce(d.series, d.id), d.charset, d.received_at, d.place is not null
from intakt_ledger.job_deliveries j join intakt_ledger.deliveries d on d.id = j.delivery_id
where j.job_id = %(job)s order by d.id;

-- name: renew
-- The row is locked while the job commits, and then needs no more time.
update intakt_ledger.jobs set lease_until = clock_timestamp() + %(lease)s
where id = (
    select id from intakt_ledger.jobs where id = %(job)s and attempt = %(attempt)s and state = 'running'
    for no key update skip locked
);

-- name: release
update intakt_ledger.jobs set state = 'queued', lease_until = null
where id = %(job)s and attempt = %(attempt)s and state = 'running'
returning true;

-- name: forget_sessions
-- A transaction otherwise keeps seeing the sessions that it saw first.
select pg_stat_clear_snapshot();

-- name: lapsed
-- Another role's session shows no start time, and is then known by its process id alone.
select * from (
    select id, attempt, holder_pid, feed_id, attended, not exists (
        select from pg_stat_get_activity(holder_pid) a where coalesce(a.backend_start = holder_started_at, true)
    ) as gone
    from intakt_ledger.jobs
    where (state = 'running' or (attended and state = 'queued')) and feed_id = coalesce(%(feed)s, feed_id)
) held
where gone or id in (select id from intakt_ledger.jobs where state = 'running' and lease_until < clock_timestamp());

-- name: evict
select pg_terminate_backend(a.pid)
from intakt_ledger.jobs j, pg_stat_get_activity(j.holder_pid) a
where j.id = %(job)s and j.attempt = %(attempt)s and j.state <> 'done'
  and a.pid = j.holder_pid and a.backend_start = j.holder_started_at and a.pid <> pg_backend_pid();

-- name: lock_lapsed
select true from intakt_ledger.jobs
where id = %(job)s and attempt = %(attempt)s and holder_pid is not distinct from %(holder)s
  and (state = 'running' or (attended and state = 'queued'))
for no key update skip locked;

-- name: unfinished_loads
select id, attempt from intakt_ledger.jobs
where feed_id = %(feed)s and attended and kind = 'parse' and state in ('queued', 'running') for no key update;

-- name: lock_attempt
select attended, failures, worker from intakt_ledger.jobs
where id = %(job)s and attempt = %(attempt)s and (state = 'running' or (attended and state = 'queued'))
for no key update;

-- name: set_back
-- A dead job's deliveries stay pending: they keep their place, and the same bytes sent again are a duplicate.
update intakt_ledger.jobs
set state = case when %(wait)s::interval is null then 'dead' else 'queued' end,
    due_at = clock_timestamp() + %(wait)s::interval,
    finished_at = case when %(wait)s::interval is null then clock_timestamp() end,
    failures = failures + 1, lease_until = null, error = %(error)s, outcome = %(outcome)s
where id = %(job)s;

-- name: end
-- Only a parse decides the state of its deliveries; other kinds of job work on written ones.
with job as (
    update intakt_ledger.jobs
    set state = %(job_state)s, lease_until = null, finished_at = clock_timestamp(),
        holder_pid = null, holder_started_at = null, write_id = %(write_id)s, error = %(error)s, outcome = %(outcome)s,
        outcome_id = intakt_ledger.store_feed_document(feed_id, %(usual_outcome)s)
    where id = %(job)s and attempt = %(attempt)s and (state = 'running' or (attended and state = 'queued'))
    returning id, kind
), released as (
    update intakt_ledger.job_deliveries set active = (%(job_state)s = 'held') where job_id = (select id from job)
    returning delivery_id
), marked as (
    update intakt_ledger.deliveries set state = %(delivery_state)s
    where id in (select delivery_id from released) and state in ('pending', 'held') and (select kind from job) = 'parse'
)
select true from job;

-- name: note
insert into intakt_ledger.job_events (job_id, event, actor, detail) values (%(job)s, %(event)s, %(actor)s, %(detail)s);

-- name: state
-- A step job is left out of the journal: the writes tell whether one is needed.
select json_build_object(
    'job', j.id, 'state', j.state,
    'delivery_state', (
        select min(d.state) from intakt_ledger.job_deliveries l join intakt_ledger.deliveries d on d.id = l.delivery_id
        where l.job_id = j.id and j.kind = 'parse'
    ),
    'force', coalesce((intakt_ledger.document(j.instructions_id) ->> 'force')::boolean, false), 'error', j.error,
    'options', intakt_ledger.document(j.instructions_id) -> 'options', 'targets', intakt_ledger.document(j.instructions_id) -> 'targets'
)
from intakt_ledger.jobs j where j.id = %(job)s and j.kind <> 'step';

-- name: cancel_held
with job as (
    update intakt_ledger.jobs set state = 'cancelled' where feed_id = %(feed)s and id < %(job)s and state = 'held'
    returning id
), released as (
    update intakt_ledger.job_deliveries set active = false where job_id in (select id from job) returning delivery_id
), marked as (
    update intakt_ledger.deliveries set state = 'withdrawn'
    where id in (select delivery_id from released) and state = 'held'
), noted as (
    insert into intakt_ledger.job_events (job_id, event, detail)
    select id, 'cancelled', 'the later snapshot of job ' || %(job)s || ' was written.' from job
)
select id from job;

-- name: record_reading
update intakt_ledger.deliveries set options_id = intakt_ledger.store_feed_document(feed_id, %(options)s), last_position = %(last_position)s, ends_in_skip = %(ends_in_skip)s
where id = %(delivery)s;

-- name: record_answers
update intakt_ledger.deliveries set answers = %(answers)s
where id in (select delivery_id from intakt_ledger.job_deliveries where job_id = %(job)s);

-- name: mark_duplicates
update intakt_ledger.deliveries set state = 'duplicate', duplicate_of = %(original)s
where id in (select delivery_id from intakt_ledger.job_deliveries where job_id = %(job)s);
