-- Digests travel as one run of 16 bytes each, which is far cheaper to send than an array.

-- name: known
select known.digest
from generate_series(1, length(%(digests)b), 16) at, lateral (
    select digest from intakt_ledger.message_ids where feed_id = %(feed)s and digest = substr(%(digests)b, at, 16) limit 1
) known;

-- name: add
insert into intakt_ledger.message_ids (feed_id, digest)
select %(feed)s, substr(%(digests)b, at, 16) from generate_series(1, length(%(digests)b), 16) at
on conflict do nothing;

-- name: forget_old
delete from intakt_ledger.message_ids where ctid = any(array(
    select ctid from intakt_ledger.message_ids where taken_at < now() - interval '7 days'
    order by taken_at limit 50000 for update skip locked
));
