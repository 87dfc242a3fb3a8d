"""Following PostgreSQL's log: the ways in which change capture is known to go wrong, each on a real server."""

import re
import shutil
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from support.place import Place, wait_until
from support.replicas import Origin, await_equal, changes, deliveries, last_write, logical_server, newest_programs
from support.running import Run, run_thread
from support.wire import recording

from intakt.sources.replica.postgres import audit
from intakt.sources.replica.postgres.slot import Slot

long = pytest.mark.long
LARGE = "(select string_agg(md5(n::text), '') from generate_series(1, 400) n)"


def peak_megabytes(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) // 1024


def test_one_line_of_yaml_keeps_a_database_in_step(place, origin, new_database):
    origin.execute(
        "create table customer (id int primary key, name varchar(20), since timestamp(0), tags text[])",
        "create table purchase (id bigint, line smallint, customer int, price numeric(8,2), primary key (id, line))",
        "create table empty (id uuid primary key, flag boolean)",
        """create schema "Sales"; create table "Sales"."OrderLine" ("OrderID" int primary key, "_x" int)""",
        "insert into customer values (1, 'Zoë', now(), '{a,\"b c\"}'), (2, '', null, null)",
        """insert into "Sales"."OrderLine" values (1, 2)""",
    )
    origin.follow()
    first = last_write(place)
    origin.execute(
        "insert into customer values (3); insert into purchase values (1, 1, 3, 9.5); delete from customer where id = 1"
    )
    origin.follow()

    assert (first, last_write(place)) == (1, 2)
    for table in ("customer", "purchase", "empty"):
        origin.assert_equal(table)
        origin.assert_same_types(table)
    assert place.rows("select order_id, x from shop.sales_order_line") == [(1, 2)]
    assert place.rows("select id from shop.customer", at=first) == [(1,), (2,)]
    assert place.api.why("shop.purchase", [1, 1])[0].original == "I\t1\t1\t3\t9.50"
    assert not place.api.verify(deep=True).problems

    rebuilt = Place(place.folder, new_database())
    assert not rebuilt.api.rebuild().stopped
    origin.execute("update customer set name = 'later'")
    origin.place = rebuilt
    origin.follow()
    origin.assert_equal("customer", "purchase")
    assert deliveries(rebuilt) == 3


def test_large_values_that_an_update_leaves_out_are_kept_also_when_the_key_changes(place, origin):
    origin.execute(
        "create table t (id int primary key, n int, body text, doc jsonb)",
        "create table whole (id int primary key, n int, body text); alter table whole replica identity full",
        "create table long_key (id text primary key, n int, body text)",
        "alter table long_key alter id set storage external",
        f"insert into t select id, 0, {LARGE} || E'\\t\\\\' || id, jsonb_build_array({LARGE}, id) "
        "from generate_series(1, 4) id",
        f"insert into whole values (1, 0, {LARGE}); insert into long_key values (left({LARGE}, 2400), 0, {LARGE})",
    )
    origin.follow()
    origin.execute(
        "update t set n = 1; update whole set n = 1, id = 2; update long_key set n = 1",
        "update t set id = 10 where id = 1; update t set id = 1 where id = 2; update t set id = 2 where id = 10",
        f"insert into t values (5, 0, {LARGE}, null); update t set id = 6 where id = 5",
        "update t set n = 2 where id = 6",
        "update t set doc = null where id = 3; update t set n = 3 where id = 3",
    )
    origin.follow()
    origin.assert_equal("t", "whole", "long_key")
    assert changes(place, "shop.long_key") == (0, 1, 0) and deliveries(place) == 2
    assert not place.api.verify(deep=True).problems


