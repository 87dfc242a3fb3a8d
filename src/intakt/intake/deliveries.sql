-- Only pending and written deliveries stand: failed, held and withdrawn ones make nothing a duplicate.

-- name: lock_feed
-- Keeps a feed's delivery ids in the order of their commits.
select pg_advisory_xact_lock(hashtextextended('intakt deliveries ' || %(feed)s, 0));

-- name: lock_selection
-- Of two feeds that hand in the same file at once, the second then sees the first.
select pg_advisory_xact_lock(hashtextextended('intakt files ' || %(tenant)s || ' ' || %(selection)s, 0));

-- name: open_feeds
select array(select id from intakt_ledger.feeds where tenant_id = %(tenant)s and not starts_with(name, %(own)s));

-- name: same_place
select id, name from intakt_ledger.deliveries
where md5(feed_id::text || ' ' || place)::uuid = md5(%(feed)s::text || ' ' || %(place)s)::uuid
  and place is not null and place_is_free is null;

-- name: snapshots
-- The deliveries of the latest job, which may be none, and then of each job that had these bytes.
with standing as not materialized (
    select * from intakt_ledger.deliveries where selection = %(selection)s and state in ('pending', 'written')
), wanted as (
    select 1 as rank, max((select max(id) from standing where feed_id = feed)) as id from unnest(%(feeds)s::integer[]) feed
    union all
    (select 2, id from standing where feed_id = any(%(feeds)s) and sha256 = %(sha256)s order by id desc limit 10)
)
select parts.* from wanted w, lateral (
    select array_agg(d.id order by d.id), array_agg(d.name order by d.id), array_agg(d.sha256 order by d.id)
    from intakt_ledger.job_deliveries l join standing d on d.id = l.delivery_id
    where l.job_id = (select min(job_id) from intakt_ledger.job_deliveries where delivery_id = w.id)
) parts
order by w.rank, w.id desc;

-- name: replaceable
select coalesce(series, id) from intakt_ledger.deliveries
where id = %(replaces)s and feed_id = %(feed)s and state in ('pending', 'written');

-- name: stopped_namesakes
-- A job that failed more than once has met an outage, and no fault of its file. It keeps its turn and its own write.
select j.id, min(d.sha256), min(d.size) from intakt_ledger.jobs j
join intakt_ledger.job_deliveries l on l.job_id = j.id join intakt_ledger.deliveries d on d.id = l.delivery_id
where j.feed_id = %(feed)s and (j.state = 'held' or (j.state = 'dead' and j.failures <= 1)) and j.kind = 'parse'
group by j.id having count(*) = 1 and min(d.name) = %(name)s;

-- name: cancel_for_longer
with job as (
    update intakt_ledger.jobs set state = 'cancelled', error = null where id = %(job)s
), released as (
    update intakt_ledger.job_deliveries set active = false where job_id = %(job)s returning delivery_id
), marked as (
    update intakt_ledger.deliveries set state = 'withdrawn' where id in (select delivery_id from released)
)
insert into intakt_ledger.job_events (job_id, event, detail) values (%(job)s, 'cancelled', 'the rest of its file has come.');

-- name: add_delivery
insert into intakt_ledger.deliveries as d (
    run_id, feed_id, name, sha256, size, selection, place, state, duplicate_of, replaces, series, grew_by_lines,
    modified_at, charset
) values (
    %(run)s, %(feed)s, %(name)s, %(sha256)s, %(size)s, %(selection)s, %(place)s,
    case when %(duplicate_of)s::bigint is null then 'pending' else 'duplicate' end,
    %(duplicate_of)s, %(replaces)s, %(series)s, %(grew_by_lines)s, to_timestamp(%(modified)s), %(charset)s
)
returning id, json_strip_nulls(to_json(d));

-- name: run
select id, kind, started_at from intakt_ledger.runs where id = %(run)s;

-- name: add_job
with job as (
    insert into intakt_ledger.jobs (feed_id, kind, instructions_id, attended)
    values (%(feed)s, %(kind)s, intakt_ledger.store_feed_document(%(feed)s, %(instructions)s), %(attended)s)
    returning id
)
insert into intakt_ledger.job_deliveries (job_id, delivery_id)
select job.id, delivery from job, unnest(%(deliveries)s::bigint[]) delivery
returning job_id;

-- name: stand_in
-- Its own longer selves, which wait behind it, join the series too. One that grew goes on replacing its shorter self.
update intakt_ledger.deliveries
set series = (select coalesce(series, id) from intakt_ledger.deliveries where id = %(earlier)s),
    replaces = coalesce(replaces, %(earlier)s),
    grew_by_lines = case when id <> %(delivery)s then grew_by_lines end
where id >= %(delivery)s and (
    id = %(delivery)s or series = (select coalesce(series, id) from intakt_ledger.deliveries where id = %(delivery)s)
);

-- name: reselect
update intakt_ledger.deliveries set selection = %(selection)s
where (id = any(%(deliveries)s) or duplicate_of = any(%(deliveries)s)) and selection <> %(selection)s;

-- name: count_skips_once
with members as (
    select d.id, d.id < max(d.id) filter (where d.state = 'written')
        over (partition by coalesce(d.series, d.id)) as replaced
    from (select distinct series from intakt_ledger.deliveries where id = any(%(deliveries)s)) s
    join intakt_ledger.deliveries d on d.id = s.series or d.series = s.series
)
update intakt_ledger.skip_counts s set replaced = coalesce(m.replaced, false) from members m
where s.delivery_id = m.id and s.replaced <> coalesce(m.replaced, false);

-- name: amend
with retired as (
    update intakt_ledger.skip_counts set standing = false
    where delivery_id = any(%(reread)s::bigint[] || %(withdrawn)s::bigint[]) and dataset = any(%(datasets)s::text[]) and standing
)
update intakt_ledger.deliveries set state = 'withdrawn' where id = any(%(withdrawn)s::bigint[]);
