-- name: tenants
select id, name from intakt_ledger.tenants order by id;

-- name: books
select t.name, format('delivery %s (%s) is %s, which none of its jobs accounts for', d.id, d.name, d.state)
from intakt_ledger.deliveries d
join intakt_ledger.feeds f on f.id = d.feed_id join intakt_ledger.tenants t on t.id = f.tenant_id
where d.state in ('pending', 'held', 'written') and not exists (
    select from intakt_ledger.job_deliveries l join intakt_ledger.jobs j on j.id = l.job_id and j.kind = 'parse'
    where l.delivery_id = d.id and case d.state when 'written' then j.state = 'done' else l.active end
)
union all
select t.name, format('write %s is not in the journal', w.number)
from intakt_ledger.writes w join intakt_ledger.tenants t on t.id = w.tenant_id
where not exists (
    select from (
        select (body #>> '{{write,id}}')::bigint from intakt_ledger.journal where kind = 'write'
        union all select unnest(intakt_ledger.members(write_ids)) from intakt_ledger.journal_packs
    ) journalled (id) where journalled.id = w.id
)
union all
select null, format('write %s is beyond the counter', number) from intakt_ledger.writes
where number > (select number from intakt_ledger.write_counter)
union all
select t.name, format('a redaction is unfinished. Run `intakt %s` again', case r.entry ->> 'cause'
    when 'forget' then 'forget' when 'mask' then 'schema --apply-masks' else 'schema --drop --with-files' end)
from intakt_ledger.redactions r join intakt_ledger.tenants t on t.id = r.tenant_id where r.entry is not null;

-- name: raw_files
select d.sha256, min(d.name) from intakt_ledger.deliveries d join intakt_ledger.feeds f on f.id = d.feed_id
where f.tenant_id = %(tenant)s group by d.sha256 order by min(d.id);

-- name: skip_lists
select distinct s.detail from intakt_ledger.skip_counts s
join intakt_ledger.deliveries d on d.id = s.delivery_id join intakt_ledger.feeds f on f.id = d.feed_id
where f.tenant_id = %(tenant)s;

-- name: differing
select differing_writes from intakt_ledger.instance;

-- name: strangers
select distinct _tenant from {current} c where not exists (select from intakt_ledger.tenants where name = c._tenant);

-- name: snapshot
-- The lock comes before the snapshot, so that the table's shape and its definition are of one moment.
set transaction isolation level repeatable read;
lock table {current} in access share mode;

-- name: key
(select to_jsonb(_key) from (select {identity}) _key);

-- name: reference
with own_writes as (
    select write_id from intakt_ledger.changes where dataset_id = {dataset} and tenant_id = {tenant}
), own_deliveries as (
    select d.id, d.state from intakt_ledger.deliveries d join intakt_ledger.feeds f on f.id = d.feed_id
    where f.tenant_id = {tenant}
)
select {key}, _fault from (
    select r.*, case
        when began.write_id is null then 'a revision names a write that did not change this dataset'
        when r._until_id is not null and (ended.write_id is null or r._until_id <= r._write_id)
            then 'a revision ends at a write that cannot have ended it'
        when r._delivery is not null and d.id is null then 'a revision names a delivery that the tenant never made'
        when r._until_id is null and {live} and d.state <> 'written'
            then format('its origin, delivery %s, is %s', d.id, d.state)
    end as _fault
    from (
        select {columns}, null::bigint as _until_id from {current} where {mine}
        union all select {columns}, _until_id from {history} where {mine}
    ) r
    left join own_writes began on began.write_id = r._write_id
    left join own_writes ended on ended.write_id = r._until_id
    left join own_deliveries d on d.id = r._delivery
) r where _fault is not null;

-- name: counts
-- The revisions that each write began and ended must add up to the number of records that it reported.
select null::jsonb, format('after write %s it should have %s records, and has %s', number, records, found)
from (select *, coalesce(lag(records - found) over (order by number), 0) as gap_before from {totals} t) t
where records - found not in (0, gap_before) order by number;

-- name: revision
select {key}, format('its revision of write %s was altered', (select number from intakt_ledger.writes where id = r._write_id))
from {history} r where {mine} and not {is_sealed};

-- name: record
-- Values are compared as text, so that no difference is too fine to see.
with stored as (
    select {identity}, row({values})::text as _values, _delivery as _from, _position as _at, _r as _row
    from {current} _r where {mine} and {live}
), replayed as (
    select {identity}, row({values})::text as _values, _delivery as _from, _position as _at, _r as _row
    from {replayed} _r where {live}
), differing as (
    select {identity}, case
        when p._values is null then 'it is stored, and no delivery states it'
        when s._values is null then format('it is missing; delivery %s states it at position %s', p._from, p._at)
        when s._values <> p._values then coalesce((
            select string_agg(format('%s is %s, and the replay gives %s', key, value, other), '; ')
            from jsonb_each(to_jsonb(s._row)) join jsonb_each(to_jsonb(p._row)) o (key, other) using (key)
            where key !~ '^_' and value::text <> other::text
        ), 'its hash differs from the replay''s')
        else format('its origin is delivery %s at position %s, and the replay gives delivery %s at position %s',
                    s._from, s._at, p._from, p._at)
    end as _fault
    from stored s full join replayed p using ({identity})
    where (s._values, s._from, s._at) is distinct from (p._values, p._from, p._at)
)
select {key}, _fault from differing r order by {identity};

-- name: computed
-- By value and not as text: a result that came out as 3.00 where 3.0 stood made no revision.
with stored as (select {identity}, row({values}) as _values, _r as _row from {current} _r where {mine} and {live}),
     replayed as (select {identity}, row({values}) as _values, _r as _row from {replayed} _r)
select {key}, _fault from (
    select {identity}, case
        when p._row is not distinct from null then 'it is stored, and its step does not give it'
        when s._row is not distinct from null then 'it is missing, and its step gives it'
        else coalesce((
            select string_agg(format('%s is %s, and its step gives %s', key, value, other), '; ')
            from jsonb_each(to_jsonb(s._row)) join jsonb_each(to_jsonb(p._row)) o (key, other) using (key)
            where key !~ '^_' and value <> other
        ), 'its hash differs from its step''s')
    end as _fault
    from stored s full join replayed p using ({identity}) where s._values is distinct from p._values
) r order by {identity};