@long
def test_no_write_fails_on_a_table_without_a_key_and_all_its_changes_arrive(place, origin):
    tables = "bare", "whole", "nothing", "deferred", "by_index"
    origin.execute(
        "create table bare (id int, v text)",
        "create table whole (id int, v text); alter table whole replica identity full",
        "create table nothing (id int primary key, v text); alter table nothing replica identity nothing",
        "create table deferred (id int primary key deferrable, v text)",
        "create table by_index (id int not null, v text, constraint i unique (id))",
        "alter table by_index replica identity using index i",
        *(f"insert into {table} values (1, 'a'), (2, 'b'), (3, 'c')" for table in tables),
        "insert into bare values (1, 'a'); insert into whole values (1, 'a'), (1, 'a')",
    )
    definitions = "select relname, relreplident, xmin::text from pg_class where relnamespace = 'public'::regnamespace"
    before = sorted(origin.execute(definitions))
    origin.follow()
    assert sorted(origin.execute(definitions)) == before

    origin.execute(*(f"insert into {table} values (4, E'tab\\t')" for table in tables))
    origin.follow()
    origin.assert_equal(*tables)
    assert place.execute("select sum(read) from intakt_ledger.changes where number = 2") == [(len(tables),)]

    with origin.connect(autocommit=True) as db:  # it stays open, so the server's statistics may not tell yet
        for table in tables:
            db.execute(f"update {table} set v = case id when 2 then 'c' else 'b' end where id in (2, 3)")
        db.execute("delete from whole where ctid = (select min(ctid) from whole where id = 1)")
        db.execute("update deferred set id = id + 1; delete from by_index where id = 1")
        origin.follow()
    origin.assert_equal(*tables)
    assert changes(place, "shop.whole") == (2, 3, 3)
    assert not place.api.verify(deep=True).problems


@long
def test_a_running_feed_follows_tables_that_come_lose_their_keys_and_go(place, origin):
    origin.execute("create table t (id int primary key, v text); insert into t values (1, 'a')")
    with run_thread(place):
        await_equal(origin, "t")
        origin.execute("create table later (id int); insert into later values (1), (2)")
        await_equal(origin, "later")
        origin.execute("delete from later where id = 1; alter table t drop constraint t_pkey")
        wait_until(
            lambda: not origin.execute("select 1 from pg_publication_tables where pubname !~ 'inserts'"), "the move"
        )
        origin.execute("update t set v = 'b'")
        await_equal(origin, "t", "later")
        origin.execute("alter table later rename to renamed")
        await_equal(origin, "renamed")
        assert place.rows("select count(*) from shop.later") == [(0,)]
        place.api.drop_dataset("shop.renamed")
        await_equal(origin, "renamed")
    assert not place.api.verify(deep=True).problems


@long
@pytest.mark.parametrize("settings", [{}, {"exclude_columns": ["t.pin"]}])
def test_no_write_shows_the_other_tables_ahead_of_a_keyless_one_that_takes_updates(place, origin, settings):
    origin.administer(f"alter role {origin.name} set track_counts = off")
    origin.execute("create table t (id int primary key, pin text); create table total (n int)")
    origin.execute("insert into total values (0)")
    origin.configure(**settings)
    with run_thread(place), origin.connect(autocommit=True) as db:
        await_equal(origin, "total")
        while last_write(place) < 4:
            db.execute("insert into t select n from total; update total set n = n + 1; select pg_sleep(0.02)")
        assert "waits for a copy of total" in place.api.status().feeds[0].notice
    for write in range(1, 5):
        assert place.rows("select count(*) from shop.t", at=write) == place.rows("select n from shop.total", at=write)


@long
def test_a_keyless_table_is_not_fetched_again_until_any_of_its_rows_changes(place, origin, monkeypatch):
    monkeypatch.setattr(audit, "MOST_YOUNG_ROWS", 2)
    origin.execute("create table t (id int, v text); insert into t select generate_series(1, 50), 'old'")
    with recording(origin.server.port) as wire:
        origin.configure(port=wire.port)
        origin.follow()
        for statement, is_fetched in {
            "insert into t values (51, 'new')": False,
            "insert into t select generate_series(52, 60), 'new'": False,
            "vacuum full t": False,
            "insert into t values (61, 'new'); update t set v = 'young' where id = 61": True,
            "update t set v = 'settled' where id = 52": True,
            "delete from t where id = 2; insert into t values (62, 'new')": True,
        }.items():
            wire.connections.clear()
            origin.execute(statement)
            origin.follow()
            origin.assert_equal("t")
            assert (b"\told\n" in wire.received) == is_fetched, statement


