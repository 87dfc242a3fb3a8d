-- Gives each farm's feed a client, and copies its last run with that run's books until there are %(runs)s.
-- The copies have no records of their own, and serve only to be listed and counted.
select set_config('intakt.writing', 'on', false);

insert into intakt_ledger.clients (tenant_id, name, token_hash, created_by)
select tenant_id, 'PC', sha256(id::text::bytea), 'benchmark' from intakt_ledger.feeds;

insert into intakt_ledger.sync_feeds (feed_id, client_id, software, options, cron, timezone, due_at, last_success_at)
select f.id, c.id, 'delpro_report', '{}', '0 3 * * *', 'UTC',
       now() + case when f.id %% 20 = 0 then interval '-2 days' else interval '1 day' end, now()
from intakt_ledger.feeds f join intakt_ledger.clients c using (tenant_id);

create temporary table copies as
select d.id as delivery, j.id as job, j.write_id, d.feed_id, f.tenant_id, 1000000 + row_number() over (order by n, d.id) as id
from intakt_ledger.deliveries d join intakt_ledger.feeds f on f.id = d.feed_id
join intakt_ledger.job_deliveries l on l.delivery_id = d.id join intakt_ledger.jobs j on j.id = l.job_id,
generate_series(1, %(runs)s / (select count(*) from intakt_ledger.feeds) + 1) n
where d.id in (select max(id) from intakt_ledger.deliveries group by feed_id);

insert into intakt_ledger.runs (id, tenant_id, kind) select id, tenant_id, 'sync' from copies;

insert into intakt_ledger.sync_runs (run_id, feed_id, key, digest, reply) select id, feed_id, id, '', '{}' from copies;

insert into intakt_ledger.deliveries (id, run_id, feed_id, name, sha256, size, selection, state, options_id)
select c.id, c.id, d.feed_id, d.name, d.sha256, d.size, d.selection, d.state, d.options_id
from copies c join intakt_ledger.deliveries d on d.id = c.delivery;

insert into intakt_ledger.writes (id, number, tenant_id, kind, committed_at, origin)
select id, id, tenant_id, 'parse', clock_timestamp(), jsonb_build_object('job', id) from copies order by id;

update intakt_ledger.write_counter set number = (select max(id) from copies);

insert into intakt_ledger.changes
select w.dataset_id, w.tenant_id, c.id, c.id, w.read, 0, 0, w.read, 0, 0, 0, 0, w.records
from copies c join intakt_ledger.changes w using (write_id);

insert into intakt_ledger.jobs (id, feed_id, instructions_id, attended, state, attempt, finished_at, write_id, outcome)
select c.id, j.feed_id, j.instructions_id, false, 'done', 1, now(), c.id, intakt_ledger.outcome_of(j)
from copies c join intakt_ledger.jobs j on j.id = c.job;

insert into intakt_ledger.job_deliveries select id, id, false from copies;

insert into intakt_ledger.skip_counts
select c.id, c.id, s.dataset, s.scope, s.reason, s.column_name, s.count, s.detail
from copies c join intakt_ledger.skip_counts s on s.job_id = c.job;

update intakt_ledger.jobs set state = 'dead', error = 'made up'
where id in (select max(id) from copies where feed_id %% 25 = 0 group by feed_id);
