-- name: no_compiling
-- The planner overrates a recursive query of the catalogs, and compiling it would take far longer than running it.
set local jit = off;

-- name: drop
drop table {tables};

-- name: discard
drop schema {schemas} cascade;
