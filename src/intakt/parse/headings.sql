-- name: filled
select count(*), {counts} from (select * from {current} where {mine} order by {last_first} limit 500) sample;

-- name: any_value
select from {current} where {mine} and {column} is not null limit 1;
