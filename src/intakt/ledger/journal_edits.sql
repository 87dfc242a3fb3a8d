-- name: unpacked
select id, kind, body from intakt_ledger.journal
where tenant_id = %(tenant)s and coalesce(recorded_at >= %(since)s::timestamptz - interval '1 hour', true) order by id;

-- name: packs
-- The margin is for a clock that was set back.
select last_id from intakt_ledger.journal_packs
where tenant_id = %(tenant)s and coalesce(%(since)s::timestamptz - interval '1 hour' <= any(times), true) order by last_id;

-- name: pack
select entries from intakt_ledger.journal_packs where tenant_id = %(tenant)s and last_id = %(last)s;

-- name: keep_from_packing
select pg_advisory_xact_lock(hashtextextended('intakt packs ' || %(tenant)s, 0));

-- name: put_body
update intakt_ledger.journal set body = %(body)s where id = %(id)s;

-- name: put_pack
update intakt_ledger.journal_packs set entries = %(entries)s where tenant_id = %(tenant)s and last_id = %(last)s;
