-- name: find
select u.id, t.id, t.name, u.sha256, u.size, u.packed_size, u.state, u.fault, u.secret, u.feed_id
from intakt_ledger.uploads u join intakt_ledger.feeds f on f.id = u.feed_id
join intakt_ledger.tenants t on t.id = f.tenant_id
where u.id = %(id)s;

-- name: waiting
select id from intakt_ledger.uploads where state = 'complete' and touched_at <= now() - %(at_least)s
order by touched_at;

-- name: try_lock
select pg_try_advisory_lock(hashtextextended('intakt upload ' || %(id)s, 0));

-- name: unlock
select pg_advisory_unlock(hashtextextended('intakt upload ' || %(id)s, 0));

-- name: accept
update intakt_ledger.uploads set state = 'checked', fault = null, touched_at = now() where id = %(id)s;

-- name: reject
-- Under a new id, so that no URL of the failed attempt reaches the next.
update intakt_ledger.uploads set id = default, state = 'open', fault = %(fault)s, touched_at = now() where id = %(id)s;

-- name: forget_stale
delete from intakt_ledger.uploads where touched_at < now() - %(kept_for)s;

-- name: every
select id from intakt_ledger.uploads;

-- name: checked
select u.id from intakt_ledger.uploads u join intakt_ledger.feeds f on f.id = u.feed_id
where f.tenant_id = %(tenant)s and u.sha256 = any(%(hashes)s::text[]) and u.state = 'checked';

-- name: discard
delete from intakt_ledger.uploads where id = %(id)s;
