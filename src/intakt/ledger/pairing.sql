-- name: state
select rebuilding, not intakt_ledger.awaits_rebuild(),
       (select coalesce(max(serial), 0) from intakt_ledger.archive_marks where stored)
from intakt_ledger.instance;

-- name: knows_marks
select %(tokens)s::text[] <@ array(select token::text from intakt_ledger.archive_marks);

-- name: issue_mark
insert into intakt_ledger.archive_marks (serial)
select greatest(max(serial), %(above)s) + 1 from intakt_ledger.archive_marks
on conflict do nothing
returning serial, (select id::text from intakt_ledger.instance), token::text;

-- name: note_stored
with forgotten as (delete from intakt_ledger.archive_marks where serial < %(serial)s - 50)
update intakt_ledger.archive_marks set stored = true where serial = %(serial)s;
