-- name: dump
copy ({rows}) to stdout;

-- name: load
copy {relation} ({columns}) from stdin (freeze);
