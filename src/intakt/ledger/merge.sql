-- The aliases are c (current), s (stage), g (gone) and k (kept).
-- {mine} limits c to the tenant and feed, and {live} leaves out retired records.
-- {restated} says that s is a row which its file had before it grew, and {from_cut_row} that c is from one that was cut.

-- name: stored_hashes
-- In runs of a megabyte: a row for each would cost the client more than all the rest of a load.
select string_agg(_hash, '') from (
    select _hash, row_number() over () / 65536 as run from {current} c where {mine} and {live} and {earlier}
) c group by run;

-- name: earlier
_write_id <> {write_id};

-- name: any_stored
-- The order keeps the planner to the primary key.
select from {current} c where {mine} order by {identity} limit 1;

-- name: stored_hashes_by_page
-- The same for a third of the work, where a plain table holds nobody else's records.
select coalesce((
    select string_agg(_hash, '') from {current} c
    where ctid >= ('(' || page || ',0)')::tid and ctid < ('(' || page + 1024 || ',0)')::tid and {live} and {earlier}
), '')
from generate_series(0, pg_relation_size({name}::regclass) / current_setting('block_size')::int, 1024) page;

-- name: trust_the_cache
-- The table has just been read whole, so a look-up seldom waits for the disk.
set local random_page_cost = 1.1;

-- name: contested
({identity}) in (select {identity} from {current} group by {identity} having count(*) > 1);

-- name: rivalled
_write_id = {write_id} and ({identity}) in (select {identity} from {stage});

-- name: refuses_twins
-- A user's trigger would see a row come and go, and a foreign key that refers to the table might not let it go.
select exists (
    select from pg_index i
    where indrelid = %(table)s::regclass and indisprimary and indimmediate and %(key)s::text[] = array(
        select attname::text from pg_attribute where attrelid = indrelid and attnum = any(indkey) order by attname::text collate "C"
    )
) and not exists (
    select from pg_trigger where tgrelid = %(table)s::regclass and not tgisinternal and tgfoid <> 'intakt_ledger.refuse_change'::regproc
) and not exists (select from pg_constraint where confrelid = %(table)s::regclass);

-- name: restage
with taken as (
    delete from {current} where {which} returning ctid as _place, {columns}
), staged as (
    insert into {stage} ({columns}, _deleted, _ordinal)
    select {columns}, false, row_number() over (order by _delivery, _position, _place) from taken
)
select count(*), coalesce(sum(intakt_ledger.summand(_hash)), 0) from taken;

-- name: stage_contested
insert into {stage} ({stored_columns}, _delivery, _position, _deleted, _ordinal)
select {stored_columns}, k._delivery, k._position, false, k._ordinal
from {current} c join {contested} k using (_hash) where {mine} and {live};

-- name: analyze
-- Only what the joins need: statistics on every column would cost more than a small merge.
analyze {stage} ({identity});

-- name: count_omitted
select count(*) from {omitted};

-- name: any_repeated_key
with s as materialized (select {identity} from {stage} except select {identity} from {omitted})
select from s join {current} c on {same_cs} where {mine} and {live} limit 1;

-- name: any_contested
select from {stage} group by {identity} having count(*) > 1 limit 1;

-- name: drop_losers
-- Of the rows with one key, all but the newest are superseded. Those that differ from it are listed.
with ranked as (
    select _ordinal, row_number() over newest as rank,
           (_hash, _deleted) <> (first_value(_hash) over newest, first_value(_deleted) over newest) as differs
    from {stage} s
    window newest as (partition by {identity} order by {newest_first})
), dropped as (
    delete from {stage} s using ranked r where r._ordinal = s._ordinal and r.rank > 1
    returning s._delivery, s._position, r.differs, case when r.differs then to_jsonb(s.*) - {own_columns}::text[] end as text
), listed as (
    insert into {losers} select _delivery, _position, 'superseded', text from dropped where differs
)
select count(*) from dropped;

