-- name: begin
-- One snapshot, so that the types that were measured suit the rows that are written, even beside an erasure.
set transaction isolation level repeatable read, read only;
set local intervalstyle = 'iso_8601';

-- name: has_written
select true from intakt_ledger.changes c join intakt_ledger.tenants t on t.id = c.tenant_id
where c.dataset_id = %(dataset)s and t.name = %(tenant)s limit 1;

-- name: reserve
select pg_try_advisory_xact_lock(hashtextextended('intakt export ' || %(location)s, 0));

-- name: written_at
select committed_at from intakt_ledger.writes where number = %(write)s;

-- name: open_batches
select tenant, array_agg(batch order by opened_write, batch) from intakt_ledger.batches_at(%(write)s)
where dataset = %(dataset)s and not closed and tenant = coalesce(%(tenant)s, tenant) group by tenant order by tenant;
