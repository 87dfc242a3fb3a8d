-- name: answer
select case when last_form = %(form)s
             and clock_timestamp() < last_form_at + case when led_to = '' then %(longest)s else %(remembered)s end
       then led_to end
from intakt_ledger.sessions where token_hash = %(session)s for no key update;

-- name: take
update intakt_ledger.sessions set last_form = %(form)s, last_form_at = clock_timestamp(), led_to = ''
where token_hash = %(session)s;

-- name: answered
update intakt_ledger.sessions set last_form_at = clock_timestamp(), led_to = %(location)s
where token_hash = %(session)s and last_form = %(form)s;
