-- name: related
-- Deliveries with these bytes, this name or one like it, and the originals of those that are duplicates.
-- Failed and held ones count for nothing.
with usable as not materialized (
    select * from intakt_ledger.deliveries
    where place is null and selection = %(selection)s and state not in ('failed', 'held')
), found as (
    select d.id, d.duplicate_of from unnest(%(feeds)s::integer[]) feed, lateral (
        (select distinct on (name, state) * from usable where feed_id = feed and sha256 = %(sha256)s
         order by name, state, id desc)
        union all
        (select * from usable where feed_id = feed and hashtext(name) = hashtext(%(name)s) and name = %(name)s order by id desc limit 3)
        union all
        (select * from usable where feed_id = feed and hashtext(name) = hashtext(%(name)s) and name = %(name)s and state in ('written', 'pending')
         order by id desc limit 1)
        union all
        (select * from usable where feed_id = feed and hashtext(name) = hashtext(%(former_name)s) and name = %(former_name)s order by id desc limit 3)
        union all
        (select * from usable
         where feed_id = feed and hashtext(intakt_ledger.base_name(name)) = hashtext(intakt_ledger.base_name(%(name)s))
         order by id desc limit 40)
        union all
        (select * from usable
         where feed_id = feed and intakt_ledger.name_family(name) = intakt_ledger.name_family(%(name)s)
         order by id desc limit 20)
    ) d
)
select d.id, d.feed_id, d.name, d.sha256, d.size, d.state, coalesce(d.duplicate_of, d.id), coalesce(d.series, d.id),
       exists (
           select from intakt_ledger.deliveries r
           where r.series = coalesce(d.series, d.id) and r.id > d.id and r.state in ('pending', 'written')
       ),
       not exists (
           select from intakt_ledger.deliveries r
           where r.feed_id = d.feed_id and r.place is null and hashtext(r.name) = hashtext(d.name) and r.name = d.name
             and r.id > d.id and r.state in ('pending', 'written')
       )
from intakt_ledger.deliveries d
where d.id = any(array(select id from found union select duplicate_of from found))
order by d.id desc;

-- name: job_of
-- The targets of its latest parse or re-parse, how many deliveries its job had, and the last ones that came after it.
select (
    select intakt_ledger.document(j.instructions_id) -> 'targets' from intakt_ledger.job_deliveries l join intakt_ledger.jobs j on j.id = l.job_id
    where l.delivery_id = %(delivery)s and (j.kind = 'parse' or (j.kind = 'reparse' and j.state = 'done'))
    order by j.id desc limit 1
), (
    select count(*) from intakt_ledger.job_deliveries
    where job_id = (select min(job_id) from intakt_ledger.job_deliveries where delivery_id = %(delivery)s)
), (
    select coalesce(json_agg(json_build_array(feed_id, name) order by id desc), '[]')
    from unnest(%(feeds)s::integer[]) feed, lateral (
        select * from intakt_ledger.deliveries
        where feed_id = feed and id > %(delivery)s and state in ('pending', 'written')
          and split_part(selection, ' ', 2) = split_part(%(selection)s, ' ', 2)
        order by id desc limit 50
    ) later
);

-- name: passed_over
-- What was loaded after the original, and has been met by the feed since it last saw other bytes under the name.
select d.name from intakt_ledger.deliveries d
where d.feed_id = %(feed)s and d.duplicate_of > %(original)s
  and d.id > (select max(id) from intakt_ledger.deliveries where feed_id = %(feed)s and name = %(name)s)
limit 1;
