-- name: written_files
-- Those that came last or have a name like this delivery's, but for its own shorter selves and those that wait
-- behind it to be written again. The last columns say whether a file is known to be still under its name, and
-- whether it was modified after this one.
with written as not materialized (
    select * from intakt_ledger.deliveries where place is null and state = 'written' and selection = %(selection)s
)
select distinct w.id, w.name, not exists (
    select from intakt_ledger.deliveries s
    left join intakt_ledger.deliveries copy on copy.duplicate_of = s.id and copy.name <> w.name
    where (s.id = coalesce(w.series, w.id) or s.series = coalesce(w.series, w.id)) and (s.name <> w.name or copy.id is not null)
), coalesce(w.modified_at > d.modified_at, false)
from intakt_ledger.deliveries d, unnest(%(feeds)s::integer[]) feed, lateral (
    (select * from written where feed_id = feed order by id desc limit 20)
    union all
    (select * from written where feed_id = feed and intakt_ledger.name_family(name) = intakt_ledger.name_family(d.name)
     order by id desc limit 200)
) w
where d.id = %(delivery)s and d.place is null and coalesce(w.series, w.id) <> coalesce(d.series, d.id)
  and not exists (
      select from intakt_ledger.deliveries again
      where again.feed_id = d.feed_id and again.sha256 = w.sha256 and again.id > d.id and again.state = 'pending'
  )
order by w.id desc;

-- name: overwritten
select _delivery from {history} where _until_id = {write_id} and _delivery = any({newer}::bigint[]) limit 1;
