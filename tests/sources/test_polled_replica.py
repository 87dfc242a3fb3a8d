"""Replicas of PostgreSQL without logical replication, of MariaDB and of SQLite."""

from contextlib import closing
from urllib.parse import urlsplit

import pytest
from support.commands import run
from support.origins import MARIADB, Replicating, churning, fill_with_every_type, running
from support.place import wait_until
from support.wire import recording

SHOP = """create table customer (id integer primary key, name varchar(20), secret text);
          create table "Order Line" (a integer, b integer, price decimal(6,2), primary key (b, a));
          create table events (what text, at date);
          insert into customer values (1, 'Zoë', 's'), (2, '', 's'), (3, null, 's');
          insert into "Order Line" values (1, 1, 9.5), (1, 2, 0.25);
          insert into events values ('x', '2025-01-01'), ('x', '2025-01-01'), ('x', '2025-01-01'), (null, null)"""


def test_a_poll_writes_all_tables_at_once_and_stores_only_what_changed(place, origin):
    origin.execute(SHOP)
    feed = Replicating(place, origin, exclude_columns=["*.secret"])
    assert "it polls" in feed.once() and "it polls" in run(place, "status").stdout
    assert place.rows("select * from (select id, name from shop.customer) c") == [(1, "Zoë"), (2, ""), (3, None)]
    assert list(place.types("shop.customer")) == ["id", "name"]
    feed.once()
    origin.execute(
        """update customer set name = null where id = 2; delete from "Order Line" where b = 1;
           delete from events; insert into events values ('x', '2025-01-01'), ('y', null)"""
    )
    feed.once()
    assert feed.delivered() == [9, 6]
    assert sorted((e.dataset, e.new, e.changed - e.removed, e.removed) for e in place.api.log() if e.write == 2) == [
        ("shop.customer", 0, 1, 0),
        ("shop.events", 1, 0, 3),
        ("shop.order_line", 0, 0, 1),
    ]
    assert place.rows("select what from shop.events") == [("x",), ("y",)]
    assert len(place.rows("select what from shop.events", at=1)) == 4
    assert place.api.compare("f").agrees and place.api.verify(deep=True).sound


@pytest.mark.long
def test_tables_and_columns_come_and_go(place, origin):
    origin.execute(SHOP)
    feed = Replicating(place, origin)
    feed.once()
    origin.execute(
        """alter table customer add points integer default 7; alter table customer drop column secret;
           drop table events; create table extra (id integer primary key)"""
    )
    faults = place.api.compare("f").faults
    assert faults == [
        "shop.customer lacks the source's column points",
        "there is no dataset shop.extra for the source's table extra",
        "shop.events has records, and the source has no such table",
    ]
    feed.once()
    assert place.rows("select distinct points, secret from shop.customer") == [(7, None)]
    assert place.rows("select * from shop.events") == place.rows("select * from shop.extra") == []
    origin.execute('delete from customer; delete from "Order Line"')
    feed.once(exclude_tables=["order*"])
    assert place.rows("select * from shop.customer") == [] and len(place.rows("select * from shop.order_line")) == 2
    feed.once()
    assert place.rows("select * from shop.order_line") == []
    assert place.api.compare("f").agrees and place.api.verify(deep=True).sound


@pytest.mark.long
def test_every_write_is_one_snapshot_and_a_comparison_raises_no_false_alarm(place, origin):
    Replicating(place, origin, poll_seconds=0.05)
    with churning(origin), running(place):
        wait_until(lambda: len({entry.write for entry in place.api.log()}) >= 5, "five writes")
        assert place.api.compare("f").agrees
    sums = "select (select sum(n) from shop.accounts), (select n from shop.total) b, (select sum(n) from shop.moves) c"
    totals = [place.rows(sums, at=write)[0] for write in {entry.write for entry in place.api.log()}]
    assert all(len(set(each)) == 1 for each in totals) and len(set(totals)) >= 5


