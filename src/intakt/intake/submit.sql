-- name: namesakes
-- The feed's latest files that one of this name may have grown from.
with files as not materialized (select * from intakt_ledger.deliveries where feed_id = %(feed)s and place is null)
(select sha256, size from files where hashtext(name) = hashtext(%(name)s) and name = %(name)s order by id desc limit 2)
union
(select sha256, size from files where hashtext(name) = hashtext(%(former_name)s) and name = %(former_name)s order by id desc limit 1)
union
(select sha256, size from files
 where hashtext(intakt_ledger.base_name(name)) = hashtext(intakt_ledger.base_name(%(name)s)) order by id desc limit 3)
union
(select sha256, size from files where intakt_ledger.name_family(name) = intakt_ledger.name_family(%(name)s) order by id desc limit 3);

-- name: is_delivered
select exists (
    select from intakt_ledger.deliveries d join intakt_ledger.feeds f on f.id = d.feed_id
    where d.sha256 = %(sha256)s and f.tenant_id = %(tenant)s
);
