-- name: marked_as_text
case when {value} collate "C" ~* {pattern} then '''' || {value} else {value} end;

-- name: as_csv
copy ({query}) to stdout (format csv);

-- name: json_object
(select row_to_json(line.*) from (select {columns}) line);

-- name: as_lines
-- JSON escapes these two control characters, so COPY never has a reason to quote a line.
copy ({query}) to stdout (format csv, quote e'\x01', delimiter e'\x02');