@long
def test_an_idle_slot_advances_and_its_log_is_shown_and_one_command_removes_it(place, origin):
    origin.execute("create table t (id int primary key); create table busy (v text)")
    origin.configure(tables=["t"])
    origin.follow()
    origin.execute(f"insert into busy select {LARGE} from generate_series(1, 200)")
    assert place.json("status", status=0)[0]["retained_bytes"] > 2_000_000
    assert "of its source's log" in place.cli("status").stdout
    (end,) = origin.execute("select pg_current_wal_lsn()")[0]
    with Run(place) as run:
        wait_until(lambda: origin.slot(f"confirmed_flush_lsn >= '{end}'"), "the slot to advance")
        wait_until(lambda: run.metric("intakt_source_retained_bytes", feed="shop") is not None, "the metric")
        wait_until(lambda: run.metric("intakt_replica_lag_seconds", feed="shop") == 0, "the lag")
        assert "Stop its `intakt run`" in place.cli("release", "shop", status=2).stderr
    assert deliveries(place) == 1
    assert "removed the slot intakt_shop_" in place.cli("release", "shop").stdout
    assert origin.slot() is None and not origin.execute("select 1 from pg_publication")
    origin.execute("insert into t values (1)")
    origin.follow()
    origin.assert_equal("t")


@long
def test_nothing_is_confirmed_before_it_is_stored_and_nothing_is_written_twice(place, origin):
    origin.execute("create table t (v int); alter table t replica identity full")
    origin.follow()
    name = origin.slot()
    origin.execute(f"select pg_copy_logical_replication_slot('{name}', 'behind')", "insert into t values (1)")
    (end,) = origin.execute("select pg_current_wal_lsn()")[0]
    is_confirmed = f"select confirmed_flush_lsn >= '{end}' from pg_replication_slots where slot_name = '{name}'"
    with place.session() as db, db.transaction():
        db.execute("lock table intakt_ledger.runs in share mode")
        with Run(place):
            waits = "select 1 from pg_locks where not granted and relation = 'intakt_ledger.runs'::regclass"
            wait_until(lambda: place.execute(waits), "the delivery to wait")
            origin.execute("select pg_sleep(1)")
            assert origin.execute(is_confirmed) == [(False,)]
    origin.follow()
    assert origin.execute(is_confirmed) == [(True,)]
    # A crash of the source can move a slot backwards.
    origin.execute(f"select pg_drop_replication_slot('{name}'), pg_copy_logical_replication_slot('behind', '{name}')")
    origin.follow()
    assert place.rows("select v from shop.t") == [(1,)] and deliveries(place) == 2


@long
@pytest.mark.parametrize(
    "harm",
    [
        "select pg_drop_replication_slot('{0}'); select pg_create_logical_replication_slot('{0}', 'pgoutput')",
        "select pg_drop_replication_slot('{0}')",
        "select pg_replication_slot_advance('{0}', pg_current_wal_lsn())",
        "drop publication {0}; update t set v = 'unseen' where id = 2",
        "alter publication {0} set (publish = 'insert'); update t set v = 'x' where id = 2",
        "alter publication {0} drop table t; update t set v = 'unseen' where id = 2",
    ],
)
def test_after_a_lost_slot_the_difference_is_written(place, origin, harm):
    origin.execute("create table t (id int primary key, v text); insert into t select generate_series(1, 100), 'a'")
    origin.follow()
    origin.execute("delete from t where id > 10; update t set v = 'b' where id = 2; insert into t values (0)")
    origin.execute(*harm.format(origin.slot()).split("; "))
    origin.follow()
    assert changes(place, "shop.t") == (1, 1, 90)
    origin.execute("update t set v = 'c'")
    origin.follow()
    origin.assert_equal("t")


@long
def test_a_slot_that_goes_just_before_it_is_read_stops_nothing(place, origin, monkeypatch):
    origin.execute("create table t (id int primary key)")
    origin.follow()
    origin.execute("insert into t values (1)")

    def drop_it_once(slot, usual=Slot.await_release):
        monkeypatch.setattr(Slot, "await_release", usual)
        origin.execute(f"select pg_drop_replication_slot('{slot.name}')")

    monkeypatch.setattr(Slot, "await_release", drop_it_once)
    origin.follow()
    origin.assert_equal("t")


