"""`intakt compare`."""

from contextlib import closing

import pytest
from support.commands import objects, refusal, run
from support.feeding import Feeding
from support.origins import Replicating, churning, running
from support.place import wait_until
from support.replicas import Origin, logical_server

from intakt import spool

TABLES = """create table o (id integer primary key, v text); insert into o values (1, 'a'), (2, 'b'), (3, 'c');
            create table notes (v text); insert into notes values ('x'), ('x'), ('y')"""
CHANGES = "update o set v = null where id = 1; delete from o where id = 2; insert into o values (4, 'd')"


@pytest.fixture(scope="module")
def followed_server():
    with logical_server() as server:
        yield server


@pytest.fixture
def followed(followed_server, place, monkeypatch):
    with closing(Origin(followed_server, place)) as origin:
        monkeypatch.setenv("ORIGIN_URL", origin.url)
        origin.address = {"url": {"env": "ORIGIN_URL"}}
        yield origin


def test_it_names_the_records_that_differ_and_mends_them(place, sqlite, monkeypatch):
    monkeypatch.setattr(spool, "BUCKET_BYTES", 0)  # as for a large table
    sqlite.execute(TABLES)
    feed = Replicating(place, sqlite)
    assert "has not run yet" in refusal(place, "compare", "f")
    feed.once()
    assert "agree (rows: 6, datasets: 2" in run(place, "compare", "f").stderr
    sqlite.execute(f"{CHANGES}; insert into notes values ('x')")
    ended = run(place, "compare", "f", status=1)
    assert ended.stdout.splitlines() == [
        "shop.notes: v=x: only in the source",
        "shop.o: id=1: has other values",
        "shop.o: id=4: only in the source",
        "shop.o: id=2: only in the dataset",
    ]
    assert "not running" in ended.stderr and feed.delivered() == [6]
    (found,) = objects(place, "compare", "f", "--limit", "1", status=1)
    assert (found["differing"], len(found["records"])) == (4, 1)
    mended = place.api.compare("f", mend=True)
    assert mended.agrees and mended.mended == 4 and feed.delivered() == [6, 4]
    assert place.rows("select id, v from shop.o") == [(1, None), (3, "c"), (4, "d")]


@pytest.mark.parametrize(
    ("dataset", "read"),
    [
        ({"key": "id", "columns": {"w": {"source": "v"}}}, {"table": "o", "cursor": "id"}),
        ({"key": "id", "mode": "snapshot"}, {"query": "select id, v w from o"}),
        ({"mode": "snapshot"}, {"query": "select id, v w from o"}),
    ],
)
@pytest.mark.long
def test_a_database_feed_is_compared_as_its_dataset_is_declared(place, postgres, dataset, read):
    postgres.execute(TABLES)
    feed = Feeding(place, postgres.source | read, dataset)
    feed.once()
    place.tamper("delete from t where id = 3")
    (record,) = place.api.compare("f").records
    assert (record.difference, record.key["id"]) == ("missing", "3")
    assert place.api.compare("f", mend=True).agrees
    postgres.execute(CHANGES)
    assert place.api.compare("f").differing == (3 if "key" in dataset else 4)
    assert place.api.compare("f", mend=True).agrees
    assert place.rows("select id, w from t") == [(1, None), (3, "c"), (4, "d")]


def test_a_value_that_the_dataset_cannot_hold_is_a_difference(place, sqlite):
    sqlite.execute(TABLES)
    Feeding(place, sqlite.source | {"table": "o"}, {"key": "id", "columns": {"v": {"allowed": ["a", "b"]}}}).once()
    assert "cannot hold 1 value of the source, such as 'c' in v" in run(place, "compare", "f", status=1).stdout


def test_another_source_is_refused(place):
    place.file("in/a.csv", "v\n1\n")
    Feeding(place, {"type": "directory", "path": "in", "settle_seconds": 0}).once()
    assert "only a source of the type" in refusal(place, "compare", "f", status=2)


@pytest.mark.long
def test_a_running_feed_is_asked_to_catch_up(place, sqlite):
    sqlite.execute(TABLES)
    feed = Feeding(place, sqlite.source | {"table": "o", "cursor": "id", "poll_seconds": 3600}, {"key": "id"})
    feed.configure(compare_seconds=3600)
    with running(place):
        wait_until(feed.values, "the first pull")
        sqlite.execute(CHANGES)
        assert [(each.difference, each.key) for each in place.api.compare("f").records] == [("extra", {"id": "2"})]
        assert place.api.compare("f", mend=True).mended == 1


@pytest.mark.long
def test_a_followed_replica_is_compared_and_mended_while_its_source_takes_writes(place, followed):
    followed.execute(TABLES)
    Replicating(place, followed)
    with churning(followed), running(place):
        wait_until(lambda: len({entry.write for entry in place.api.log()}) >= 3, "three writes")
        assert followed.slot() and place.api.compare("f").agrees
        place.tamper("delete from shop.o where id = 2")
        found = place.api.compare("f")
        assert [(each.dataset, each.difference, each.key) for each in found.records] == [
            ("shop.o", "missing", {"id": "2"})
        ]
        assert place.api.compare("f", mend=True).agrees


@pytest.mark.long
def test_a_value_that_was_altered_with_sql_is_found_and_put_back(place, followed):
    followed.execute(TABLES)
    Replicating(place, followed).once()
    place.tamper("update shop.o set v = 'forged' where id = 1")
    assert run(place, "compare", "f", status=1).stdout == "shop.o: id=1: has other values\n"
    run(place, "compare", "f", "--mend")
    assert place.rows("select v from shop.o where id = 1") == [("a",)]


@pytest.mark.long
def test_a_polled_replica_starts_to_follow_once_it_may(place, followed):
    followed.execute(TABLES)
    followed.administer(f"alter role {followed.name} noreplication")
    feed = Replicating(place, followed)
    assert "lacks the right to replicate" in feed.once() and not followed.slot()
    followed.administer(f"alter role {followed.name} replication")
    followed.execute(CHANGES)
    assert "it polls" not in feed.once() and followed.slot() and place.api.compare("f").agrees
    assert "has a slot" in feed.once(1, method="poll")
    run(place, "release", "f")
    followed.execute("drop table notes; delete from o where id = 1")
    assert "it polls" in feed.once(method="poll") and place.api.compare("f").agrees
    assert place.rows("select id from shop.o") == [(3,), (4,)] and place.rows("select v from shop.notes") == []


@pytest.mark.long
def test_a_dataset_with_children_is_sent_all_rows_in_place_of_a_comparison(place, postgres):
    postgres.execute("create table o as select id, array[id] items from generate_series(1, 200) id")
    source = postgres.source | {"table": "o", "cursor": "id", "look_back": 1}
    feed = Feeding(place, source, {"key": "id", "children": {"items": "items"}})
    feed.once()
    postgres.execute("update o set items = '{7}' where id = 1")
    feed.once()
    assert place.rows("select value from items where t_id = 1") == [(7,)]
    assert "children" in refusal(place, "compare", "f", status=2) and "children" in feed.once(1, deleted_rows="remove")
