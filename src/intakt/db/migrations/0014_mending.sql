-- JSON that many rows have in common, such as a feed's instructions. The id is a hash of the tenant and the text.
-- Two writers may each add the same document, since a unique index would make one wait for the other's commit.
create table intakt_ledger.documents (
    id bigint not null,
    tenant_id integer not null references intakt_ledger.tenants,
    -- Not jsonb, which would lose the order of declared columns.
    body json not null
);
create index on intakt_ledger.documents (id);
alter table intakt_ledger.documents replica identity full;

create function intakt_ledger.document(id bigint) returns json language sql stable parallel safe
return (select d.body from intakt_ledger.documents d where d.id = document.id limit 1);

create function intakt_ledger.store_document(tenant integer, content json) returns bigint language plpgsql strict as $$
declare
    hashed bytea := sha256(convert_to((select name from intakt_ledger.tenants where id = tenant) || content::text, 'UTF8'));
    wanted bigint := ('x' || encode(substr(hashed, 1, 8), 'hex'))::bit(64)::bigint;
begin
    insert into intakt_ledger.documents select wanted, tenant, content
    where not exists (select from intakt_ledger.documents where id = wanted);
    return wanted;
end $$;

create function intakt_ledger.store_feed_document(feed integer, content json) returns bigint language sql strict
return intakt_ledger.store_document((select tenant_id from intakt_ledger.feeds where id = feed), content);

alter table intakt_ledger.jobs add instructions_id bigint, add outcome_id bigint;
update intakt_ledger.jobs set instructions_id = intakt_ledger.store_feed_document(feed_id, instructions);
alter table intakt_ledger.jobs drop instructions, alter instructions_id set not null;

alter table intakt_ledger.deliveries add options_id bigint;
update intakt_ledger.deliveries set options_id = intakt_ledger.store_feed_document(feed_id, options::json)
where options is not null;
alter table intakt_ledger.deliveries drop options;

create function intakt_ledger.outcome_of(job intakt_ledger.jobs) returns json language sql stable parallel safe
return coalesce(job.outcome, (
    intakt_ledger.document(job.outcome_id)::jsonb
    || jsonb_strip_nulls(jsonb_build_object('write', (select number from intakt_ledger.writes where id = job.write_id)))
)::json);

-- An index of the journal: what each written job says to each dataset, as re-parses and withdrawals have left it.
create table intakt_ledger.contributions (
    -- Of its first write, which is its place in a replay.
    write_id bigint not null,
    job_id bigint not null,
    -- Its instructions, readings and plan.
    document_id bigint not null,
    -- What it adds to its feed's memory of decimal marks, date orders and zones.
    evidence_id bigint not null,
    dataset_id integer not null references intakt_ledger.datasets on delete cascade,
    tenant_id integer not null references intakt_ledger.tenants,
    feed_id integer not null,
    is_snapshot boolean not null,
    -- Whether what it does to a record depends on nothing but the record's values and version.
    is_plain boolean not null default false,
    -- The hashes of the keys and values that it states. Null if it may bear on any record.
    statements bytea,
    -- Null if they are all of its job's.
    deliveries bigint[],
    batches json,
    primary key (dataset_id, tenant_id, write_id)
);
create index on intakt_ledger.contributions (job_id);
create index on intakt_ledger.journal (tenant_id, id) where kind = 'schema';