@pytest.mark.long
def test_postgresql_says_why_it_is_polled_and_gives_its_generated_columns(place, postgres):
    postgres.execute(
        r"""create table t (n numeric, twice numeric generated always as (n * 2) stored, c char(3), j json, a int[],
                            i interval, f real, b bool, m money, s text) partition by list (c);
            create table rest partition of t default;
            insert into t (n, c, j, a, i, f, b, m, s) select n, 'a', '{"k":  1}', '{1}', '1 mon -1 sec', 0.1, true, 5,
                E'\\N\t\b\f\r\n' || chr(11) from generate_series(1, 2) n"""
    )
    feed = Replicating(place, postgres)
    feed.once()
    assert "wal_level" in run(place, "check").stdout
    postgres.execute("delete from t where n = 1")
    feed.once()
    assert place.rows("select twice from shop.t") == [(4,)] and feed.delivered() == [2, 1]
    postgres.execute("update t set n = 2.0")
    feed.once()
    assert place.texts("n", dataset="shop.t") == ["2.0"] and place.api.compare("f").agrees
    assert "wal_level" in feed.once(1, method="follow")


@pytest.mark.parametrize("origin", ["postgres", "mariadb"], indirect=True)
@pytest.mark.long
def test_a_table_that_may_no_longer_be_read_is_not_taken_for_dropped(place, origin):
    origin.execute(SHOP)
    feed = Replicating(place, origin)
    feed.once()
    if "mariadb" in origin.url:
        account = f"{origin.name}@'127.0.0.1'"
        origin.execute(f"grant select on customer to {account}; revoke select on {origin.name}.* from {account}")
    else:
        origin.execute("revoke select on events from current_user")
    assert "SELECT" in feed.once(1) and len(place.rows("select * from shop.events")) == 4


@pytest.mark.long
def test_a_column_that_may_no_longer_be_read_is_not_taken_for_dropped(place, mariadb, monkeypatch):
    mariadb.execute("create table t (id integer primary key, v text, w text); insert into t values (1, 'a', 'b')")
    feed = Replicating(place, mariadb)
    feed.once()
    mariadb.execute("alter table t drop w")
    feed.once()
    account = f"{mariadb.name}@'127.0.0.1'"
    mariadb.execute(f"grant select (id) on t to {account}; revoke all on {mariadb.name}.* from {account}")
    assert "SELECT" in feed.once(1) and place.rows("select v, w from shop.t") == [("a", None)]
    monkeypatch.setenv("ORIGIN_URL", f"{mariadb.url}?ssl-mode=DISABLED")
    assert "ssl-mode" in feed.once(1)


@pytest.mark.parametrize("has_key", [True, False])
@pytest.mark.long
def test_mariadbs_values_arrive_exactly_and_leave_again(place, mariadb, has_key):
    fill_with_every_type(mariadb)
    mariadb.execute("select 1" if has_key else "alter table o drop primary key")
    feed = Replicating(place, mariadb)
    feed.once()
    _, *names = types = place.types("shop.o")
    assert list(types.values()) == ["integer", *(type_ for type_, _, _ in MARIADB.values())]
    assert place.texts(*names, dataset="shop.o") == [
        tuple(text for _, _, text in MARIADB.values()),
        (None,) * len(names),
    ]
    feed.once()
    mariadb.execute("delete from o where id = 1")
    feed.once()
    assert feed.delivered() == [2, 1] and place.rows("select id from shop.o") == [(2,)]


@pytest.mark.long
def test_what_is_particular_to_mariadbs_tables(place, mariadb):
    mariadb.execute(
        """create table "100%" (day date primary key, born date, hidden int invisible default 5);
           create table versioned (id int primary key, n int) with system versioning;
           create table plain (code varchar(5) not null unique, note text) engine myisam; create view v as select 1;
           insert into "100%" values ('0000-00-00', '1950-01-02'); insert into versioned values (1, 1);
           update versioned set n = 2; insert into plain values ('a', 'x')"""
    )
    feed = Replicating(place, mariadb)
    feed.once()
    assert place.texts("day", "born", "hidden", dataset="shop.t_100") == [("-infinity", "1950-01-02", "5")]
    assert place.rows("select id, n from shop.versioned") == [(1, 2)]
    assert "newer than a poll's snapshot: plain" in run(place, "check").stdout
    mariadb.execute(
        r"""update "100%" set born = '1950-00-00'; update plain set code = 'A', note = 'x\0';
            update versioned set n = 3"""
    )
    assert "plain.note has a NUL character" in feed.once(1)
    assert place.texts("born", dataset="shop.t_100") == ["1950-00-00"]
    assert place.rows("select code, note from shop.plain") == [("A", None)]
    assert next(entry.changed for entry in place.api.log() if entry.dataset == "shop.versioned") == 1
    assert not place.api.compare("f").agrees