@long
def test_interleaved_transactions_arrive_whole_in_the_order_of_their_commits(place, origin):
    origin.execute("create table t (id int primary key, v text); create table u (id int primary key)")
    origin.follow()
    with origin.connect() as early, origin.connect() as undone:
        early.execute("insert into u values (1)")
        undone.execute("insert into u values (2)")
        origin.execute("insert into t values (1, 'first')")
        origin.follow()
        assert place.rows("select id from shop.u") == []
        origin.execute("update t set v = 'second'")
        early.execute("update t set v = 'last'; savepoint s; delete from t; rollback to s")
        undone.rollback()
    origin.follow()
    assert place.rows("select v, u.id from shop.t, shop.u") == [("last", 1)]


@long
def test_the_copy_and_the_log_meet_exactly_while_transactions_are_open(place, origin):
    origin.execute("create table t (v int); alter table t replica identity full; create table u (id int primary key)")
    with origin.connect() as before, run_thread(place), origin.connect(autocommit=True) as db:
        before.execute("insert into t values (0)")
        for number in range(1, 400):
            db.execute("insert into t values (%s); ", [number])
            db.execute("select pg_sleep(0.005)")
            if number % 100 == 0:
                before.commit()
                before.execute(f"insert into u values ({number}); alter table u alter id type int using id + 1")
        before.commit()
        await_equal(origin, "t", "u")


@long
@pytest.mark.parametrize(
    "statements",
    [
        [
            "alter table t add column a int default 7, add column b timestamptz default clock_timestamp()",
            "alter table t alter n type int using n * 2",
            "alter table t rename v to w; update t set w = 'renamed' where id = 1",
        ],
        [
            "alter table t alter id type bigint, alter v type varchar(30); insert into t values (2 ^ 40)",
            "alter table t alter n type text using n || ' kg'",
            "alter table t drop v; insert into t values (9, 'x')",
            "alter table t add v date default '2024-02-29'",
            "alter table t add x int; insert into t values (10, 'y', null, 1); alter table t drop x",
            "alter table t rename n to x; alter table t rename v to n; alter table t rename x to v",
            "alter table t drop constraint t_pkey, add code serial primary key",
            "drop table t; create table t (id bigint primary key, v text); insert into t values (1, 'anew')",
        ],
    ],
)
def test_a_change_of_columns_arrives_although_it_sends_no_rows(place, origin, statements, new_database):
    origin.execute(
        "create table t (id int primary key, n int, v varchar(9)); insert into t values (1, 1, 'a'), (2, 2, 'b')",
        "create table other (id int primary key)",
    )
    origin.follow()
    for number, statement in enumerate(statements):
        origin.execute(f"insert into other values ({number})", statement, f"insert into other values (-1 - {number})")
        origin.follow()
        origin.assert_equal("t", "other")
        origin.assert_same_types("t")
        assert last_write(place) == number + 2 and changes(place, "shop.other") == (2, 0, 0)
    assert place.rows("select id from shop.t", at=1) == [(1,), (2,)]
    if "w" in origin.columns("t"):
        assert place.rows("select n, w from shop.t", at=1) == [(1, "a"), (2, "b")]
    assert not place.api.verify(deep=True).problems
    report = Place(place.folder, new_database()).api.rebuild()
    assert not (report.stopped or report.differing)


@long
def test_a_partitioned_table_is_one_dataset(place, origin):
    origin.execute(
        "create table t (id int, part int, v text, primary key (id, part)) partition by list (part)",
        "create table t1 partition of t for values in (1)",
        "create table t2 (v text, part int not null, id int not null)",
        "alter table t attach partition t2 for values in (2)",
        "create table parent (id int primary key); create table heir (primary key (id)) inherits (parent)",
        "insert into t values (1, 1, 'a'), (2, 2, 'b'), (3, 1, 'c'); insert into heir values (1)",
    )
    origin.follow()
    assert place.rows("select id from shop.parent") == [] and place.rows("select id from shop.heir") == [(1,)]
    for statement in (
        "update t set part = 2 where id = 1; update t set v = 'x' where id = 2",
        "create table t3 (like t); insert into t3 values (4, 3, 'd');"
        "alter table t attach partition t3 for values in (3)",
        "truncate t1",
        "alter table t detach partition t2",
        "truncate t; insert into t values (5, 1, 'e')",
    ):
        origin.execute(statement)
        origin.follow()
        origin.assert_equal("t")
    origin.assert_equal("t2")