-- name: number_occurrences
update {stage} s set _occurrence = n.occurrence
from (select _ordinal, row_number() over (partition by _hash order by _ordinal) as occurrence from {stage}) n
where n._ordinal = s._ordinal and n.occurrence > 1;

-- name: net_occurrences
-- Among equal rows, inserts and deletions cancel out. The rest are numbered on from the stored ones, or back from the last.
with ranked as (
    select _ordinal, _hash, _deleted, sum(case when _deleted then -1 else 1 end) over (partition by _hash) as net,
           row_number() over (partition by _hash, _deleted order by _ordinal desc) as rank
    from {stage}
), placed as materialized (
    select _ordinal, rank <= abs(net) and _deleted = (net < 0) as counts, case when _deleted then 1 - rank else rank end + coalesce((
        select _occurrence from {current} c where c._hash = s._hash and {mine} and not {is_whole} order by _occurrence desc limit 1
    ), 0) as occurrence
    from ranked s
), numbered as (
    update {stage} s set _occurrence = p.occurrence from placed p where p._ordinal = s._ordinal and p.counts and p.occurrence <> 1
), dropped as (
    delete from {stage} s using placed p where p._ordinal = s._ordinal and not p.counts returning 1
)
select count(*) from dropped;

-- name: find_absent
insert into {gone}
select {c_identity}, {outright} from {candidates} c
where {mine} and {live} and {among} and {unclosed_c} and not exists (select from {stage} s where {same_cs});

-- name: in_parts
(select c.* from {current} c where {mine} and {live} and ({c_part}) in (select {part} from {parts} p));

-- name: in_leading_parts
-- The offset keeps the planner to the primary key, whatever it believes of a table that has just grown.
(
    select c.* from (select distinct {part} from {parts} p) p,
    lateral (select * from {current} c where ({c_part}) = ({p_part}) and {mine} and {live} offset 0) c
);

-- name: any_in_parts
select from {in_parts} c limit 1;

-- name: any_between_parts
-- Where parts begin the key, and keys rise with time, one look into each partition shows that all are new.
with p as materialized (select {part} from {parts} p)
select ({c_part}) <= (select * from p order by ({part}) desc limit 1) is not false from {current} c
where {mine} and ({c_part}) >= (select * from p order by {part} limit 1) order by {c_part} limit 1;

-- name: drop_replaced_later
with dropped as (
    delete from {stage} s using {parts} p
    where ({s_part}) = ({p_part}) and (s._delivery, s._position) < (p._delivery, p._position)
    returning s._delivery, s._position, to_jsonb(s.*) - {own_columns}::text[] as text
)
insert into {losers} select _delivery, _position, 'superseded', text from dropped;

-- name: not_kept
not exists (select from {kept} k where {same_ck});

-- name: not_gone
not exists (select from {gone} g where {same_cg});

-- name: unmatched
c._hash in (select _hash from {unmatched});

-- name: omitted
({c_identity}) in (select {identity} from {omitted});

-- name: from_replaced
c._delivery = any({replaced});

-- name: in_replaced_series
c._series = any({replaced});

-- name: drop_older
with dropped as (
    delete from {stage} s using {current} c
    where {same_cs} and {mine} and {live} and s.{version} < c.{version} and not {from_cut_row}
    returning s._delivery, s._position, to_jsonb(s.*) - {own_columns}::text[] as text
)
insert into {losers} select _delivery, _position, 'older_version', text from dropped;

-- name: any_key_moved
-- A file that only grew still states all of its records, unless its keys are now read in another way.
select from {current} c join {gone} g on {same_cg} where {mine} and not g._deleted and not {from_cut_row} limit 1;

-- name: drop_restated
-- A row that the file had before it grew must not undo what another delivery has since done to its record.
with dropped as (
    delete from {stage} s
    where {restated} and coalesce((
        select (c._delivery = any({replaced})) is not true and (s._deleted or c._hash <> s._hash)
        from {current} c where {same_cs} and {mine} and {live}
    ), not s._deleted and not {keys_moved})
    returning s._delivery, s._position, to_jsonb(s.*) - {own_columns}::text[] as text
)
insert into {losers} select _delivery, _position, 'restated', text from dropped;

