-- name: is_blank
not exists (select from {table} where {column} is not null);

-- name: blanks
select array[{tests}]::boolean[];

-- name: numbered
-- Of rows with one key the last wins, so the order must not be left to chance.
select {values}, case when {is_own} then {delivery} else {manifest} end as _delivery,
       case when {is_own} then {position} end as _position,
       row_number() over (order by {delivery}, {position}, (t.*)::text collate "C") as _number
from {table} t;

-- name: part
select * from {table} where _number > {after} and _number <= {through} order by _number;

-- name: drop
drop table {table};