@long
@pytest.mark.parametrize("version", ["oldest", "newest"])
def test_generated_columns_are_in_both_the_copy_and_the_log_or_in_neither(place, version):
    with logical_server(programs=newest_programs() if version == "newest" else None) as server:
        origin = Origin(server, place)
        is_sent = int(origin.execute("show server_version_num")[0][0]) >= 180000
        origin.execute(
            "create table t (id int primary key, twice int generated always as (id * 2) stored, v text)",
            "create table whole (id int, twice int generated always as (id * 2) stored)",
            "create table in_key (id int, twice int generated always as (id * 2) stored primary key)",
            f"create table virtual (id int, twice int generated always as (id * 2) {'' if is_sent else 'stored'})",
            "alter table whole replica identity full; alter table virtual replica identity full",
        )
        tables = "t", "whole", "in_key", "virtual"
        origin.execute(*(f"insert into {table} (id) values (1), (2)" for table in tables))
        origin.follow()
        origin.execute(*(f"update {table} set id = 3 where id = 2" for table in tables))
        origin.follow()
        for table in tables:
            has_it = is_sent and table != "virtual"
            assert ("twice" in place.types(f"shop.{table}")) == has_it
            assert not origin.differences(table, columns=["id", "twice"][: 1 + has_it])
        assert "generated columns of virtual, so they are left out: twice" in " ".join(place.api.check()[0].notices)


@long
def test_a_transaction_larger_than_memory_is_one_write(place, origin):
    origin.administer(f"alter role {origin.name} set wal_sender_timeout = '5s'")
    origin.execute("create table t (id int primary key, v text); insert into t values (0)")
    peaks = []
    for rows in (1000, 3000):
        origin.follow()
        before = last_write(place)
        origin.execute(f"insert into t select {rows} + n, repeat(md5(n::text), 3200) from generate_series(1, {rows}) n")
        with Run(place) as run:
            wait_until(lambda before=before: last_write(place) > before, "the write", 170)
            peaks.append(peak_megabytes(run.process))
            assert not run.said("retrying")
        assert changes(place, "shop.t") == (rows, 0, 0)
    assert peaks[1] - peaks[0] < 100  # of 200 MB more


def test_truncate_empties_a_dataset_in_its_turn_and_what_is_never_sent_is_named(place, origin):
    origin.execute(
        "create table t (id int primary key); create table bare (v int)",
        "insert into t select generate_series(1, 50); insert into bare values (1)",
        "create unlogged table scratch (v int); create view seen as select 1",
    )
    origin.follow()
    origin.execute("insert into t values (51); truncate t, bare; insert into t values (1), (99)", "vacuum full t")
    origin.follow()
    origin.assert_equal("t", "bare")
    assert changes(place, "shop.t") == (1, 0, 49)
    notices = " ".join(place.api.check()[0].notices)
    assert "not replicated: scratch, seen" in notices and "bare has no replica identity" in notices


VALUES = {
    "smallint": "-32768",
    "real": "1.1234567",
    "double precision": "0.1234567890123456789e-300",
    "numeric": "NaN",
    "numeric(5,-2)": "1200",
    "money": "-1234.5",
    "boolean": "f",
    "character(5)": "ab",
    "text": '\\ \t\n\r\b\f\v \\N \\u "é" \U0001f404',
    "bytea": "\\x005c0a",
    "date": "0044-03-15 BC",
    "timestamp(3)": "infinity",
    "timestamptz": "1880-01-02 03:04:05.678+09",
    "time with time zone": "24:00:00+05:30",
    "interval day to second(2)": "-1 day +2:03:04.5",
    "json": '{"b":  1, "b": 1e400}',
    "jsonb": '{"b": 1.50, "a": "\\t"}',
    "inet": "10.0.0.1",
    "bit(3)": "101",
    "point": "(0.1,0.2)",
    "tsvector": "a:1 fat:2B",
    "tstzrange": "[2024-01-01 00:00+01,)",
    "numeric(4,1)[]": "[0:1]={1.5,NULL}",
    "mood": "so so",
    "mood[]": '{"so so"}',
    "year": "1999",
    "year[]": "{1999}",
    "pair": '(,"so so")',
    "regclass": "pg_class",
}


