-- name: standing
-- No row unless the slot has the changes from this position on.
select (restart_lsn - '0/0')::bigint, (pg_current_wal_flush_lsn() - '0/0')::bigint, extract(epoch from clock_timestamp())::float8
from pg_replication_slots
where slot_name = %(slot)s and confirmed_flush_lsn <= %(position)s::pg_lsn and restart_lsn is not null;

-- name: quieten
-- Each reading of a slot would put two lines into the server's own log.
select set_config('log_min_messages', 'fatal', false) from pg_roles where rolname = current_user and rolsuper;

-- name: advance
select pg_replication_slot_advance(slot_name, %(position)s::pg_lsn) from pg_replication_slots
where slot_name = %(slot)s and confirmed_flush_lsn < %(position)s::pg_lsn;

-- name: changes
-- A change is its kind and its relation in 5 bytes, and then one or two rows. A row is a head of 3 bytes and its values.
-- A value is one byte, or else `t`, a length of 4 bytes and the text. Each value that is not kept becomes `n`, for NULL.
-- Where the log describes a relation otherwise than its plan does, no place can be trusted, and only `?` is sent.
-- Decoding starts at what is confirmed. Of the transactions before the position, only the descriptions are sent.
-- Nothing is joined to the messages, so they keep their order.
begin read only;
declare changes binary no scroll cursor for (
    with messages as materialized (
        select number, data, chr(get_byte(data, 0)) as kind, encode(substr(data, 2, 4), 'hex') as relation
        from pg_logical_slot_peek_binary_changes(
            {slot}, {until}::pg_lsn, null, 'proto_version', '1', 'publication_names', {publications}
        ) with ordinality m (lsn, xid, data, number)
    ), plans as materialized (
        select {plans}::jsonb as plans
    ), altered as materialized (
        select relation, int8range(number, next) as numbers from (
            select *, lead(number) over (partition by relation order by number) as next from messages where kind = 'R'
        ) described
        where data not like decode((select plans from plans) -> relation ->> 'description', 'hex')
    )
    select case
        when kind not in ('I', 'U', 'D') then data
        when exists (select from altered a where a.relation = m.relation and a.numbers @> m.number) then '?'::bytea || substr(data, 2, 4)
        when kept !~ '0' then data
        else substr(data, 1, 5) || (
            with recursive parts (place, start, size) as (
                select 0, 5, 3
                union all
                select mod(place + 1, length(kept) + 1), start + size, case
                    when place = length(kept) then 3
                    when get_byte(data, start + size) <> ascii('t') then 1
                    else 5 + (get_byte(data, start + size + 1) << 24) + (get_byte(data, start + size + 2) << 16)
                           + (get_byte(data, start + size + 3) << 8) + get_byte(data, start + size + 4)
                end
                from parts where start + size < length(data)
            )
            select string_agg(
                case when place = 0 or substr(kept, place, 1) = '1' then substr(data, start + 1, size) else 'n' end, '' order by start
            ) from parts
        )
    end
    from (select *, (select plans from plans) -> relation ->> 'kept' as kept from messages offset 0) m
    where (kind in ('B', 'C', 'R', 'T') or (kind in ('I', 'U', 'D') and kept is not null))
      and (kind = 'R' or number >= (
          select min(number) from messages where kind = 'B' and substr(data, 2, 8) >= int8send(({position}::pg_lsn - '0/0')::bigint)
      ))
      -- Asked after the decoding, since the slot may have been advanced or made anew up to then.
      and (select case when exists (select from messages) then exists (
          select from pg_replication_slots where slot_name = {slot} and confirmed_flush_lsn <= {position}::pg_lsn
      ) end)
);

-- name: fetch
-- The decoding happens here, in a statement that is short enough to stand in the server's log.
fetch all from changes;
