-- name: windows
select day + later from (select distinct day from ({days}) changed_days) days, generate_series({first}, {last}) later

-- name: changed_days
select day from changed

-- name: skipped_days
select coalesce(day, earliest_day + later) as day
from changed, generate_series(0, coalesce(latest_day - earliest_day, 0)) later where coalesce(day, earliest_day) is not null

-- name: selected_days
-- A selection has its session's day, which may lie beside its observation's.
select day + apart as day from changed, generate_series(-1, 1) apart

-- name: linked_days
select day from (
    select subject, day from yields
    union select subject, coalesce(day, earliest_day + later) from skipped, generate_series(0, coalesce(latest_day - earliest_day, 0)) later
    union select subject, day from {milkings}
) y
where exists (select from changed c where c.subject = y.subject and y.day between c.first_day and c.last_day)

-- name: derivations
-- Its parts meet in windows and groups, not in joins: a first load has no statistics, and a join would loop.
with days as materialized (
    select array_agg(distinct day - earlier) as needed, array_agg(distinct day - earlier + apart) as near
    from scope, generate_series(0, %(days)s - 1) earlier, generate_series(-1, 1) apart
), measured as materialized (
    select subject, day, source, source_record_key, part, context, number, session, _write_id,
           case when time_known then observed_at end as at, origin
    from yields where day = any((select near from days)::date[])
), visits as materialized (
    select subject, day, source, source_record_key, time_known, started_at, previous_at, previous_day
    from milkings where day = any((select near from days)::date[])
), gaps as materialized (
    -- Milkings that took place and have no number: a skip, one that may lie on this day, one that the next refers to
    -- and no export had, or a session with no yield.
    select subject, day, source, context, case when time_known then observed_at end as at
    from skipped where day = any((select near from days)::date[])
    union all
    select subject, d.day, source, context, null
    from skipped s, unnest((select needed from days)::date[]) d (day)
    where s.day is null and d.day between earliest_day and latest_day and context = 'milking_total'
    union all
    select subject, previous_day, source, 'milking_total', null
    from (select *, lag(started_at) over (partition by subject, source order by started_at) as before from visits) m
    where previous_at > coalesce(before, '-infinity') + interval '30 minutes' and previous_day >= day - 1
      and ((source, previous_day) in (select distinct source, day from measured)) is true
    union all
    select subject, day, source, 'milking_total', case when time_known then started_at end
    from (
        select *, bool_or(is_visit is null) over (partition by source, source_record_key) as has_yield
        from (
            select subject, day, source, source_record_key, time_known, started_at, true as is_visit from visits
            union all
            select null, null, source, session, null, null, null from measured where context = 'milking_total'
            union all
            select null, null, source, source_record_key, null, null, null
            from skipped where day = any((select near from days)::date[]) and context = 'milking_total'
        ) m
    ) m
    where not has_yield and (source in (select distinct source from measured)) is true
), unowned as materialized (
    -- By day and source, the milkings that may be any cow's: the time of each, or null where that is not known.
    select jsonb_object_agg(day || source, times) as times
    from (
        select d.day, source, jsonb_agg(case when time_known then observed_at end) as times
        from skipped s, generate_series(0, coalesce(latest_day - earliest_day, 0)) later,
             lateral (select coalesce(s.day, earliest_day + later) as day) d
        where subject is null and context = 'milking_total' and reason <> 'blank'
          and d.day = any((select needed from days)::date[])
        group by d.day, source
    ) u
), undercounted as materialized (
    -- Days on which a source states more milkings than it has sent.
    select subject, day, source
    from (
        select subject, day, source, number as stated from counts
        where day = any((select needed from days)::date[]) and number is not null
        union all
        select subject, day, source, null from measured where context = 'milking_total' and exists (select from counts)
    ) m
    group by subject, day, source
    having count(*) filter (where stated is null) between 1 and max(stated) - 1
), covered as (
    -- From when to when each source has milkings, on any clock that is the same for all days.
    select source, day, count(*) as milkings, min(clock) as first, max(clock) as last, max(pause) as pause
    from (
        select source, day, at - (day::timestamp at time zone 'UTC') as clock, at - lag(at) over (partition by source, day order by at) as pause
        from (
            select source, day, at from measured where context = 'milking_total' and origin <> 'operator'
            union all
            select source, day, at from gaps where context = 'milking_total'
        ) m
        where at is not null
    ) m
    group by source, day
), cut as materialized (
    -- An export began or ended within a day if its milkings begin later, or end earlier, than on the days beside it.
    select source, day
    from (
        select *, lag(day) over whole is distinct from day - 1 as is_first, lead(day) over whole is distinct from day + 1 as is_last,
               min(first) over beside as usual_first, max(last) over beside as usual_last, max(milkings) over beside as usual,
               min(pause) over beside as usual_pause
        from covered
        window whole as (partition by source order by day),
               beside as (whole range between '1 day' preceding and '1 day' following exclude current row)
    ) c, lateral (
        select least('4 hours', greatest(3 * (usual_last - usual_first) / usual,
                     case when usual_last - usual_first > '20 hours' then interval '30 minutes' else '2 hours' end)) as slack,
               greatest(milkings, usual) >= %(herd)s as is_herd
    ) s
    where (is_herd or milkings < usual)
          and ((is_first and first > usual_first + slack) or (is_last and last < usual_last - slack))
       or is_herd and (first > usual_first + '4 hours' or last < usual_last - interval '4 hours')
       or is_herd and usual_pause < '3 hours' and usual_last - usual_first > '20 hours' and pause > usual_pause + '3 hours'
       or is_herd and usual is null and last - first < '8 hours'
), stated as materialized (
    select *
    from (
        select subject, day, source, context, number, at,
               array_position(array['lab', 'sensor', 'operator', 'computed', 'unknown'], origin) as origin,
               json_build_array(source, source_record_key, part, context, _write_id)::text as revision
        from measured
        where part > 1 or (source, source_record_key, context) not in (
            select source, source_record_key, context from selections
            where day = any((select near from days)::date[]) and not is_used
        )
        union all
        select subject, day, source, context, null, at, null, null from gaps
        union all
        select subject, day, source, 'milking_total', null, null, null, null from undercounted
    ) each_yield
    where day = any((select needed from days)::date[])
), linked as materialized (
    select s.*, l.animal, l.basis = 'ambiguous' as is_ambiguous
    from stated s, lateral (
        select animal, basis from links where subject = s.subject and first_day <= s.day order by first_day desc limit 1
    ) l
), minutes as (
    -- Selection needs sessions. Without them too, no cow is milked twice in a minute.
    select *, count(*) filter (where is_apart) over (partition by animal, day, context order by at, is_apart desc) as milking
    from (
        select *, (at - lag(at) over (partition by animal, day, context order by at) < '1 minute') is not true as is_apart
        from linked where (select min(source) < max(source) from linked)
    ) l
), each_once as (
    select animal, day, source, context, number, at, origin, revision, is_ambiguous,
           lag(source) over alike <> source and at - lag(at) over alike <= '30 minutes' as may_be_copy
    from (
        select *, first_value(source) over (
            partition by animal, day, context, milking order by number is null, origin, source collate "C"
        ) as best
        from minutes
    ) m
    where source = best or at is null or context = 'day_total'
    window alike as (partition by animal, day, context, number order by at)
    union all
    select animal, day, source, context, number, at, origin, revision, is_ambiguous, false
    from linked where (select min(source) = max(source) from linked)
), candidates as (
    -- The sum of all her milkings, and each source's own total.
    select animal, day, context, min(origin) as origin, min(source collate "C") as source, sum(number) as kg, count(*) as records,
           string_agg(revision, ',' order by revision collate "C") as revisions,
           array_agg(distinct source) as sources, array_agg(at) as times,
           case when bool_or(is_ambiguous) then 'ambiguous_animal'
                when bool_or(number is null) then 'missing_yield'
                when context = 'day_total' and count(*) > 1 then 'several_totals'
                when context = 'day_total' then null
                when min(source) < max(source) and bool_or(at is null or may_be_copy) then 'possible_copies'
                when bool_or((source, day) in (select source, day from cut)) then 'partial_day' end as reason
    from each_once
    group by animal, day, context, case when context = 'day_total' then source end
), owned as (
    -- A milking that names no cow may be hers, unless she has one of her own at about that time.
    select animal, day, context, origin, source, kg, records, revisions,
           coalesce(reason, case when context = 'milking_total' and (select times from unowned) is not null then (
               select 'unidentified_milking'
               from unnest(sources) s, jsonb_array_elements_text((select times from unowned) -> (day || s)) u
               where not exists (
                   select from unnest(c.times) t where abs(extract(epoch from t - u::timestamptz)) <= %(shift_hours)s * 3600
               )
               limit 1
           ) end) as reason
    from candidates c
), daily as (
    -- A sum that lies far below a stated total lacks a milking.
    select distinct on (animal, day) *
    from (
        select *, max(kg) filter (where context = 'day_total' and reason is null) over (partition by animal, day) as total
        from owned
    ) c
    order by animal, day, reason is not null,
             case when context = 'day_total' then 1 when kg < total * %(least_share)s then 2 else 0 end, origin, source
), rolled as (
    select *, round(avg(kg) filter (where reason is null) over recent, %(decimals)s) as mean,
           count(*) filter (where reason is null) over recent as days,
           '[' || string_agg(revisions, ',') filter (where reason is null) over recent || ']' as recent_revisions
    from daily
    window recent as (partition by animal order by day range make_interval(days => %(days)s - 1) preceding)
)
select day, animal, d.type, d.number, 'kg' as unit, d.calculation, d.parameters, d.inputs, d.inputs_used, d.inputs_expected, reason
from rolled,
     concat('{"days": ', %(days)s, ', "decimals": ', %(decimals)s, '}') rolling,
     lateral (values
         ('daily_yield', kg, case context when 'day_total' then 'stated_total' else 'sum_of_milkings' end, '{}',
          '[' || revisions || ']', records, records),
         ('daily_yield_mean', mean, 'rolling_mean', rolling, recent_revisions, days, %(days)s),
         ('daily_yield_deviation', kg - mean, 'difference_from_rolling_mean', rolling, recent_revisions, days, %(days)s)
     ) d (type, number, calculation, parameters, inputs, inputs_used, inputs_expected)
where day = any(array(select day from scope)) and (d.type = 'daily_yield' or (reason is null and days >= %(least_days)s))
