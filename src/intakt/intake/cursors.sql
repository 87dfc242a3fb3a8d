-- name: all
select name, value from intakt_ledger.cursors where feed_id = %(feed)s;

-- name: named
select name, value from intakt_ledger.cursors
where feed_id = %(feed)s and name_hash = any(array(select md5(unnest(%(names)s::text[]))::uuid));

-- name: put
with given as (
    select * from json_each_text(%(cursors)s)
), forgotten as (
    delete from intakt_ledger.cursors
    where feed_id = %(feed)s and name_hash = any(array(select md5(key)::uuid from given where value is null))
)
insert into intakt_ledger.cursors (feed_id, name, name_hash, value)
select %(feed)s, key, md5(key)::uuid, value from given where value is not null
on conflict (feed_id, name_hash) do update set value = excluded.value;
