-- name: analyze
analyze {table};
