-- name: role
select session_user;
