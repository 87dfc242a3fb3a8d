-- name: clock
select intakt_ledger.clock();

-- name: summary
with own as not materialized (
    select * from intakt_ledger.batch_states where dataset_id = %(dataset)s and tenant_id = %(tenant)s
)
select (select max(span) from own), exists (select from own where closed_id is not null);

-- name: open
select to_json(b) from intakt_ledger.batch_states b
where dataset_id = %(dataset)s and tenant_id = %(tenant)s and closed_id is null order by opened_id, start, batch;

-- name: named
select to_json(b) from intakt_ledger.batch_states b
where dataset_id = %(dataset)s and tenant_id = %(tenant)s and batch = any(%(ids)s);

-- name: count_closed
select count(*) from intakt_ledger.batch_states
where dataset_id = %(dataset)s and tenant_id = %(tenant)s and closed_id is not null;

-- name: count_follow_ups
select count(*) from intakt_ledger.batch_states
where dataset_id = %(dataset)s and tenant_id = %(tenant)s and follows = %(batch)s;

-- name: lanes
select to_json(l) from intakt_ledger.batch_lanes l
where dataset_id = %(dataset)s and tenant_id = %(tenant)s order by feed, partition;

-- name: put_batches
insert into intakt_ledger.batch_states
select %(dataset)s, %(tenant)s, batch, start, follows, opened_id, closed_id,
       opened_at, last_record_at, passed_at, closed_at, closed_by, span, after, passed_by
from json_populate_recordset(null::intakt_ledger.batch_states, %(rows)s::json)
on conflict (dataset_id, tenant_id, batch) do update
set (closed_id, last_record_at, passed_at, closed_at, closed_by, span, after, passed_by) = (
    excluded.closed_id, excluded.last_record_at, excluded.passed_at, excluded.closed_at, excluded.closed_by,
    excluded.span, excluded.after, excluded.passed_by
);

-- name: put_lanes
insert into intakt_ledger.batch_lanes
select %(dataset)s, %(tenant)s, feed, partition, batch, time, heard_at
from json_populate_recordset(null::intakt_ledger.batch_lanes, %(rows)s::json)
on conflict (dataset_id, tenant_id, feed, partition) do update
set (batch, time, heard_at) = (excluded.batch, excluded.time, excluded.heard_at);

-- name: put_forgotten
delete from intakt_ledger.batch_lanes
where dataset_id = %(dataset)s and tenant_id = %(tenant)s and (feed, partition) in (
    select feed, partition from json_populate_recordset(null::intakt_ledger.batch_lanes, %(rows)s::json)
);

-- name: with_open
-- A tenant that is being erased takes no writes.
select d.name, t.id, t.name
from (select distinct dataset_id, tenant_id from intakt_ledger.batch_states where closed_id is null) b
join intakt_ledger.datasets d on d.id = b.dataset_id join intakt_ledger.tenants t on t.id = b.tenant_id
where not exists (select from intakt_ledger.erasures e where e.tenant = t.name and e.finished_at is null)
  and not (select rebuilding from intakt_ledger.instance)
order by d.name, t.name;

-- name: with_any
select d.name, t.id, t.name from intakt_ledger.datasets d, intakt_ledger.tenants t
where exists (select from intakt_ledger.batch_states where dataset_id = d.id and tenant_id = t.id)
order by d.name, t.name;
