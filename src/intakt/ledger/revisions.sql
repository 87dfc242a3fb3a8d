-- name: log
select w.number as write, w.committed_at as time, w.kind, d.name as dataset, t.name as tenant,
       c.read, c.new, c.changed, c.unchanged, c.superseded, c.skipped, c.removed, c.skipped_values, c.records,
       array(
           select f.name from intakt_ledger.jobs j
           join intakt_ledger.job_deliveries jd on jd.job_id = j.id
           join intakt_ledger.deliveries f on f.id = jd.delivery_id
           where j.write_id = w.id order by f.id
       ) as files
from intakt_ledger.writes w
join intakt_ledger.changes c on c.write_id = w.id
join intakt_ledger.datasets d on d.id = c.dataset_id
join intakt_ledger.tenants t on t.id = w.tenant_id
where %(dataset)s::int is null or d.id = %(dataset)s
order by w.number desc, d.name
limit %(limit)s;

-- name: is_rekeyed
select is_rekeyed from intakt_ledger.datasets where id = %(id)s;

-- name: state
select * from {at}({write}) where {live};

-- name: side
select * from (
    select *, dense_rank() over (order by {identity}) as _record,
           case when max(_sharers) over (partition by {identity}) > 1 then _hash || int8send(_nth) else '' end as _copy
    from (
        select *, count(*) over (partition by {identity}, _side) as _sharers,
               row_number() over (partition by {identity}, _side, _hash) as _nth
        from (select 0 as _side, * from ({before}) a union all select 1, * from ({after}) b) both_sides
    ) counted
) ranked where _side = {side};

-- name: diff
select case when a._hash is not null then to_jsonb(a.*) end, case when b._hash is not null then to_jsonb(b.*) end
from ({before}) a full join ({after}) b using ({pairing})
where a._hash is distinct from b._hash
order by {pairing};

-- name: history
-- For each revision: its record's rank, its row, its file, and the writes that began and ended it.
with every_revision as not materialized (
    select {columns}, null::bigint as _until_id from {current} union all select {columns}, _until_id from {history}
), found as (
    select *, dense_rank() over (order by {identity}) as _rank from every_revision
    where ({identity}) in (select {identity} from every_revision where {matching})
)
select r._rank, to_jsonb(r.*), d.name, to_jsonb(began.*), case when ended.id is not null then to_jsonb(ended.*) end
from found r
join intakt_ledger.writes began on began.id = r._write_id
left join intakt_ledger.writes ended on ended.id = r._until_id
left join intakt_ledger.deliveries d on d.id = r._delivery
order by r._rank, r._write_id;

-- name: totals
-- With no join: the planner takes a new tenant for one of a single write, and would count anew for each.
(
    select number, records, found from (
        select max(number) as number, max(records) as records, sum(sum(step)) over (order by max(number)) as found from (
            select _write_id as id, 1 as step, null::bigint as number, null::bigint as records from {current} where {mine} and {live}
            union all select _write_id, 1, null, null from {history} where {mine} and {live}
            union all select _until_id, -1, null, null from {history} where {mine} and {live}
            union all select write_id, 0, number, records from intakt_ledger.changes where dataset_id = {dataset} and tenant_id = {tenant}
        ) steps group by id
    ) writes where number is not null
);
