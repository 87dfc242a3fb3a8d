-- name: repeated
select {columns}, count(*) as times from {table} group by {columns} having count(*) > 1 order by {columns};

-- name: lacking
select * from {table} where {column} is null;

-- name: breaking
select * from {table} where not {condition};

-- name: examples
select count(*) over () as count, left(to_jsonb(_found.*)::text, 300) as example from {query} _found limit 1;
