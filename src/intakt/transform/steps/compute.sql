-- name: affected_by
(with changed as not materialized ({changed}) select {typed} from {affects} _affected ({scope}));

-- name: affected
select distinct * from ({each}) _parts where {known} order by {scope};

-- name: parts
select {scope} from {rows} _parts;

-- name: stray
({given}) except ({parts}) limit 1;

-- name: affects_any
with changed as not materialized ({changed}) select true as found from {affects} _affected limit 1;
