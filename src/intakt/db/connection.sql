-- name: settings
-- A role's own defaults must not weaken a promise, cut a load short, or change how a value is read.
set timezone = 'UTC'; set datestyle = 'ISO, YMD'; set intervalstyle = 'postgres'; set bytea_output = 'hex';
set standard_conforming_strings = on; set extra_float_digits = 1; set jit = off; set work_mem = '32MB';
set default_transaction_isolation = 'read committed';
set statement_timeout = 0; set lock_timeout = 0; set idle_session_timeout = 0; set idle_in_transaction_session_timeout = 0;
select set_config('transaction_timeout', '0', false) where current_setting('transaction_timeout', true) <> '0';
select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off';

-- name: act_as_owner
-- What a member of the ledger's owner makes must belong to that owner too, or the other members could not write it.
select coalesce((
    select set_config('role', pg_get_userbyid(nspowner), false) from pg_namespace
    where nspname = 'intakt_ledger' and current_setting('is_superuser') = 'off' and pg_get_userbyid(nspowner) <> current_user
      and pg_has_role(nspowner, case when current_setting('server_version_num')::int < 160000 then 'member' else 'set' end)
), current_user);
