-- name: now
select clock_timestamp();

-- name: served
select t.name, s.pipeline, s.served_through
from intakt_ledger.pipeline_schedules s join intakt_ledger.tenants t on t.id = s.tenant_id;

-- name: enrol
insert into intakt_ledger.pipeline_schedules (tenant_id, pipeline, served_through)
values (%(tenant)s, %(pipeline)s, %(now)s) on conflict do nothing;

-- name: take_turn
-- Of the instances that saw the same moment here, one moves it. It always moves, whatever their clocks say.
update intakt_ledger.pipeline_schedules s
set served_through = greatest(%(now)s, served_through + interval '1 microsecond')
from intakt_ledger.tenants t
where t.id = s.tenant_id and t.name = %(tenant)s and s.pipeline = %(pipeline)s and s.served_through = %(seen)s;