-- name: drop_restated_by_others
with dropped as (
    delete from {stage} s using {current} c
    where s._delivery = {delivery} and {restated} and {same_cs} and {mine} and {live}
      and c._delivery = any({replaced}) and c._delivery <> all({own}::bigint[]) and not {from_cut_row}
    returning s._delivery, s._position, to_jsonb(s.*) - {own_columns}::text[] as text
)
insert into {losers} select _delivery, _position, 'restated', text from dropped;

-- name: any_under_cut_row
select from {stage} s join {current} c on {same_cs}
where {mine} and {live} and {from_cut_row} and ({restated} or {older_than_c}) limit 1;

-- name: under_cut_rows
(select c.* from {stage} s join {current} c on {same_cs} where {mine} and {live} and {from_cut_row});

-- name: stage_uncut
with uncut as (select * from {uncut} c where {live}), removed as (
    update {stage} s set _deleted = true from {current} c
    where {same_cs} and {mine} and {live} and {from_cut_row} and {restated} and not exists (select from uncut f where {same_cf})
)
update {stage} s set ({values}, _deleted) = ({f_values}, false) from {current} c, uncut f
where {same_cs} and {same_cf} and {mine} and {from_cut_row} and ({restated} or {older_than_f});

-- name: drop_older_than_removal
with dropped as (
    delete from {stage} s
    where not exists (select from {current} c where {same_cs} and {mine} and {live}) and {outdated}
    returning s._delivery, s._position, to_jsonb(s.*) - {own_columns}::text[] as text
)
insert into {losers} select _delivery, _position, 'older_version', text from dropped;

-- name: deletions
(select * from {stage} where _deleted);

-- name: absent
(select c.* from {current} c join {gone} g on {same_cg} where {mine});

-- name: gone
select {texts} from {gone};

-- name: end_set_aside
with ended as (
    update {history} c set _until_id = {write_id}, _seal = {seal} where _until_id = 0 and {mine} returning _hash, {live} as live
)
select count(*), coalesce(sum(intakt_ledger.summand(_hash)), 0) from ended where live;

-- name: take_hashes
-- PostgreSQL respells some values, so a hash made from the table may differ from that made from the file.
update {current} c set _hash = s._hash from {replayed} s
where {same_cs} and {mine} and c._hash <> s._hash and row({c_values})::text = row({s_values})::text;

-- name: put_right
-- Values that differ under one hash were altered outside Intakt. A revision of them would keep that in the history.
update {current} c set ({values}) = row({taken}) from {replayed} s
where {same_cs} and {mine} and c._hash = s._hash and row({c_values}) is distinct from row({s_values});

-- name: stage_replayed
-- A replayed record is taken if its values or its origin differ, as text so that no difference is too fine to see.
-- One that still comes from the same place is left as it is, unless that delivery is among those named.
insert into {stage} ({columns}, _deleted, _ordinal)
select {replayed_columns}, false, row_number() over ()
from (select * from {replayed} c where {live}) s left join {current} c on {same_cs} and {mine} and {live}
where (c._delivery, c._position) is distinct from (s._delivery, s._position)
   or (s._delivery = any({reread}::bigint[]) and row({c_values})::text <> row({s_values})::text);

-- name: add_replayed_keys
insert into {touched} select {key} from {replayed} union select {key} from {replayed_history};

-- name: with_touched_keys
-- The offset keeps the planner to the primary key.
(
    select c.* from (select distinct {key} from {touched}) k,
    lateral (select * from {current} c where ({c_key}) = ({k_key}) and {mine} offset 0) c
);

-- name: with_identities
(select c.* from {current} c join {identities} using ({identity}));

