-- name: expect
insert into intakt_ledger.backlogs (feed_id, datasets) values (%(feed)s, %(datasets)s)
on conflict (feed_id) do update set datasets = excluded.datasets;

-- name: note
insert into intakt_ledger.backlogs as b (feed_id, datasets, seen_at, behind, delivered)
select %(feed)s, %(datasets)s, intakt_ledger.clock(), %(behind)s,
       coalesce(jsonb_object_agg(partition, (select max(id) from intakt_ledger.deliveries where feed_id = %(feed)s)), '{{}}')
from unnest(%(delivered)s::text[]) partition
on conflict (feed_id) do update
set (datasets, seen_at, behind, delivered) = (excluded.datasets, excluded.seen_at, excluded.behind, b.delivered || excluded.delivered);

-- name: give_up
update intakt_ledger.backlogs set datasets = array_remove(datasets, %(dataset)s)
where feed_id in (select id from intakt_ledger.feeds where tenant_id = %(tenant)s) and (seen_at >= %(since)s) is not true;

-- name: backlogs
-- One statement, so that a record on its way from the source to the queue is seen in one or the other.
select coalesce(f.first_name, f.name), b.feed_id is not null, b.seen_at, coalesce(b.behind, '{{}}'), j.id, j.state, d.received_at,
       array(select key from jsonb_each_text(b.delivered) where value::bigint >= d.id)
from intakt_ledger.feeds f
left join intakt_ledger.backlogs b on b.feed_id = f.id and %(dataset)s = any(b.datasets)
left join lateral (
    select id, state from intakt_ledger.jobs
    where feed_id = f.id and (state in ('queued', 'running') or (state in ('held', 'dead') and not attended))
      and kind = 'parse' and id is distinct from %(job)s
      and exists (select from json_each(intakt_ledger.document(instructions_id) -> 'targets') where value ->> 'dataset' = %(dataset)s)
    order by id limit 1
) j on true
left join intakt_ledger.deliveries d on d.id = (select min(delivery_id) from intakt_ledger.job_deliveries where job_id = j.id)
where f.tenant_id = %(tenant)s and (b.feed_id is not null or j.id is not null)
order by f.name;
