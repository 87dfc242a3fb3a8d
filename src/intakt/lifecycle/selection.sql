-- name: rows_at
select * from {at}({write}) where {wanted};

-- name: changes
-- A new or changed record comes with its later values, and a removed one with its last.
select case when a._hash is null then 'new' else 'changed' end as _change, {b_columns}
from ({after}) b left join ({before}) a on {same}
where a._hash is distinct from b._hash
union all
select 'removed', {a_columns} from ({before}) a where not exists (select from ({after}) b where {same});

-- name: ordered
select {columns} from ({rows}) r order by {order};