@long
def test_values_and_types_are_exact_whatever_the_sources_settings(place, origin):
    settings = "datestyle = 'German'", "timezone = 'Asia/Tokyo'", "intervalstyle = sql_standard"
    for setting in (*settings, "extra_float_digits = -5", "bytea_output = escape", "client_encoding = latin1"):
        origin.administer(f"alter role {origin.name} set {setting}")
    origin.url += "?client_encoding=utf8"
    columns = ", ".join(f"c{number} {type_}" for number, type_ in enumerate(VALUES))
    origin.execute(
        "create type mood as enum ('so so'); create domain year as numeric(4); create type pair as (a int, b mood)",
        f"create table t (id int primary key, {columns}); alter table t replica identity full",
    )

    def insert(id_):
        with origin.connect() as db:
            db.execute(
                f"insert into t values ({id_}{', %s' * len(VALUES)}), (-{id_}{', null' * len(VALUES)})",
                [*VALUES.values()],
            )

    insert(1)
    origin.follow()
    insert(2)
    origin.follow()
    origin.assert_equal("t")
    types = list(place.types("shop.t").values())
    assert types[-6:] == ["text", "text[]", "numeric(4,0)", "numeric(4,0)[]", "text", "text"]
    assert types[5:9] == ["numeric(5,-2)", "money", "boolean", "character(5)"] and "json" in types

    # A copy finds equal what the log has brought, and a label that is renamed sends no rows.
    origin.execute("alter type mood rename value 'so so' to 'fine'", "update t set c3 = 1.50 where id = -2")
    origin.follow()
    origin.execute(f"select pg_drop_replication_slot('{origin.slot()}')")
    origin.follow()
    origin.assert_equal("t")
    assert last_write(place) == 3 and changes(place, "shop.t") == (0, 3, 0)
    assert not place.api.verify(deep=True).problems


@long
def test_the_source_can_shut_down_crash_and_fail_over_under_a_running_feed(place):
    with logical_server() as server, closing(Origin(server, place)) as origin, Run(place) as run:
        origin.execute("create table t (id int primary key)")
        for number, how in enumerate((signal.SIGINT, signal.SIGQUIT)):
            origin.execute(f"insert into t values ({number})")
            await_equal(origin, "t")
            server.stop(how)
            server.start()
        origin.execute("delete from t where id = 0")
        await_equal(origin, "t")
        assert changes(place, "shop.t") == (0, 1, 1) and not run.said("copies all tables anew")

        # On a new timeline, a position may name other transactions than it did.
        server.stop(signal.SIGINT)
        server.log.with_name("data").joinpath("standby.signal").touch()
        server.start()
        server.administer("select pg_promote()")
        origin.execute("insert into t values (5)")
        await_equal(origin, "t")
        assert run.said("copies all tables anew")


@long
def test_a_source_that_is_put_back_from_a_copy_of_its_disk_is_copied_anew(place):
    with logical_server() as server, closing(Origin(server, place)) as origin:
        data = server.log.with_name("data")
        origin.execute("create table t (id int primary key)")
        origin.follow()
        server.stop(signal.SIGINT)
        subprocess.run(["cp", "-a", data, data.with_name("copy")], check=True)
        server.start()
        origin.execute("insert into t values (1)")
        origin.follow()
        server.stop()
        shutil.rmtree(data)
        data.with_name("copy").rename(data)
        server.start()
        origin.execute("insert into t values (2)", "insert into t select generate_series(3, 2000)")
        origin.follow()
        origin.assert_equal("t")


@long
def test_names_and_labels_that_were_changed_and_changed_back_change_no_value(place, origin):
    swap = "alter table t rename a to x; alter table t rename b to a; alter table t rename x to b"
    origin.execute(
        "create type mood as enum ('calm'); create table m (id int primary key, v mood)",
        "create table t (id int primary key, a text, b text)",
    )
    origin.follow()
    origin.execute(swap, "insert into t values (1, 'a', 'b')", swap)
    origin.execute("alter type mood rename value 'calm' to 'still'", "insert into m values (1, 'still')")
    origin.execute("alter type mood rename value 'still' to 'calm'")
    origin.follow()
    origin.assert_equal("t", "m")


