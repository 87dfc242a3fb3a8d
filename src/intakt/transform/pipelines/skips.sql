-- name: take
-- A text lies in a key, which must fit in an index.
select field, reason, text, row_number() over (partition by field, reason, text)::text
from (
    select coalesce({field}::text, '') as field, {reason}::text as reason, left({text}, 500) as text
    from {table} t where {which}
) marked
order by 1, 2, 3;

-- name: delete
delete from {table} where {which} and coalesce({field}::text, '') = '';

-- name: row_as_text
(to_jsonb(t.*) - '{{_skip,_text,_field,_delivery,_position}}'::text[])::text;

-- name: drop_marks
alter table {table} drop column if exists _skip, drop column if exists _text, drop column if exists _field;
