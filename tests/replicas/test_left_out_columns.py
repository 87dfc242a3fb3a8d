"""A column that is left out never leaves the source, as a proxy between the two shows."""

from contextlib import closing

import pytest
from support.place import wait_until
from support.replicas import Origin, changes, deliveries, logical_server, newest_programs
from support.running import run_thread
from support.wire import recording

from intakt.sources.replica.postgres import filtered_stream

pytestmark = pytest.mark.long
LARGE = "(select string_agg(md5(n::text), '') from generate_series(1, 3000) n)"
TABLES = """
    create table t (pin text, id int primary key, "n%_\\é" text, body text, pin_too text, twice int);
    create table whole (id int, pin text, v text); alter table whole replica identity full;
    create table bare (id int, pin text, v text);
    create table plain (id int primary key, v text);
    create table parts (id int primary key, pin text, v text) partition by range (id);
    create table low partition of parts for values from (0) to (10);
    create table high (v text, pin text, id int not null);
    alter table parts attach partition high for values from (10) to (99)
"""


@pytest.mark.parametrize("method", ["follow", "follow the newest", "poll"])
def test_no_copy_change_or_comparison_fetches_it(place, method):
    with (
        logical_server(programs=newest_programs() if "newest" in method else None) as server,
        recording(server.port) as wire,
    ):
        origin = Origin(server, place)
        origin.configure(port=wire.port, method=method.split()[0], exclude_columns=["*.pin*"])
        origin.execute(TABLES, "alter table t drop twice, add twice int generated always as (id * 2) stored")

        def after(*statements):
            origin.execute(*statements)
            origin.follow()
            assert place.api.compare("shop").agrees and b"hush" not in wire.received, statements

        def inserts(id_):
            return [
                f"insert into t values ('hush', {id_}, 'seen', {LARGE}, {LARGE} || 'hush')",
                *(f"insert into {each} values ({id_}, 'hush', 'seen {id_}')" for each in ("whole", "bare", "parts")),
                f"insert into plain (id, v) values ({id_}, 'seen')",
            ]

        after(*inserts(1))
        after(
            *inserts(2),
            *inserts(12),
            "update t set id = 3, pin = null where id = 2; update t set pin = 'hush again'; delete from t where id = 1",
            "update whole set v = null, id = -id; delete from whole where id = -1",
            "update parts set id = 13 where id = 1",
        )
        assert b"seen 12" in wire.received and place.rows("select length(body) from shop.t") == [(96000,)] * 2
        if method != "poll":  # only changes came, and no table was copied
            assert place.execute("select sum(read) from intakt_ledger.changes where number = 2") == [(25,)]

        swap = "alter table whole rename v to x; alter table whole rename pin to v; alter table whole rename x to pin"
        after(swap, "update whole set id = id - 10", swap)
        after("alter table plain add pin text default 'hush'", "update plain set v = 'new'", "update bare set v = ''")
        after("alter table plain add brief text", "update plain set brief = 'hush'", "alter table plain drop brief")
        after("create table later (id int primary key, pin text); insert into later values (1, 'hush')")
        # None of these could be done to a column that a publication lists.
        after("alter table t drop body; alter table plain alter id type bigint")
        after("alter table parts alter v type varchar(9)", "alter table t drop pin", "update t set id = id + 1")
        if method != "poll":
            after(*inserts(4)[1:], f"select pg_drop_replication_slot('{origin.slot()}')")
        place.tamper("delete from shop.later")
        assert place.api.compare("shop", mend=True).agrees and b"hush" not in wire.received


@pytest.mark.parametrize("settings", [{"exclude_columns": ["*.pin"]}, {"tables": ["plain"]}])
def test_a_backlog_from_before_it_was_left_out_does_not_bring_it(place, origin, settings):
    origin.execute(TABLES)
    origin.follow()
    origin.execute(*(f"insert into {table} (id, pin) values (1, 'hush')" for table in ("t", "whole", "bare")))
    with recording(origin.server.port) as wire:
        origin.configure(port=wire.port, **settings)
        origin.execute("insert into plain values (1, 'seen')")
        origin.follow()
        assert b"seen" in wire.received and b"hush" not in wire.received and place.api.compare("shop").agrees


def test_a_backlog_comes_in_stretches_and_nothing_comes_twice(place, origin, monkeypatch):
    monkeypatch.setattr(filtered_stream, "STRETCH_BYTES", 1000)
    origin.configure(exclude_columns=["t.pin"])
    origin.execute("create table t (v int, pin text); alter table t replica identity full")
    origin.follow()
    name = origin.slot()
    origin.execute(f"select pg_copy_logical_replication_slot('{name}', 'behind')")
    origin.execute(*(f"insert into t select {n}, 'hush' from generate_series(1, {n})" for n in range(1, 41)))
    (end,) = origin.execute("select pg_current_wal_lsn()")[0]
    origin.follow()
    assert origin.slot(f"slot_name = 'behind' or confirmed_flush_lsn >= '{end}'")
    origin.execute(f"select pg_drop_replication_slot('{name}'), pg_copy_logical_replication_slot('behind', '{name}')")
    origin.execute("select pg_drop_replication_slot('behind')", "insert into t values (0)")
    origin.follow()
    assert not origin.differences("t", columns=["v"]) and origin.slot(f"confirmed_flush_lsn > '{end}'")
    assert place.execute("select sum(read) from intakt_ledger.changes") == [(821,)]


def test_a_slot_that_is_advanced_between_two_queries_loses_nothing(place, origin, monkeypatch):
    origin.configure(exclude_columns=["t.pin"])
    origin.execute("create table t (id int primary key, pin text)")
    origin.follow()
    origin.execute("insert into t values (1)")
    usual = filtered_stream.FilteredStream._changes

    def advance_it_once(stream, *stretch):
        monkeypatch.setattr(filtered_stream.FilteredStream, "_changes", usual)
        origin.execute(f"select pg_replication_slot_advance('{origin.slot()}', pg_current_wal_lsn())")
        return usual(stream, *stretch)

    monkeypatch.setattr(filtered_stream.FilteredStream, "_changes", advance_it_once)
    with run_thread(place):
        wait_until(lambda: place.rows("select id from shop.t"), "the copy")
    assert changes(place, "shop.t") == (1, 0, 0) and deliveries(place) == 2


def test_a_role_that_may_read_only_the_other_columns_is_enough_to_poll(place, source_server):
    with closing(Origin(source_server, place, attributes="")) as origin:
        origin.administer(
            "create table t (id int primary key, pin text); insert into t values (1, 'hush')",
            f"grant select (id) on t to {origin.name}",
        )
        origin.configure(exclude_columns=["t.pin"])
        origin.follow()
        assert place.rows("select id from shop.t") == [(1,)] and place.api.compare("shop").agrees
