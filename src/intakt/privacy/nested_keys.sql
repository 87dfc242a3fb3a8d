-- name: has_path
select from {current} where jsonb_path_exists({column}::jsonb, {wanted}) limit 1;

-- name: has_text
select from {current} where strpos({column}::text, {wanted}) > 0 limit 1;
