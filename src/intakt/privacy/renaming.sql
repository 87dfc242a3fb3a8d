-- name: has_key
select from {current} where strpos(concat({columns}), {key}) > 0 limit 1;