@long
@pytest.mark.parametrize("method", ["follow", "poll"])
def test_a_key_takes_another_spelling_of_its_value(place, origin, method):
    origin.execute(
        "create table t (n numeric, i interval, v int2vector, o oidvector, primary key (n, i))",
        "insert into t values (1.0, '1 day', '1 2', '3')",
    )
    origin.configure(method=method)
    origin.follow()
    origin.execute("update t set n = 1.00, i = '24 hours'")
    origin.follow()
    origin.assert_equal("t")
    assert not place.api.verify(deep=True).problems


NAMED = {
    "regclass": ("kin", "create table kin ()", "alter table kin rename to other"),
    "regclass[]": ("{s.kin}", "create schema s; create sequence s.kin", "alter schema s rename to other"),
    "regtype": ("mood", "create type mood as enum ()", "drop type mood"),
    "regprocedure": ("f()", "create function f() returns int return 1", "alter function f rename to g"),
    "regconfig": ("c", "create text search configuration c (copy = simple)", "drop text search configuration c"),
    "regnamespace": ("n", "create schema n", "alter schema n rename to m"),
    "regcollation": ("k", 'create collation k from "C"', "alter collation k rename to l"),
    "pointer": ("(v)", "create view v as select; create type pointer as (r regclass)", "alter view v rename to w"),
}


@long
def test_a_value_that_names_an_object_takes_its_new_name(place, origin):
    role = f"{origin.name}_friend"
    origin.administer(f"create role {role}")
    named = NAMED | {"regrole": (role, "select", f"alter role {role} rename to {role}_too")}
    named |= {"aclitem[]": (f"{{{role}=r/admin}}", "select", "select")}
    for number, (type_, (value, making, _)) in enumerate(named.items()):
        origin.execute(
            making,
            f"create table t{number} (id int primary key, v {type_}); insert into t{number} values (1, '{value}')",
        )
    origin.follow()
    for *_, renaming in named.values():
        origin.administer(renaming)
        origin.follow()
        assert place.api.compare("shop").agrees, renaming
    assert place.rows("select a.v, b.v from shop.t0 a, shop.t1 b") == [("public.other", ["other.kin"])]

    origin.execute("insert into t0 values (2, 'other')")
    origin.follow()
    assert place.execute("select read from intakt_ledger.changes order by number desc limit 1") == [(1,)]
    with origin.connect(autocommit=True) as db:
        db.execute("create temporary table fleeting (); insert into t0 values (4, 'fleeting')")
        origin.follow()
        assert place.rows("select v from shop.t0 where id = 4")[0][0].endswith(".fleeting")
        db.execute("drop table fleeting")
    origin.follow()
    assert place.api.compare("shop").agrees
    origin.execute("create table brief (); insert into t0 values (3, 'brief')", "drop table brief")
    origin.follow()
    assert place.rows("select v from shop.t0 where id = 3")[0][0].isdigit() and not place.api.verify(deep=True).problems


@long
@pytest.mark.parametrize("settings", [{}, {"exclude_columns": ["t.pin"]}, {"method": "poll"}])
def test_a_byte_that_is_no_utf_8_is_named_and_holds_nothing_up_once_it_is_corrected(place, source_server, settings):
    with closing(Origin(source_server, place, options="template template0 encoding sql_ascii")) as origin:
        origin.url += "?client_encoding=utf8"
        origin.configure(**settings)
        origin.execute("create table t (id int primary key, v text, pin text); insert into t values (1, 'Zoë')")
        origin.follow()
        origin.execute(r"insert into t values (2, E'Zo\xeb')")
        assert "t.v has bytes that are no UTF-8, as where id is '2'" in origin.failure()
        origin.execute("update t set v = 'Zoé' where id = 2")
        if "exclude_columns" in settings:
            origin.execute(r"update t set pin = E'\xff'")
        origin.follow()
        assert place.rows("select id, v from shop.t") == [(1, "Zoë"), (2, "Zoé")]
