-- name: lock
-- The setting tells this session from all others, which may not write until it is done.
select pg_advisory_lock(hashtextextended('intakt rebuild', 0)), set_config('intakt.rebuilding', 'on', false);

-- name: start
-- Steps' jobs are not in the journal, so one may have taken the id of a job that is.
with unlinked as (
    delete from intakt_ledger.journal where kind = 'rebuild' and not copied
), dropped as (
    delete from intakt_ledger.jobs where kind = 'step' and id = any(%(jobs)s::bigint[])
)
update intakt_ledger.instance set rebuilding = true;

-- name: finish
update intakt_ledger.instance set rebuilding = false;

-- name: take_new_id
update intakt_ledger.instance set id = default;

-- name: repeated_write
select body from intakt_ledger.journal where id > %(last)s and kind = 'write';

-- name: note_differing
update intakt_ledger.instance set differing_writes = differing_writes || %(number)s::bigint;

-- name: differing
select differing_writes from intakt_ledger.instance;

-- name: latest_write
select number from intakt_ledger.write_counter;

-- name: reserve_ids
select setval(sequence, id) from (values
    (pg_get_serial_sequence('intakt_ledger.journal', 'id')::regclass, %(journal)s::bigint),
    (pg_get_serial_sequence('intakt_ledger.runs', 'id')::regclass, %(runs)s),
    (pg_get_serial_sequence('intakt_ledger.deliveries', 'id')::regclass, %(deliveries)s),
    (pg_get_serial_sequence('intakt_ledger.jobs', 'id')::regclass, %(jobs)s),
    ('intakt_ledger.write_ids'::regclass, %(writes)s)
) wanted (sequence, id)
where id > coalesce(pg_sequence_last_value(sequence), 0);

-- name: knows
select (%(job)s::bigint is null or exists (select from intakt_ledger.jobs where id = %(job)s))
   and %(deliveries)s::bigint[] <@ array(select id from intakt_ledger.deliveries where id = any(%(deliveries)s::bigint[]));

-- name: put_entry
with repeated as (delete from intakt_ledger.journal where id > %(last)s)
insert into intakt_ledger.journal (id, tenant_id, kind, recorded_at, body, datasets, copied)
select %(id)s, id, %(kind)s, %(recorded_at)s, %(body)s, %(datasets)s, true
from intakt_ledger.tenants where name = %(tenant)s;

-- name: tenants
select id, name from intakt_ledger.tenants;

-- name: pass_erased
update intakt_ledger.write_counter set number = greatest(number, %(number)s);

-- name: accounted_files
-- A load that was still running when the database was lost will never finish.
select distinct t.name, d.sha256 from intakt_ledger.deliveries d
join intakt_ledger.feeds f on f.id = d.feed_id join intakt_ledger.tenants t on t.id = f.tenant_id
left join intakt_ledger.deliveries o on o.id = d.duplicate_of
where d.sha256 = any(%(hashes)s::text[]) and (d.state not in ('pending', 'duplicate') or o.sha256 <> d.sha256 or exists (
    select from intakt_ledger.job_deliveries l join intakt_ledger.jobs j on j.id = l.job_id
    where l.delivery_id = d.id and not j.attended
));

-- name: put_erasure
insert into intakt_ledger.erasures (id, tenant, requested_at, requested_by, writes, finished_at, ancestors)
values (%(id)s, %(tenant)s, %(requested_at)s, %(requested_by)s, %(writes)s, %(finished_at)s, %(ancestors)s)
on conflict (id) do update set writes = excluded.writes, finished_at = excluded.finished_at;

-- name: stamps
-- Without a drill's link to its parent, which is made anew at the end.
select id, recorded_at from intakt_ledger.journal_stamps(%(low)s, %(high)s) where copied or not is_link;

-- name: count_entries
-- The same, and without those that an erasure covers.
select count(*) from intakt_ledger.journal_stamps(0, 9223372036854775807) e join intakt_ledger.tenants t on t.id = e.tenant_id
where (copied or not is_link) and not exists (
    select from unnest(%(tenants)s::text[], %(times)s::timestamptz[]) erased (tenant, until)
    where erased.tenant = t.name and coalesce(e.recorded_at <= erased.until, true)
);

-- name: last_entry
select greatest((select max(id) from intakt_ledger.journal), (select max(last_id) from intakt_ledger.journal_packs), 0);

-- name: step_jobs
select array(select id from intakt_ledger.jobs where kind = 'step');
