-- name: rests_on_files
-- Whether each of these datasets stands as a run of this recipe left it, and that run read no other table.
select bool_and(coalesce((
    select body #>> '{{write,origin,version}}' = %(version)s and body #> '{{pipeline,amends}}' is null
           and json_array_length(body #> '{{pipeline,runs,0,reads}}') = 0
    from intakt_ledger.journal where tenant_id = %(tenant)s and (datasets @> array[name] or kind = 'rebuild')
    order by id desc limit 1
), false))
from unnest(%(datasets)s::text[]) name;

-- name: add_run
insert into intakt_ledger.runs (id, tenant_id, kind)
values (coalesce(%(id)s, nextval('intakt_ledger.runs_id_seq')), %(tenant)s, 'pipeline') returning id;

-- name: size
select pg_total_relation_size(%(table)s::regclass);
