-- name: has_history
select exists (select from intakt_ledger.journal) or exists (select from intakt_ledger.erasures);

-- name: referenced
-- A delivery in any state keeps its file: a failed or withdrawn one can still be parsed again.
select key from unnest(%(keys)s::text[], %(names)s::text[]) as file (key, name)
where exists (select from intakt_ledger.skip_counts s where s.detail = file.key)
   or exists (
       select from intakt_ledger.tenants t
       join intakt_ledger.feeds f on f.tenant_id = t.id
       join intakt_ledger.deliveries d on d.feed_id = f.id
       where t.name = %(tenant)s and d.sha256 = file.name
   );

-- name: unpaired_until
select unpaired_until from intakt_ledger.instance;
