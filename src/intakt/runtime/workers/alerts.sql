-- name: instance
select id from intakt_ledger.instance;

-- name: stopped_jobs
-- A job that stops again after a retry has made another attempt, and so is news again.
select stop.key, j.feed_id, j.id
from intakt_ledger.jobs j, lateral (select concat_ws(':', j.state, j.id, j.attempt) as key) stop
where j.state in ('held', 'dead') and not exists (
    select from intakt_ledger.alerts a where a.key = stop.key and (a.sent or a.reserved_until > clock_timestamp())
)
order by j.id;

-- name: silent_feeds
-- The limit for * covers the feeds that workers serve, and not those that a person loads now and then.
select last.key, f.id, t.name, f.name, last.received_at
from intakt_ledger.feeds f join intakt_ledger.tenants t on t.id = f.tenant_id, lateral (
    select 'silent:' || id as key, received_at from intakt_ledger.deliveries
    where feed_id = f.id order by id desc limit 1
) last
where extract(epoch from clock_timestamp() - last.received_at) > coalesce(
    %(limits)s::json ->> f.name,
    (select %(limits)s::json ->> '*' from intakt_ledger.jobs where feed_id = f.id and not attended limit 1)
)::numeric and not exists (
    select from intakt_ledger.alerts a where a.key = last.key and (a.sent or a.reserved_until > clock_timestamp())
)
order by f.id;

-- name: reserve
-- A reservation and not a lock, so that a worker which dies or hangs while it sends holds nothing for long.
insert into intakt_ledger.alerts as a (key, feed_id, reserved_until)
select %(key)s, id, clock_timestamp() + %(time)s from intakt_ledger.feeds where id = %(feed)s for key share
on conflict (key) do update set reserved_until = excluded.reserved_until
where not a.sent and a.reserved_until <= clock_timestamp()
returning true;

-- name: settle
update intakt_ledger.alerts set sent = sent or %(sent)s, reserved_until = clock_timestamp() + %(time)s
where key = %(key)s;
