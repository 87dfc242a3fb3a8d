-- name: earlier_columns
-- Of the step's table in the target's latest journalled run, unless the target was dropped since.
select body #> array['pipeline', 'runs', '-1', 'sources', %(step)s::text, 'plan', 'dataset', 'columns']
from intakt_ledger.journal
where tenant_id = %(tenant)s and datasets @> array[%(target)s::text]
  and (body #> '{{pipeline,runs}}' is not null or body ->> 'action' = 'drop')
order by id desc limit 1;

-- name: rows
select {columns} from {scratch};
