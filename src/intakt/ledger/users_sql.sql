-- name: settings
select current_setting('role'), current_setting('search_path');

-- name: set
select set_config('role', %(role)s, true), set_config('search_path', %(path)s, true);
