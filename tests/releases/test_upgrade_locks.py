"""An upgrade builds its indexes before it locks out anybody who reads a dataset, now or at a write."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from releases.stored import FOLDER
from releases.test_releases import restore
from support.place import wait_until

WATCH = """
create table built (locked text[]);
create function note_locks() returns event_trigger language plpgsql as $$ begin
    insert into public.built select array(
        select relname::text from pg_locks join pg_class c on c.oid = relation
        where pid = pg_backend_pid() and mode = 'AccessExclusiveLock' and relkind in ('r', 'p') and (
            relnamespace <> 'intakt_ledger'::regnamespace
            or relname in ('datasets', 'writes', 'changes', 'tenants', 'write_counter')
        )
    ) from pg_event_trigger_ddl_commands() where schema_name <> 'intakt_ledger';
end $$;
create event trigger watch on ddl_command_end when tag in ('CREATE INDEX') execute function note_locks()
"""


@pytest.mark.long
def test_no_index_of_a_dataset_is_built_while_its_readers_are_locked_out(embedded):
    url = embedded.api.database_url()
    restore(FOLDER / "0.1.0.tar.xz", embedded)
    with psycopg.connect(url, autocommit=True) as db:
        db.execute(WATCH)
        assert embedded.api.log()
        assert db.execute("select distinct locked from built").fetchall() == [([],)]
        identities = "select relreplident::text from pg_class where oid = 'intakt_history.milk'::regclass"
        assert db.execute(identities).fetchall() == [("f",)]


@pytest.mark.long
def test_readers_pass_while_it_waits_for_one_that_reads_at_a_write(embedded):
    url, query = embedded.api.database_url(), "select count(*) from intakt_at.milk(5)"
    restore(FOLDER / "0.1.0.tar.xz", embedded)
    with ThreadPoolExecutor() as threads, psycopg.connect(url) as reader:
        before = reader.execute(query).fetchall()
        upgrade = threads.submit(embedded.api.log)
        with psycopg.connect(url, autocommit=True, options="-c lock_timeout=20s") as other:
            pausing = "select from pg_stat_activity where wait_event = 'PgSleep'"
            wait_until(lambda: other.execute(pausing).rowcount, "a pause between two tries")
            assert other.execute(query).fetchall() == before and not upgrade.done()
        reader.commit()
        assert upgrade.result()
