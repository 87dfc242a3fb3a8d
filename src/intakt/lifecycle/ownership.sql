-- name: foreign_keys
-- Between the ledger's own tables: the table, its columns, the parent, the parent's columns, and whether it must be set.
select child.relname, array_agg(a.attname::text order by k.place), parent.relname,
       array_agg(p.attname::text order by k.place), bool_and(a.attnotnull)
from pg_constraint c
join pg_class child on child.oid = c.conrelid and child.relnamespace = 'intakt_ledger'::regnamespace
join pg_class parent on parent.oid = c.confrelid and parent.relnamespace = child.relnamespace
cross join unnest(c.conkey, c.confkey) with ordinality as k (own, referred, place)
join pg_attribute a on a.attrelid = c.conrelid and a.attnum = k.own
join pg_attribute p on p.attrelid = c.confrelid and p.attnum = k.referred
where c.contype = 'f' and c.conparentid = 0
group by c.oid, child.relname, parent.relname
order by child.relname;

-- name: is_tenant
id = {tenant};

-- name: refers_to_owned
({columns}) in (select {parent_columns} from intakt_ledger.{parent} where {owned});

-- name: deletion
{step} as (delete from intakt_ledger.{table} where {owned});

-- name: all_at_once
with {deletions} select;
