-- name: create_scratch
create temp table if not exists {removed} (like intakt_ledger.removed_versions including indexes);

-- name: any
select from {removed} where dataset_id = {dataset} and tenant_id = {tenant} limit 1;

-- name: outdated
s.{version} < (
    select r.version::{type} from {removed} r
    where r.dataset_id = {dataset} and r.tenant_id = {tenant} and r.key = jsonb_build_array({s_key})
      and r.column_number = {column_number}
);

-- name: keep
insert into {removed} (dataset_id, tenant_id, key, column_number, version)
select {dataset}, {tenant}, jsonb_build_array({s_key}), {column_number}, s.{version}::text from {rows} s
where s.{version} is not null
on conflict (dataset_id, tenant_id, key) do update set column_number = excluded.column_number, version = excluded.version;

-- name: take_over
delete from {removed} where dataset_id = {dataset} and tenant_id = {tenant} and {among};
insert into {removed} select * from {replayed};

-- name: among
key = any(array(select jsonb_build_array({key}) from {touched}));
