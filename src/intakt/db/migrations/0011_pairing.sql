-- The latest marks that this database has issued for its archive. One is stored once the archive is known to have it.
create table intakt_ledger.archive_marks (
    serial bigint primary key,
    token uuid not null default gen_random_uuid(),
    stored boolean not null default false
);

-- The writes that a rebuild made otherwise than the journal says.
alter table intakt_ledger.instance add differing_writes bigint[] not null default '{}';

-- Until then a restored database could overwrite journal files, so an older raw file may have lost its only mention.
alter table intakt_ledger.instance add unpaired_until timestamptz;
update intakt_ledger.instance set unpaired_until = now() where exists (select from intakt_ledger.journal);

create index on intakt_ledger.journal (id) where kind = 'rebuild';

-- The first eight bytes of a record's hash. A write's digest is a sum of these.
create function intakt_ledger.summand(hash bytea) returns bigint language sql immutable parallel safe
return ('x' || encode(substr(hash, 1, 8), 'hex'))::bit(64)::bigint;
