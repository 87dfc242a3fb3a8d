-- name: discard_unless_kept
-- Noted before the secret is made, so that a crash leaves none behind for good.
insert into intakt_ledger.discarded_secrets (name, delete_at) values (%(name)s, now() + interval '1 hour');

-- name: make_due
update intakt_ledger.sync_feeds set due_at = now(), retry_at = null where feed_id = %(feed)s;

-- name: drop
delete from intakt_ledger.credentials where feed_id = %(feed)s;

-- name: keep
with kept as (delete from intakt_ledger.discarded_secrets where name = %(name)s)
insert into intakt_ledger.credentials (feed_id, organisation_id, sealed, secret_name)
values (%(feed)s, (select organisation_id from intakt_ledger.owners where tenant_id = %(tenant)s), %(sealed)s, %(name)s);

-- name: read
select sealed, secret_name from intakt_ledger.usable_credentials where feed_id = %(feed)s;

-- name: drop_unusable
delete from intakt_ledger.credentials where feed_id not in (select feed_id from intakt_ledger.usable_credentials);

-- name: discarded
select name from intakt_ledger.discarded_secrets where delete_at <= now();

-- name: forget
delete from intakt_ledger.discarded_secrets where name = %(name)s;
