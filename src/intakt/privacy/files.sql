-- name: lists
select distinct detail from intakt_ledger.skip_counts where delivery_id = any(%(deliveries)s::bigint[]);

-- name: recount
-- A column that was renamed has its old name in the list, so its count stays.
with listed as (
    select c ->> 0 as dataset, c ->> 1 as scope, c ->> 2 as reason, c ->> 3 as column_name, (c ->> 4)::bigint as count
    from json_array_elements(%(counts)s) c
), stored as (
    select ctid as place, * from intakt_ledger.skip_counts where detail = %(key)s
), emptied as (
    delete from intakt_ledger.skip_counts where detail = %(key)s and ctid in (
        select place from stored s where not exists (
            select from listed l where (l.dataset, l.scope, l.reason) = (s.dataset, s.scope, s.reason)
              and (l.column_name is not distinct from s.column_name or l.column_name not in (select column_name from stored))
        )
    )
)
update intakt_ledger.skip_counts s set count = l.count from listed l
where s.detail = %(key)s and (l.dataset, l.scope, l.reason) = (s.dataset, s.scope, s.reason)
  and l.column_name is not distinct from s.column_name;