with stated as (
    select distinct on (e.tenant_id, plan.key, (c ->> 'job')::bigint)
           e.id as entry, e.tenant_id, e.body #> '{write,id}' as read_by, c, plan.key as dataset, plan.value as plan
    from intakt_ledger.journal e,
         json_array_elements(coalesce(e.body -> 'amended', json_build_array(e.body -> 'contribution'))) c,
         json_each(c -> 'plans') plan
    where e.kind = 'write' and not exists (
        select from intakt_ledger.journal s
        where s.kind = 'schema' and s.tenant_id = e.tenant_id and s.id > e.id
          and s.body ->> 'dataset' = plan.key and s.body ->> 'action' = 'drop'
    )
    order by e.tenant_id, plan.key, (c ->> 'job')::bigint, e.id desc
)
insert into intakt_ledger.contributions (
    write_id, job_id, dataset_id, tenant_id, feed_id, is_snapshot, deliveries, batches, document_id, evidence_id
)
select (c ->> 'write_id')::bigint, j.id, d.id, s.tenant_id, j.feed_id,
       exists (
           select from json_each(c #> '{instructions,targets}')
           where value ->> 'dataset' = s.dataset and value ->> 'mode' = 'snapshot'
       ),
       standing.ids, c -> 'batches' -> s.dataset,
       intakt_ledger.store_document(s.tenant_id, json_build_object(
           'feed', c -> 'feed', 'instructions', c -> 'instructions', 'adapter_version', c -> 'adapter_version',
           'release', c -> 'release', 'readings', standing.readings, 'plan', plan, 'read_by', read_by,
           'answers', coalesce(c -> 'answers', '{}'),
           'keeps_removed_versions', coalesce(c -> 'keeps_removed_versions', 'false'),
           'renames', (
               select count(*) from intakt_ledger.journal r
               where r.kind = 'schema' and r.tenant_id = s.tenant_id and r.id < s.entry
                 and r.body ->> 'dataset' = s.dataset and r.body ->> 'action' = 'rename'
           )
       )),
       intakt_ledger.store_document(s.tenant_id, json_strip_nulls(json_build_object(
           'given', (
               select json_object_agg(key, value) from json_each(c #> '{instructions,options}')
               where key in ('decimal', 'date_order', 'two_digit_years_from', 'timezone', 'dst_gap', 'dst_overlap')
           ),
           'proofs', plan -> 'proofs', 'conventions', plan -> 'conventions', 'regiven', c -> 'regiven'
       )))
from stated s
join intakt_ledger.datasets d on d.name = s.dataset
join intakt_ledger.jobs j on j.id = (c ->> 'job')::bigint, lateral (
    select array_agg(w.id order by w.id) as ids, json_agg(r.value order by w.id) as readings
    from json_each(c -> 'readings') r join intakt_ledger.deliveries w on w.id = r.key::bigint and w.state = 'written'
) standing
where standing.ids is not null;

-- Journal entries that have been copied to the archive are compressed here, a few hundred to a row.
create table intakt_ledger.journal_packs (
    tenant_id integer not null references intakt_ledger.tenants,
    first_id bigint not null,
    last_id bigint not null,
    ids int8multirange not null,
    -- In the order of the ids.
    times timestamptz[] not null,
    write_ids int8multirange,
    -- By dataset, the id of the last entry about it.
    datasets jsonb not null,
    -- JSON Lines, compressed with zstd.
    entries bytea not null,
    primary key (tenant_id, last_id)
);

create index on intakt_ledger.journal_packs (last_id);

create function intakt_ledger.members(ids int8multirange) returns bigint[] language sql immutable parallel safe
return array(select generate_series(lower(part), upper(part) - 1) from unnest(ids) part order by 1);

-- The id and time of each entry from `low` to `high`, packed or not.
create function intakt_ledger.journal_stamps(low bigint, high bigint)
returns table (id bigint, tenant_id integer, recorded_at timestamptz, copied boolean, is_link boolean)
language sql stable parallel safe
begin atomic
    select id, tenant_id, recorded_at, copied, kind = 'rebuild' from intakt_ledger.journal where id between low and high
    union all
    select e.id, p.tenant_id, e.recorded_at, true, false
    from intakt_ledger.journal_packs p, unnest(intakt_ledger.members(p.ids), p.times) e (id, recorded_at)
    where p.last_id >= low and p.first_id <= high and e.id between low and high;
end;

create function intakt_ledger.last_entry_about(tenant integer, dataset text) returns bigint
language sql stable parallel safe
return greatest(
    (select id from intakt_ledger.journal where tenant_id = tenant and datasets @> array[dataset] order by id desc limit 1),
    (select max((datasets ->> dataset)::bigint) from intakt_ledger.journal_packs where tenant_id = tenant)
);

-- Smaller indexes: a hash in place of each long text, and none by name for a stream's segments.
drop index intakt_ledger.deliveries_feed_id_sha256_idx, intakt_ledger.deliveries_feed_id_name_id_idx,
    intakt_ledger.one_delivery_a_place;
create index on intakt_ledger.deliveries using hash (sha256);
create index on intakt_ledger.deliveries (feed_id, hashtext(name), id) where place is null;
-- If an index named the state, each change of it would add an entry to every index.
alter table intakt_ledger.deliveries add place_is_free boolean;
update intakt_ledger.deliveries set place_is_free = true where place is not null and state not in ('pending', 'written');
create function intakt_ledger.note_freed_place() returns trigger language plpgsql as $$
begin
    new.place_is_free := nullif(new.state not in ('pending', 'written'), false);
    return new;
end $$;
create trigger note_freed_place before insert or update of state on intakt_ledger.deliveries
for each row when (new.place is not null) execute function intakt_ledger.note_freed_place();
create unique index one_delivery_a_place on intakt_ledger.deliveries ((md5(feed_id::text || ' ' || place)::uuid))
    where place is not null and place_is_free is null;

-- The number of the last write at or before a moment; 0 before the first. Times rise with numbers, so it bisects.
create or replace function intakt_ledger.write_at(moment timestamptz) returns bigint
language plpgsql stable parallel safe as $$
declare
    low bigint := 0;
    high bigint := (select max(number) from intakt_ledger.writes);
    middle bigint;
    probe record;
begin
    while low < high loop
        middle := (low + high + 1) / 2;
        -- An erasure leaves gaps among the numbers.
        select number, committed_at into probe from intakt_ledger.writes where number >= middle order by number limit 1;
        if probe.committed_at <= moment then
            low := probe.number;
        else
            high := middle - 1;
        end if;
    end loop;
    return low;
end $$;

-- These indexes grow only at their ends, so they need no room for later entries.
do $$
declare
    name regclass;
begin
    for name in
        select indexrelid from pg_index join pg_class on oid = indrelid
        where relnamespace = 'intakt_ledger'::regnamespace
          and relname in ('runs', 'deliveries', 'jobs', 'job_deliveries', 'writes', 'changes', 'contributions')
    loop
        -- The end of a job makes new entries for its deliveries, a few places behind the last.
        execute format('alter index %s set (fillfactor = %s)', name, case when name::text ~ 'job_deliveries' then 96 else 100 end);
    end loop;
end $$;
