-- _lacks has a bit for each column that any change leaves out. A deletion lacks them all.

-- name: exists
select to_regclass(%(name)s) is not null;

-- name: create
create temp table {changes} (
    _position bigint primary key, _mark text, _key bytea, _lacks varbit, {texts}, unique (_key, _position)
) on commit drop;

-- name: empty
truncate {changes};

-- name: analyze
analyze {changes} ({columns});

-- name: source
-- The position of the latest change that states the column.
max(_position) filter (where get_bit(lacking, {bit}) = 0) as {place};

-- name: value
-- concat prints a value as COPY does, which a cast to text does not for every type.
case when s.{place} is not null then (select {place} from {changes} where _position = s.{place})
     when num_nulls(c.{column}) = 0 then concat(c.{column}) end;

-- name: completed
-- A chain leads from each key's last change back through the row's earlier ones, until no value is lacking. From a move
-- it goes to the deletion of the old key. If values still lack at its end, the key there names the stored record.
copy (
    with recursive last as (
        select max(_position) as _position from {changes} group by _key
    ), chain as (
        select _position as target, _position, _key, _mark, _lacks as lacking from last join {changes} using (_position)
        where _mark <> 'D'
        union all
        select c.target, p._position, p._key, p._mark, (c.lacking & p._lacks)::varbit
        from chain c, lateral (
            select * from {changes} where _position = case when c._mark = 'M' then c._position - 1 else (
                select max(_position) from {changes} where _key = c._key and _position < c._position
            ) end offset 0
        ) p
        where bit_count(c.lacking) > 0
    ), sources as (
        select target, min(_position) as first, min(bit_count(lacking)) > 0 as needs_stored, {sources} from chain group by target
    )
    select f._position, case when s.needs_stored and c._hash is null then null else f._mark end, {values}
    from last join {changes} f using (_position)
    left join sources s on s.target = f._position
    left join lateral (
        select c.* from {changes} o join {current} c on {is_stored} where o._position = s.first and s.needs_stored offset 0
    ) c on true
    order by f._position
) to stdout;
