"""A database of each kind for a feed to read, and the fixtures that give them."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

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
