-- name: settings
-- Values print as in Intakt's own database. A row that a policy would hide is an error, and no missing record.
-- A paused process loses its locks after ten minutes, and a wait for a lock never lasts long.
set timezone = 'UTC'; set datestyle = 'ISO, YMD'; set intervalstyle = 'postgres'; set bytea_output = 'hex';
set extra_float_digits = 1; set lc_monetary = 'C'; set search_path = pg_catalog; set standard_conforming_strings = on;
set row_security = off; set jit = off; set default_transaction_isolation = 'read committed';
set default_transaction_read_only = off; set statement_timeout = 0; set lock_timeout = '3s';
set idle_in_transaction_session_timeout = '10min'; set tcp_keepalives_idle = 60; set tcp_user_timeout = '10min';
select set_config(name, '0', false) from pg_settings where name in ('transaction_timeout', 'idle_session_timeout');

-- name: take_raw_text
set client_encoding = 'SQL_ASCII';

-- name: log_positions
select pg_current_wal_insert_lsn()::text, pg_current_wal_flush_lsn()::text;

-- name: commit_nothing
-- The commit of a transaction that has an id makes the server flush its log.
select pg_current_xact_id();
