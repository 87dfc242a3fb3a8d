"""A database of each kind for a feed to read, and the fixtures that give them."""

import itertools
import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Event

import psycopg
import pytest

from support.feeding import Feeding
from support.mariadb import mariadb_server
from support.postgres import external_server


class Origin:
    address = {"url": {"env": "ORIGIN_URL"}}

    @property
    def source(self):
        return {"type": "database", **self.address}


class Sqlite(Origin):
    def __init__(self, folder):
        self.path, self.address = folder / "an origin #1?.db", {"path": "an origin #1?.db"}

    def connect(self):
        return sqlite3.connect(self.path, isolation_level=None, timeout=60)

    def execute(self, script):
        with closing(self.connect()) as db:
            db.executescript(script)


class Postgres(Origin):
    def __init__(self, server):
        self.server, self.owner = server, server.new_owner()
        self.url = server.url(self.owner, self.owner)

    def connect(self):
        return psycopg.connect(self.url, autocommit=True)

    def execute(self, script):
        with self.connect() as db:
            db.execute(script)


class MariaDb(Origin):
    def __init__(self, server):
        self.server = server
        self.name, self.url = server.new_database()

    def connect(self):
        return self.server.connect(self.name)

    def execute(self, script):
        self.server.execute(script, self.name)


class Replicating(Feeding):
    """The feed `f` as a replica, into the schema `shop`."""

    def __init__(self, place, origin, **settings):
        super().__init__(place, {"type": "replica", **origin.address, **settings})
        self.configure()

    def configure(self, **settings):
        self.place.file("intakt.yaml", json.dumps({"feeds": {"f": {"source": self.source | settings, "into": "shop"}}}))

    def delivered(self):
        """How many rows each write read."""
        log = sorted(self.place.api.log(), key=lambda entry: entry.write)
        return [sum(each.read for each in part) for _, part in itertools.groupby(log, lambda entry: entry.write)]


@contextmanager
def _beside(work):
    """Runs `work` on a thread, and gives it an event that is set at the end."""
    stop = Event()
    with ThreadPoolExecutor(1) as thread:
        done = thread.submit(work, stop)
        try:
            yield
        finally:
            stop.set()
        done.result()


def running(place):
    return _beside(lambda stop: place.api.run(stop=stop, port=0))


def churning(origin):
    """Commits transfers all the while. In each state, three tables have the same sum of `n`."""
    accounts = ", ".join(f"({number}, {int(not number)}, 0)" for number in range(50))
    origin.execute(
        f"""create table accounts (id integer primary key, n integer, flag integer);
            insert into accounts values {accounts};
            create table total (id integer primary key, n integer); insert into total values (1, 1);
            create table moves (n integer); insert into moves values (1)"""
    )

    def churn(stop):
        with closing(origin.connect()) as db:
            if isinstance(origin, Sqlite):
                db.execute("pragma synchronous = off")
            for turn in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
                changes = [f"update accounts set n = n + 1, flag = 1 - flag where id = {turn * 7 % 50}"]
                for statement in (
                    "begin",
                    *changes,
                    "update total set n = n + 1",
                    "insert into moves values (1)",
                    "commit",
                ):
                    db.cursor().execute(statement)
                time.sleep(0.002)

    return _beside(churn)


MARIADB = {
    "float": ("real", "1234567", "1.234567e+06"),
    "float(7,2)": ("real", "0.1", "0.1"),
    "double": ("double precision", "0.30000000000000004", "0.30000000000000004"),
    "timestamp(6) null": ("timestamptz", "'2025-10-26 00:30:00.000001'", "2025-10-26 00:30:00.000001+00"),
    "timestamp null": ("timestamptz", "'2025-10-26 01:30:00'", "2025-10-26 01:30:00+00"),  # the same hour again
    "timestamp(3) null": ("timestamptz", "'0000-00-00 00:00:00'", None),
    "date": ("date", "'0000-00-00'", None),
    "datetime": ("timestamp", "'0000-00-00 00:00:00'", None),
    "datetime(6)": ("timestamp", "'0001-01-01 02:30:00.5'", "0001-01-01 02:30:00.5"),
    "time(6)": ("interval", "'-838:59:58.5'", "-838:59:58.5"),
    "year": ("smallint", "2025", "2025"),
    "boolean": ("smallint", "2", "2"),
    "int(5) unsigned zerofill": ("bigint", "42", "42"),
    "bigint unsigned": ("numeric(20,0)", "18446744073709551615", "18446744073709551615"),
    "decimal(65,30) unsigned": ("numeric(65,30)", "0.5", "0.5" + "0" * 29),
    "decimal(5)": ("numeric(5,0)", "-99999", "-99999"),
    "bit(10)": ("smallint", "b'1000000001'", "513"),
    "enum('a', '007')": ("text", "'007'", "007"),
    "set('a', 'b')": ("text", "''", ""),
    "varchar(9) character set latin1": ("text", "'Zoë\t€'", "Zoë\t€"),
    "text collate utf8mb4_bin": ("text", "'🐄'", "🐄"),
    "varbinary(4)": ("bytea", "x'00ff'", r"\x00ff"),
    "uuid": ("uuid", "'123e4567-e89b-12d3-a456-426614174000'", "123e4567-e89b-12d3-a456-426614174000"),
}


def fill_with_every_type(mariadb):
    columns = ", ".join(f'"c%:{number}" {declared}' for number, declared in enumerate(MARIADB))
    values = ", ".join(value for _, value, _ in MARIADB.values())
    mariadb.execute(
        f"""set time_zone = '+00:00'; create table o (id int primary key, {columns});
            insert into o values (1, {values}); insert into o (id) values (2)"""
    )


@pytest.fixture(scope="session")
def origin_postgres_server():
    with external_server() as server:
        yield server


@pytest.fixture(scope="session")
def origin_mariadb_server():
    with mariadb_server() as server:
        yield server


@pytest.fixture
def postgres(origin_postgres_server, monkeypatch):
    origin = Postgres(origin_postgres_server)
    monkeypatch.setenv("ORIGIN_URL", origin.url)
    return origin


@pytest.fixture
def mariadb(origin_mariadb_server, monkeypatch):
    origin = MariaDb(origin_mariadb_server)
    monkeypatch.setenv("ORIGIN_URL", origin.url)
    return origin


@pytest.fixture
def sqlite(place):
    return Sqlite(place.folder)


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.long) for name in ("postgres", "mariadb")] + ["sqlite"])
def origin(request):
    return request.getfixturevalue(request.param)
