-- name: jobs
with own as (select id from intakt_ledger.feeds where tenant_id = %(tenant)s)
select array(
    select l.job_id from intakt_ledger.deliveries d join intakt_ledger.job_deliveries l on l.delivery_id = d.id
    where d.sha256 = any(%(hashes)s::text[]) and d.feed_id in (table own)
    union
    select j.id from intakt_ledger.jobs j, unnest(%(values)s::text[]) value
    where j.feed_id in (table own) and (j.error is not null or j.outcome is not null) and strpos(concat(j.error, j.outcome), value) > 0
    union
    select j.id from intakt_ledger.job_events e join intakt_ledger.jobs j on j.id = e.job_id, unnest(%(values)s::text[]) value
    where j.feed_id in (table own) and strpos(e.detail, value) > 0
    order by 1
);

-- name: outcomes
select id, outcome from intakt_ledger.jobs where id = any(%(jobs)s::bigint[]) and outcome is not null;

-- name: put_outcome
update intakt_ledger.jobs set outcome = %(outcome)s where id = %(id)s;

-- name: pipeline_reports
select id, report from intakt_ledger.pipeline_runs where job_id = any(%(jobs)s::bigint[]);

-- name: put_pipeline_report
update intakt_ledger.pipeline_runs set report = %(report)s where id = %(id)s;

-- name: clear_errors
-- A feed's report may repeat its job's error. A running feed makes a new one at once.
with events as (
    update intakt_ledger.job_events set detail = %(gone)s
    where job_id = any(%(jobs)s::bigint[]) and event in ('held', 'failed') and detail <> %(gone)s
), reports as (
    update intakt_ledger.feed_reports r set report = (report::jsonb || jsonb_build_object('cause', %(gone)s::text))::json
    from intakt_ledger.jobs j
    where j.id = any(%(jobs)s::bigint[]) and j.feed_id = r.feed_id and j.error is not null and report ->> 'cause' is not null
)
update intakt_ledger.jobs set error = %(gone)s where id = any(%(jobs)s::bigint[]) and error <> %(gone)s;

-- name: remnants
with own as (select id, name from intakt_ledger.feeds where tenant_id = %(tenant)s)
select place, text from (
    select 'the name of delivery ' || d.id, concat(d.name, ' ', d.place) from intakt_ledger.deliveries d join own f on f.id = d.feed_id
    union all
    select 'the cursor of the feed ' || f.name, concat(c.name, ' ', c.value) from intakt_ledger.cursors c join own f on f.id = c.feed_id
    union all
    select 'the last report of the feed ' || f.name, r.report::text from intakt_ledger.feed_reports r join own f on f.id = r.feed_id
    union all
    select 'the error of run ' || r.run_id, r.error from intakt_ledger.sync_runs r join own f on f.id = r.feed_id
    union all
    select 'the report of run ' || id, report::text from intakt_ledger.pipeline_runs where tenant_id = %(tenant)s
    union all
    select 'a declaration or the options of a delivery', body::text from intakt_ledger.documents where tenant_id = %(tenant)s
    union all
    select 'the id of a batch', batch from intakt_ledger.batch_states where tenant_id = %(tenant)s
) texts (place, text)
where exists (select from unnest(%(values)s::text[]) value where strpos(text, value) > 0);
