-- name: are_current
select bool_and(name::{type}::text = name) from unnest(%(names)s::text[]) name;
