-- name: lock_file
select pg_advisory_xact_lock(hashtextextended('intakt file ' || %(tenant)s || ' ' || %(sha256)s, 0));

-- name: has_earlier_job
select exists (
    select from intakt_ledger.jobs j join intakt_ledger.feeds f on f.id = j.feed_id and f.tenant_id = %(tenant)s,
        json_each(intakt_ledger.document(j.instructions_id) -> 'targets') target
    where (j.state in ('queued', 'running') or (j.state in ('held', 'dead') and not j.attended))
      and j.id < %(job)s and target.value ->> 'dataset' = %(dataset)s
);