@pytest.mark.long
def test_an_sqlite_column_has_a_type_that_holds_all_its_values(place, sqlite):
    sqlite.execute(
        """create table o (n int, price decimal(8,2), ok boolean, seen datetime, zoned datetime, f real,
                           raw blob, loose);
           create table k (id primary key); insert into k values (1), ('1');
           insert into o values (1, 1e20, 1, '2025-04-03T10:00', '2025-04-03 12:00:00.50+02:00', 1e999, x'00', 5),
                                (2, 0.1, 0, '0001-01-01 00:00:00', null, 0.1, null, 1.5)"""
    )
    feed = Replicating(place, sqlite)
    feed.once()
    types = ["bigint", "numeric", "boolean", "timestamp", "timestamptz", "double precision", "bytea", "numeric"]
    assert list(place.types("shop.o").values()) == types and place.texts("id", dataset="shop.k") == ["1", "1"]
    assert place.texts("price", "seen", "zoned", "f", dataset="shop.o")[0] == (
        "100000000000000000000", "2025-04-03 10:00:00", "2025-04-03 10:00:00.5+00", "Infinity",
    )  # fmt: skip
    for change, values in [
        ("delete from o where n = 1", [(2,)]),
        ("update o set n = 'n/a'", [("n/a",)]),
        ("update o set n = 3", [("3",)]),
    ]:
        sqlite.execute(change)
        feed.once()
        assert place.rows("select n from shop.o") == values
    assert feed.delivered() == [4, 1, 1, 2] and place.api.verify(deep=True).sound


@pytest.mark.long
def test_a_row_with_no_key_is_removed_although_it_prints_otherwise_than_it_came(place, sqlite):
    sqlite.execute("create table o (f real); insert into o values (1e23), (1)")
    feed = Replicating(place, sqlite)
    feed.once()
    sqlite.execute("delete from o where f > 1")
    feed.once()
    assert place.rows("select f from shop.o") == [(1,)]


@pytest.mark.long
def test_mariadb_never_sends_a_column_that_is_left_out(place, mariadb, monkeypatch):
    mariadb.execute("create table t (id integer primary key, v text, pin text); insert into t values (1, 'a', 'hush')")
    port = urlsplit(mariadb.url).port
    with recording(port) as wire:
        monkeypatch.setenv("ORIGIN_URL", mariadb.url.replace(f":{port}/", f":{wire.port}/"))
        feed = Replicating(place, mariadb, exclude_columns=["t.pin"])
        feed.once()
        mariadb.execute("update t set v = 'seen'")
        feed.once()
        assert place.api.compare("f").agrees and b"seen" in wire.received and b"hush" not in wire.received


def test_a_source_with_no_table_removes_nothing(place, sqlite):
    sqlite.execute("create table o (id integer primary key); insert into o values (1)")
    feed = Replicating(place, sqlite)
    feed.once()
    sqlite.path.write_bytes(b"")
    assert "has no table" in feed.once(1) and place.rows("select id from shop.o") == [(1,)]


@pytest.mark.long
def test_awkward_names_and_texts_come_and_go_as_they_are(place, origin):
    texts = ["", "", None, " ", "\\N", "\\.", "\\u", "\ufeffa", '"', "a\tb\r\n", "\b\f\v\\", "#"]
    origin.execute('create table "returning" ("offset" text)')
    with closing(origin.connect()) as db:
        for text in texts:
            db.cursor().execute(f'insert into "returning" values ({"?" if "path" in origin.address else "%s"})', [text])
    feed = Replicating(place, origin)
    feed.once()
    assert sorted(place.texts("offset", dataset='shop."returning"'), key=repr) == sorted(texts, key=repr)
    assert place.api.compare("f").agrees
    origin.execute(
        """delete from "returning" where "offset" is null or "offset" <> '#'"""
        + "; insert into \"returning\" values ('')"
    )
    feed.once()
    assert place.rows('select "offset" from shop."returning"') == sorted(
        [("#",), ("",)], key=repr
    ) and feed.delivered() == [12, 10]
