-- Each measure is null if some value does not fit the column's usual Parquet type.

-- name: measure
select {measures} from ({rows}) r group by ();

-- name: scale
-- The scale that holds every value. NaN and the infinities compare above any number.
case when coalesce(max(scale({value})), 0) <= {digits}
      and coalesce(max(abs({value})), 0) < 10::numeric ^ ({digits} - coalesce(max(scale({value})), 0))
     then coalesce(max(scale({value})), 0) end;

-- name: moment
case when bool_and({value} >= '0001-01-01' and {value} < '10000-01-01') is not false then 0 end;

-- name: time
case when bool_and({value} < '24:00') is not false then 0 end;
