-- name: sizes
select hash, known.size from unnest(%(hashes)s::text[]) hash, lateral (
    select found.size from intakt_ledger.feeds f, lateral (
        (select size from intakt_ledger.deliveries where feed_id = f.id and sha256 = hash limit 1)
        union all
        select size from intakt_ledger.uploads where feed_id = f.id and sha256 = hash and state = 'checked'
    ) found
    where f.tenant_id = %(tenant)s limit 1
) known;

-- name: lock_uploads
select pg_advisory_xact_lock(hashtextextended('intakt uploads ' || %(feed)s, 0));

-- name: forget_lost
delete from intakt_ledger.uploads where feed_id = %(feed)s and sha256 = any(%(hashes)s::text[]) and state = 'checked';

-- name: open
-- Bytes that are packed in another way start afresh. A complete upload keeps its place in the line.
insert into intakt_ledger.uploads as u (feed_id, sha256, size, packed_size)
values (%(feed)s, %(sha256)s, %(size)s, %(packed_size)s)
on conflict (feed_id, sha256) do update set (id, size, packed_size, touched_at) = (
    select case when u.state = 'open' and not same then excluded.id else u.id end,
           case when u.state = 'open' then excluded.size else u.size end,
           case when u.state = 'open' then excluded.packed_size else u.packed_size end,
           case when u.state = 'open' then now() else u.touched_at end
    from (select (u.size, u.packed_size) = (excluded.size, excluded.packed_size)) as stated (same)
)
returning id;

-- name: extent
select count(*), coalesce(sum(packed_size), 0) from intakt_ledger.uploads where feed_id = %(feed)s and state <> 'checked';

-- name: complete
update intakt_ledger.uploads set state = 'complete', touched_at = now() where id = %(id)s and state = 'open';

-- name: current
select id from intakt_ledger.uploads where feed_id = %(feed)s and sha256 = %(sha256)s;
