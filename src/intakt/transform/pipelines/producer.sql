-- name: copy_standing
insert into {scratch} ({columns})
select {columns} from {current} where {mine} and {live} and _delivery <> all({withdrawn}::bigint[]);
