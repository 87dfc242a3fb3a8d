-- name: found
select r.*, {dataset}::text, d.id::text, f.name, d.name
from (select distinct _delivery, {columns} from {current} where {wanted}) r
join intakt_ledger.deliveries d on d.id = r._delivery join intakt_ledger.feeds f on f.id = d.feed_id
where d.feed_id = coalesce({feed}::integer, d.feed_id);

-- name: previous_options
select intakt_ledger.document(options_id) from intakt_ledger.deliveries
where feed_id = %(feed)s and state = 'written' and place is null order by id desc limit 1;

-- name: undone
-- A standing delivery that had ended a revision which this one writes again. A file that goes back to its own earlier
-- values is no older export.
select min(d.name)
from {current} r
join {history} h on ({theirs}) = ({ours}) and h._hash = r._hash and h._until_id < {write_id}
join intakt_ledger.writes w on w.id = h._until_id and w.kind = 'parse'
join intakt_ledger.job_deliveries j on j.job_id = (w.origin ->> 'job')::bigint
join intakt_ledger.deliveries d on d.id = j.delivery_id and d.state = 'written'
where r._delivery = %(delivery)s and r._write_id = {write_id}
group by j.job_id having bool_and(d.name <> %(name)s) limit 1;

-- name: overwritten
select d.name from {history} h join intakt_ledger.deliveries d on d.id = h._delivery
where h._until_id = {write_id} and d.feed_id = %(feed)s and d.id <> all(%(older)s::bigint[]) limit 1;

-- name: any_overwritten
select exists (select from {history} where _until_id = {write_id} and _delivery = %(delivery)s);

-- name: files
select d.id, d.name, coalesce(d.modified_at > own.modified_at + %(margin)s, false)
from intakt_ledger.deliveries d, intakt_ledger.deliveries own
where own.id = %(delivery)s and d.id = any(%(others)s::bigint[]) order by d.id;
