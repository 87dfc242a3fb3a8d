-- name: masked
-- A replica's definition declares no column but those with a mask.
select name, definition #> '{{spec,columns}}' from intakt_ledger.datasets
where definition ->> 'replica_of' is not null and definition #> '{{spec,columns}}' is not null;

-- name: with_forgotten
select array(select distinct dataset from intakt_ledger.forgotten_values);
