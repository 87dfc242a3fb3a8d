"""Setting a replica up, choosing what it takes, and what an operator does to it."""

from contextlib import closing

import pytest
from support.place import wait_until
from support.postgres import PASSWORD, external_server
from support.replicas import Origin, changes, last_write
from support.running import configure, run_thread
from support.server import serving

from intakt import UsageError
from intakt.sources.replica.settings import table_names
from intakt.zstd import ZstdFile

long = pytest.mark.long


def archived(place):
    return b"".join(ZstdFile(path).read() for path in (place.home / "archive").rglob("*.zst")).decode()


def test_names_that_need_no_quotes_stay_and_all_others_are_distinct():
    tables = [("public", name) for name in ("a__b", "Order", "order", "2024", "sales_x", "é", "_prisma")]
    names = table_names([*tables, ("sales", "x"), ("sales", "y")], "public", {})
    assert len(set(names.values())) == len(names) and all(name.isidentifier() for name in names.values())
    expected = {"a__b": "a__b", "order": "order", "2024": "t_2024", "sales_x": "sales_x", "_prisma": "prisma"}
    assert {name: names["public", name] for name in expected} == expected and names["sales", "y"] == "sales_y"


@pytest.mark.parametrize(
    ("source", "feed", "datasets", "words"),
    [
        ({"url": "postgresql://me:secret@127.0.0.1/db"}, {}, {}, "holds a password"),
        ({"exclude_columns": ["password"]}, {}, {}, r"\*.password"),
        ({}, {"into": "shop.customer"}, {}, "names a schema"),
        ({}, {"options": {"decimal": ","}}, {}, "as they are"),
        ({}, {}, {"shop.customer": {"key": ["id"]}}, "is declared under `datasets`"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(place, source, feed, datasets, words):
    source = {"type": "replica", "url": "postgresql://me@127.0.0.1/db", **source}
    configure(place, {"shop": {"source": source, "into": "shop", **feed}}, datasets)
    with pytest.raises(UsageError, match=words):
        place.api.check()


@long
def test_globs_choose_tables_and_columns_and_what_is_left_out_is_stored_nowhere(place, origin):
    origin.execute(
        "create table person (id int primary key, name text, pin text); alter table person replica identity full",
        "create table wide (id int primary key, a1 text, a2 text, b text); create table audit_log (v text)",
        "insert into person values (1, 'Ann', 'hush'); insert into wide values (1, 'x', 'y', 'hush')",
        "insert into audit_log values ('hush')",
    )
    settings = {"exclude_tables": ["audit_*"], "columns": ["public.wide.a*"], "exclude_columns": ["*.PIN"]}
    origin.configure(**settings)
    origin.follow()
    origin.execute("update person set name = 'Bo'; update wide set a1 = 'z'; insert into audit_log values ('hush')")
    origin.follow()
    assert place.rows("select id, name from shop.person") == [(1, "Bo")]
    assert list(place.types("shop.wide")) == ["id", "a1", "a2"] and place.rows("select a1 from shop.wide") == [("z",)]
    assert place.execute("select count(*) from intakt_ledger.datasets") == [(2,)]

    origin.execute("alter table person rename pin to code")
    assert "matches no column" in origin.failure()
    origin.configure(**settings | {"exclude_columns": ["person.code"], "exclude_tables": ["audit_*", "wide"]})
    origin.follow()
    assert origin.execute("select tablename from pg_publication_tables") == [("person",)]
    assert place.rows("select a1 from shop.wide") == [("z",)]
    assert "Ann" in archived(place) and "hush" not in archived(place) and PASSWORD not in archived(place)


@long
def test_check_names_each_missing_right_and_makes_nothing(place, source_server):
    with closing(Origin(source_server, place, attributes="")) as origin:
        origin.configure(method="follow")

        def said():
            (checked,) = place.api.check()
            out = " ".join([checked.error or "ok", *checked.notices])
            assert PASSWORD not in out and not origin.slot() and not origin.execute("select 1 from pg_publication")
            return out

        assert "no table that the feed chooses" in said()
        origin.execute("create table own (id int primary key)")
        assert f"alter role {origin.name} replication" in said()
        origin.administer(f"alter role {origin.name} replication", "create table theirs (id int primary key)")
        assert "only the owner of public.theirs" in said()
        origin.administer(f"alter table theirs owner to {origin.name}")
        origin.execute("alter table own enable row level security, force row level security")
        assert "row-level security hides rows of public.own" in said()
        origin.administer(f"alter role {origin.name} bypassrls", f"alter database {origin.name} owner to admin")
        assert f"grant create on database {origin.name}" in said()
        origin.administer(f"grant create on database {origin.name} to {origin.name}")
        assert said().startswith("ok") and "max_slot_wal_keep_size" in said()

        origin.follow()
        origin.administer("create table newcomer (id int)")
        origin.execute("insert into own values (1)")
        assert "only the owner of public.newcomer" in origin.failure()
        origin.assert_equal("own")


@long
def test_check_names_each_setting_of_the_server_that_is_in_the_way(place):
    settings = {"max_replication_slots": 1, "synchronous_standby_names": "*", "synchronous_commit": "local"}
    with external_server(settings=settings) as server:
        origin = Origin(server, place)
        origin.configure(method="follow")
        origin.execute("create table t (id int primary key)")
        for said in (place.api.check()[0].error, origin.failure()):
            assert all(words in said for words in ("wal_level = logical", "slots to 2", "synchronous_standby_names"))
        assert not origin.execute("select 1 from pg_publication")


@long
def test_a_job_that_is_given_up_and_a_new_schema_each_bring_a_new_copy(place, origin):
    origin.execute("create table t (id int primary key, v int); insert into t values (1, 1), (2, 2)")
    origin.follow()
    place.execute("alter table shop.t add constraint small check (v < 10)")
    origin.execute("update t set v = 10 where id = 1; update t set v = 3 where id = 2")
    assert "is dead" in origin.failure()
    origin.execute("update t set v = 1 where id = 1")
    place.api.give_up_job(place.execute("select id from intakt_ledger.jobs where state = 'dead'")[0][0])
    origin.follow()
    origin.assert_equal("t")
    assert (last_write(place), changes(place, "shop.t")) == (2, (0, 1, 0))

    origin.configure(into="mirror")
    origin.follow()
    assert not origin.differences("t", "mirror.t") and not place.api.verify(deep=True).problems


@long
def test_a_slot_that_the_source_gave_up_for_its_size_is_made_anew(place, origin):
    origin.execute("create table t (id int primary key)")
    origin.follow()
    origin.administer("alter system set max_slot_wal_keep_size = 0", "select pg_reload_conf()")
    try:

        def is_lost():
            origin.execute("insert into t select count(*) from t")
            origin.administer("select pg_switch_wal()", "checkpoint")
            return origin.slot("wal_status") == "lost"

        wait_until(is_lost, "the slot to be lost")
    finally:
        origin.administer("alter system reset max_slot_wal_keep_size", "select pg_reload_conf()")
    origin.follow()
    origin.assert_equal("t")


@long
def test_the_console_shows_one_feed_with_its_tables_and_its_lag(place, origin):
    origin.execute("create table a (id int primary key); create table b (v text); insert into a values (1), (2)")
    origin.follow()
    ((feed,),) = place.execute("select id from intakt_ledger.feeds")
    with serving(place) as served, run_thread(place):
        person = served.administrator()
        page = wait_until(lambda: "Log kept" in (text := person.get(f"/feeds/{feed}").text) and text, "the report")
        wait_until(lambda: "Behind its source" in person.get(f"/feeds/{feed}").text, "the lag")
        assert "replicated into shop" in page and all(f"/datasets/shop.{name}/records" in page for name in "ab")
        pages = (
            "/overview",
            "/datasets/shop.a/records",
            "/datasets/shop.b/records",
            "/runs/1",
            "/jobs/1",
            "/deliveries/1",
        )
        assert [person.get(page).status_code for page in pages] == [200] * len(pages)


def test_a_pipeline_takes_no_replica(place):
    step = "{source: {type: replica, url: 'postgresql://me@127.0.0.1/db'}, into: t}"
    place.file("intakt.yaml", f"pipelines: {{P: {{steps: {{raw: {step}}}}}}}")
    with pytest.raises(UsageError, match="a replica has many tables"):
        place.api.check()


@long
@pytest.mark.parametrize("method", ["follow", "poll"])
def test_what_is_left_out_does_not_come_in_under_a_new_name(place, origin, method):
    origin.execute(
        "create table a (id int primary key, pin text); create table b (like a); create table vault (like a)",
        "insert into a values (1, 'hush'); insert into vault values (1, 'hush')",
    )
    settings = {"method": method, "exclude_columns": ["*.pin"], "exclude_tables": ["vault"]}
    origin.configure(**settings)
    origin.follow()
    origin.execute("alter table a rename pin to code")
    assert "a.pin, which is left out, may have been renamed to code" in origin.failure()
    settings["exclude_columns"] += ["a.code"]
    origin.configure(**settings)
    origin.follow()
    origin.execute("alter table vault rename to safe")
    assert "has vault, and the source has no such table" in origin.failure()
    origin.execute("alter table safe rename to vault; alter table b drop pin, add note text")
    origin.configure(
        **settings
        | {"columns": ["b.*", "b.note"], "exclude_tables": [], "tables": ["a", "b"], "exclude_columns": ["a.code"]}
    )
    origin.follow()
    assert "note" in place.types("shop.b") and "hush" not in archived(place)


@long
@pytest.mark.parametrize("method", ["follow", "poll"])
def test_a_table_keeps_its_dataset_whatever_else_comes(place, origin, method):
    origin.execute(
        "create schema sales; create table sales.orders (id int primary key); insert into sales.orders values (1)",
        "create table t (id int primary key) partition by list (id); create table t1 partition of t for values in (1)",
        "insert into t values (1)",
    )
    origin.configure(method=method)
    origin.follow()
    origin.execute("create table sales_orders (id int primary key); insert into sales_orders values (2)")
    origin.follow()
    assert place.rows("select id from shop.sales_orders") == [(1,)]
    ((other,),) = place.execute("select name from intakt_ledger.datasets where name like 'shop.sales_orders_%'")
    assert place.rows(f"select id from {other}") == [(2,)] and place.api.compare("shop").agrees
    origin.execute("create unlogged table t2 partition of t for values in (2)")
    assert "t2 is unlogged" in origin.failure() and place.rows("select id from shop.t") == [(1,)]
    assert not place.api.compare("shop").agrees


def test_a_parameter_that_libpq_does_not_know_is_named(place):
    source = {"type": "replica", "url": "postgresql://me@127.0.0.1:1/db?schema=public"}
    configure(place, {"shop": {"source": source, "into": "shop"}})
    assert "the parameter schema" in place.api.run(once=True, workers=1).feeds[0].cause
