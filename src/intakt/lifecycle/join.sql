-- name: copy_again
update intakt_ledger.journal set copied = false where id = any(%(ids)s::bigint[]);

-- name: start_anew
with renamed as (
    update intakt_ledger.instance set id = default
), uncopied as (
    update intakt_ledger.journal set copied = false
)
select setval(sequence, greatest(nextval(sequence), %(highest)s))
from pg_get_serial_sequence('intakt_ledger.journal', 'id') sequence;

-- name: link_to_parent
insert into intakt_ledger.journal (tenant_id, kind, body) select id, 'rebuild', %(link)s from intakt_ledger.tenants;
