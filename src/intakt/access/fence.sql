-- name: take_turn
-- Two grants on one object at once would fail.
select pg_advisory_xact_lock(hashtextextended('intakt fence', 0));

-- name: role_exists
select true from pg_roles where rolname = %(name)s;

-- name: may_become
select pg_has_role(oid, case when current_setting('server_version_num')::int < 160000 then 'member' else 'set' end)
from pg_roles where rolname = %(name)s;

-- name: may_create_roles
select rolsuper or rolcreaterole from pg_roles where rolname = current_user;

-- name: create_role
create role {role} nologin;

-- name: join_role
grant {role} to {owner};

-- name: grant_books
-- What a read at a write and a record's history look up.
grant usage on schema intakt_ledger, intakt_history, intakt_at to {role};
grant select on intakt_ledger.writes, intakt_ledger.changes, intakt_ledger.write_counter, intakt_ledger.tenants,
    intakt_ledger.datasets, intakt_ledger.deliveries to {role};

-- name: is_fenced
select true from pg_class c join pg_policy p on p.polrelid = c.oid and p.polname = 'intakt_tenants'
join pg_roles r on r.rolname = %(name)s and r.oid = any(p.polroles)
where c.oid = %(relation)s::regclass and c.relrowsecurity and has_table_privilege(r.oid, c.oid, 'select');

-- name: name
select name from intakt_ledger.tenants where id = %(id)s;

-- name: may_use_schema
select has_schema_privilege(%(name)s::name, %(schema)s::text, 'usage');

-- name: grant_schema
grant usage on schema {schema} to {role};

-- name: put_up
-- With no tenants named, the role sees nothing.
drop policy if exists intakt_tenants on {relation};
create policy intakt_tenants on {relation} as restrictive to {role}
using ({tenant} = any(nullif(current_setting('intakt.tenants', true), '')::text[]));
grant select on {relation} to {role};

-- name: enter
select set_config('intakt.tenants', %(tenants)s::text[]::text, true), set_config('role', %(name)s, true),
       set_config('transaction_read_only', 'on', true);
