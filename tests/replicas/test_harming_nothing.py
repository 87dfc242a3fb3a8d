"""No statement at the source fails because its tables are published, whether the feed runs or not."""

import re
import shlex
import subprocess
from contextlib import closing

import pytest
from support.place import Place, wait_until
from support.replicas import Origin, await_equal, newest_programs
from support.running import run_thread

pytestmark = pytest.mark.long
KEYED = "create table {0} (id int primary key, v text)"
LOSSES = {
    "dropped_key": (KEYED, "alter table {0} drop constraint {0}_pkey"),
    "dropped_column": (KEYED, "alter table {0} drop id"),
    "nothing": (KEYED, "set session_replication_role = replica; alter table {0} replica identity nothing"),
    "was_full": (
        "create table {0} (id int, v text); alter table {0} replica identity full",
        "alter table {0} replica identity default",
    ),
    "by_cascade": ("create domain d as int; create table {0} (id d primary key, v text)", "drop domain d cascade"),
    "parted": (
        f"{KEYED} partition by hash (id); create table p0 partition of {{0}} for values with (modulus 2, remainder 0);"
        "create table p1 partition of {0} for values with (modulus 2, remainder 1)",
        "alter table {0} drop constraint {0}_pkey",
    ),
    "for_a_while": (KEYED, "alter table {0} set unlogged; update {0} set v = 'u'; alter table {0} set logged"),
}


def publishes_updates(origin):
    return bool(origin.execute("select 1 from pg_publication_tables where pubname !~ 'inserts'"))


@pytest.mark.parametrize("role", ["superuser", "replication"])
def test_no_update_fails_after_a_key_has_gone_while_the_feed_is_stopped(place, source_server, role):
    with closing(Origin(source_server, place, role, is_guarded=role != "superuser")) as origin:
        for table, (making, _) in LOSSES.items():
            origin.execute(making.format(table), f"insert into {table} values (1, 'a'), (2, 'a'), (3, 'a')")
        origin.follow()
        assert publishes_updates(origin)
        for table, (_, losing) in LOSSES.items():
            origin.administer(f"{losing.format(table)}; update {table} set v = 'b'")
        origin.follow()
        origin.assert_equal(*LOSSES)
        assert len(place.api.release("shop")) == 3 + (role == "superuser") and place.api.release("shop") == []
        assert not origin.execute("select 1 from pg_publication")
        assert bool(origin.execute("select 1 from pg_event_trigger")) == (role != "superuser")


def test_no_update_fails_while_the_identitys_index_is_dropped_concurrently(place, origin):
    origin.execute(
        "create table t (id int not null, v text); create unique index i on t (id); insert into t values (1, 'a')",
        "alter table t replica identity using index i",
    )
    origin.follow()
    assert "ADD UNIQUE USING INDEX" in " ".join(place.api.check()[0].notices)
    with origin.connect() as reader, origin.connect(autocommit=True) as dropper:
        reader.execute("select from t")
        dropper.pgconn.send_query(b"drop index concurrently i")
        wait_until(lambda: origin.execute("select 1 from pg_index where not indisvalid"), "the index to be disabled")
        origin.execute("update t set v = 'b'")
        reader.rollback()
        list(iter(dropper.pgconn.get_result, None))
    origin.follow()
    origin.assert_equal("t")


def test_a_plain_role_polls_until_the_command_that_check_names_has_been_run(place, source_server):
    with closing(Origin(source_server, place, is_guarded=False)) as origin:
        origin.execute(KEYED.format("t"), "insert into t values (1, 'a')")
        origin.follow()
        notice = " ".join(place.api.check()[0].notices)
        assert "it polls" in notice and not origin.slot() and not origin.execute("select 1 from pg_publication")
        origin.configure(method="follow")
        assert "event trigger" in origin.failure() and not origin.execute("select 1 from pg_publication")

        program, *arguments = shlex.split(re.search("`(psql .*?)`", notice)[1])
        where = dict(re.findall(r"(host|port)=([^&]+)", source_server.socket_url()))
        as_admin = ["-U", "admin", "-h", where["host"], "-p", where["port"], "-v", "ON_ERROR_STOP=1"]
        subprocess.run([newest_programs() / program, *arguments, *as_admin], check=True)
        origin.configure()
        origin.follow()
        assert origin.slot() and publishes_updates(origin)

        with run_thread(place):
            origin.execute("update t set v = 'b'")
            await_equal(origin, "t")
            origin.administer("alter event trigger intakt_guard disable")
            wait_until(lambda: not publishes_updates(origin), "the table to be taken out")
        origin.execute("update t set v = 'c'")
        assert "event trigger" in origin.failure()
        subprocess.run([newest_programs() / program, *arguments, *as_admin], check=True)
        origin.follow()
        origin.assert_equal("t")


@pytest.mark.long
def test_another_kind_of_type_is_held_while_the_dataset_has_subscribers(source_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    owner = source_server.new_owner()
    place = Place(tmp_path, source_server.url(owner, owner))
    with closing(Origin(source_server, place)) as origin:
        origin.execute("create table t (id int primary key, day date); insert into t values (1, '2025-01-01')")
        origin.follow()
        place.execute("create publication onward for table shop.t")
        source_server.administer("select pg_create_logical_replication_slot('onward', 'pgoutput')", database=owner)
        origin.execute("alter table t alter day type timestamp; insert into t values (2, '2025-01-02 10:30')")
        assert "publication onward" in origin.failure()
        (held,) = place.api.jobs(state="held")
        place.api.retry_job(held.job, force=True)
        origin.follow()
        origin.assert_equal("t")
        source_server.administer("select pg_drop_replication_slot('onward')", database=owner)
