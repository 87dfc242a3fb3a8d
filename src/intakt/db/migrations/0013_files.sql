alter table intakt_ledger.feeds
    -- Set once the feed is renamed. The journal, `_feed` and brokers go on knowing it by this name.
    add first_name text,
    -- A hash of where a configured feed reads and what it writes, by which it is known under a new name.
    add fingerprint text,
    -- Null while what the feed remembers has yet to be worked out from its standing deliveries.
    alter conventions drop not null,
    alter conventions drop default;
update intakt_ledger.feeds set conventions = null;

alter table intakt_ledger.deliveries
    -- Whether its last row was skipped, so that a longer self cannot have had it already.
    add ends_in_skip boolean,
    -- When the file was last modified, if a folder or a glob gave it its place among others.
    add modified_at timestamptz,
    -- The encoding that its source stated.
    add charset text,
    -- What a person answered when it was held, by question. The feed's later deliveries follow that while it stands.
    add answers jsonb;
create index on intakt_ledger.deliveries (feed_id, id) where answers is not null;

-- A file's name without folders, and without what compression and rotation add.
create function intakt_ledger.base_name(name text) returns text language sql immutable parallel safe
return regexp_replace(lower(name), '^.*[/\\]|(?<=\.[a-z]{2,8})([._-][0-9][0-9._-]*|\.(old|bak|orig))*(\.(gz|gzip|zst|zstd|bz2|xz|zip))?$', '', 'g');

-- What is left of that without numbers, suffixes and the marks of a copy. The files of a series share it.
create function intakt_ledger.name_family(name text) returns text language sql immutable parallel safe
return left(regexp_replace(
    regexp_replace(intakt_ledger.base_name(name), '\.[a-z][a-z0-9]*$', ''),
    '(?<![a-z])(copy( of)?|kopie|copie|copia|old|bak|backup|orig|original|archived?|processed|done|v(?=[0-9]))(?![a-z])|[^a-z]', '', 'g'
), 100);

create index on intakt_ledger.deliveries (feed_id, hashtext(intakt_ledger.base_name(name)), id) where place is null;
create index on intakt_ledger.deliveries (feed_id, intakt_ledger.name_family(name), id) where place is null;

-- A delivery's selection names its adapter, its main dataset and the part of its bytes that was read, and no longer
-- depends on a declaration.
with chosen as (
    select l.delivery_id, o.key, (array_agg(o.value order by j.id desc))[1] as value
    from intakt_ledger.job_deliveries l join intakt_ledger.jobs j on j.id = l.job_id, json_each_text(j.instructions -> 'options') o
    where (j.kind = 'parse' or (j.kind = 'reparse' and j.state = 'done'))
      and o.key in ('member', 'protobuf_message_type', 'records_path', 'sheet', 'xml_record_element')
    group by l.delivery_id, o.key
), parts as (
    select delivery_id, string_agg(' ' || key || '=' || value, '' order by key collate "C") as text from chosen group by delivery_id
), drops as (
    select body ->> 'dataset' as dataset, max(recorded_at) as dropped_at from intakt_ledger.journal
    where kind = 'schema' and body ->> 'action' = 'drop' group by 1
)
update intakt_ledger.deliveries d
set selection = case when d.state = 'withdrawn' and d.received_at < drops.dropped_at then ''
                else coalesce(j.instructions ->> 'adapter', 'fields') || ' ' || main.dataset || coalesce(parts.text, '') end
from intakt_ledger.job_deliveries l
join intakt_ledger.jobs j on j.id = l.job_id and j.kind = 'parse'
cross join lateral (select value ->> 'dataset' as dataset from json_each(j.instructions -> 'targets') limit 1) main
left join parts on parts.delivery_id = l.delivery_id
left join drops on drops.dataset = main.dataset
where l.delivery_id = d.id;

update intakt_ledger.deliveries d set selection = o.selection
from intakt_ledger.deliveries o where o.id = d.duplicate_of;

-- True while a later delivery stands in for this one, such as the same file grown, and lists the same skips.
alter table intakt_ledger.skip_counts add replaced boolean not null default false;
create index on intakt_ledger.skip_counts (delivery_id);

update intakt_ledger.skip_counts s set replaced = true from intakt_ledger.deliveries d
where d.id = s.delivery_id and exists (
    select from intakt_ledger.deliveries later
    where later.series = coalesce(d.series, d.id) and later.id > d.id and later.state = 'written'
);

-- The version at which each record was removed, so that an older row does not bring it back.
create table intakt_ledger.removed_versions (
    dataset_id integer not null references intakt_ledger.datasets on delete cascade,
    tenant_id integer not null references intakt_ledger.tenants,
    key jsonb not null,
    -- The version column's place among the dataset's columns, which a new name does not change.
    column_number integer not null,
    version text not null,
    primary key (dataset_id, tenant_id, key)
);

create index on intakt_ledger.journal (recorded_at) where kind = 'schema';
