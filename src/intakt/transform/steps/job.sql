-- name: snapshot
set transaction isolation level repeatable read, read only;

-- name: commit_lightly
-- If a crash loses it, the step looks at the same changes again.
set local synchronous_commit = off;
