-- name: lists_skips
select step is not null from intakt_ledger.datasets where name = %(name)s;

-- name: skips
select w.number, s.reason, s.text, (select to_jsonb(_key) - 'reason' - 'text' from (select {identity}) _key)::text,
       nullif({column}, '')
from {rows} s join intakt_ledger.writes w on w.id = s._write_id
where w.number = coalesce({write}, w.number) order by w.number, {identity};
