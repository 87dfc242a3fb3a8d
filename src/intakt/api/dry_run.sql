-- name: latest
select case when a._hash is not null then to_jsonb(a.*) end, case when b._hash is not null then to_jsonb(b.*) end
from (select * from {history} where _until_id = (select currval('intakt_ledger.write_ids')) and {live}) a
full join (select * from {current} where _write_id = (select currval('intakt_ledger.write_ids')) and {live}) b
    using ({identity})
order by {identity} limit {limit};
