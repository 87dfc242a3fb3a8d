-- name: value
{value}::text;

-- name: hex
encode({value}, 'hex');

-- name: month
case when isfinite({value}) then to_char({value}, 'YYYY-MM') else {value}::text end;

-- name: partition
json_build_array({values})::text collate "C";

-- name: partitions
select distinct {partition} from ({rows}) r limit {most};

-- name: as_quoted_csv
-- Only NULL is left without quotes.
copy ({query}) to stdout (format csv, force_quote *);
