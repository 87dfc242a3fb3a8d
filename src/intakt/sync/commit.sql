-- name: by_key
select digest, reply from intakt_ledger.sync_runs where feed_id = %(feed)s and key = %(key)s;

-- name: record
with run as (
    insert into intakt_ledger.sync_runs (run_id, feed_id, key, digest, version, error, reply)
    values (%(run)s, %(feed)s, %(key)s, %(digest)s, %(version)s, %(error)s, %(reply)s)
), delivered as (
    delete from intakt_ledger.uploads where feed_id = %(feed)s and sha256 = any(%(hashes)s::text[]) and state = 'checked'
)
update intakt_ledger.sync_feeds
set last_run_at = now(), last_error = %(error)s, version = coalesce(%(version)s, version),
    last_success_at = case when %(error)s::text is null then now() else last_success_at end,
    due_at = coalesce(%(next)s, due_at)
where feed_id = %(feed)s;