-- name: in_series
(select c.* from unnest({series}::bigint[]) s (id), lateral (select * from {current} c where _series = s.id and {mine} offset 0) c);

-- name: find_not_replayed
insert into {gone}
select {c_identity}, false from {candidates} c
where {mine} and {live} and not exists (select from (select * from {replayed} c where {live}) s where {same_cs});

-- name: count_replayed
select count(*) from {replayed} c where {live};

-- name: tally
-- Unchanged, changed, back from retirement, deleted, new, and how the sum of hashes moves.
-- Deleting what is not there changes nothing.
select count(*) filter (where case when s._deleted then live is not true else live and same end),
       count(*) filter (where not s._deleted and live and not same),
       count(*) filter (where not s._deleted and not live),
       count(*) filter (where s._deleted and live),
       count(*) filter (where not s._deleted and live is null),
       coalesce(sum(intakt_ledger.summand(staged)) filter (where not s._deleted and (live and same) is not true), 0)
           - coalesce(sum(intakt_ledger.summand(stored)) filter (where not s._deleted and live and not same), 0)
from (
    select s._deleted, s._hash as staged, c._hash as stored, case when c._hash is not null then {live} end as live, {same} as same
    from {stage} s left join {current} c on {same_cs} and {mine}
) s;

-- name: revise
insert into {history} ({columns}, _until_id, _seal)
select {c_columns}, {write_id}, {seal} from {current} c join {stage} s on {same_cs}
where {mine} and not s._deleted and not ({same} and {live});
update {current} c set {take_s}, _write_id = {write_id} from {stage} s
where {same_cs} and {mine} and not s._deleted and not ({same} and {live});

-- name: insert
insert into {current} ({columns}) overriding system value
select {s_columns} from {stage} s
where not s._deleted and not exists (select from {current} c where {same_cs} and {mine})
order by s._ordinal;

-- name: add_deleted
insert into {gone}
select {c_identity}, true from {current} c join {stage} s on {same_cs} where {mine} and {live} and s._deleted;

-- name: count_gone
select count(*) from {gone};

-- name: count_stored
select count(*) from {current} c where {mine} and {live};

-- name: analyze_whole
analyze {table};

-- name: foreign_record
-- One that this write would revise or remove, and that another feed stated.
select (select to_jsonb(_key) - '_tenant' from (select {c_identity}) _key)::text, f.name, d.name
from {current} c
join intakt_ledger.deliveries d on d.id = c._delivery join intakt_ledger.feeds f on f.id = d.feed_id
where {mine} and {live} and f.name <> {feed} and ({c_identity}) in (
    select {c_identity} from {current} c join {stage} s on {same_cs} where {mine} and (s._deleted or c._hash <> s._hash)
    union all select {identity} from {gone}
)
limit 1;

-- name: archive_gone
with archived as (
    insert into {history} ({columns}, _until_id, _seal)
    select {c_columns}, {write_id}, {seal} from {current} c join {gone} g on {same_cg} where {mine}
    returning _hash
)
select count(*), coalesce(sum(intakt_ledger.summand(_hash)), 0) from archived;

-- name: any_unstated
select from {gone} where not _deleted limit 1;

-- name: fall_back
-- A record that the replaced deliveries no longer state becomes what the remaining ones make it.
with restored as (
    update {current} c set {take_s}, _write_id = {write_id}
    from (select * from {remaining} c where {live}) s, {gone} g
    where {same_cs} and {same_cg} and {mine} and not g._deleted and {unclosed_s}
    returning c.*
), staying as (
    delete from {gone} g using restored c where {same_cg}
)
select coalesce(sum(intakt_ledger.summand(_hash)), 0) from restored;

-- name: retire
update {current} c set _retired = true, _write_id = {write_id} from {gone} g where {same_cg} and {mine};

-- name: delete
delete from {current} c using {gone} g where {same_cg} and {mine};

-- name: losers
select delivery, position, reason, text from {losers} order by delivery, position;
