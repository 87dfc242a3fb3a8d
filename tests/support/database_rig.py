"""A table in another PostgreSQL server, pulled by a cursor, for the shared suite."""

import json
from contextlib import contextmanager

import psycopg

from support.postgres import PASSWORD, external_server
from support.rig import Rig


class PostgresRig(Rig):
    """It publishes by inserting into `table`, in a database of its own."""

    def __init__(self, server, owner, table):
        self.server, self.owner, self.table, self.url = server, owner, table, server.url(owner, owner)
        self.environment = {"ORIGIN_URL": self.url, "ORIGIN_PASSWORD": PASSWORD}

    def execute(self, statement, values=None):
        with psycopg.connect(self.url) as db:
            db.execute(statement, values)

    def publish(self, records):
        rows = f"json_populate_recordset(null::{self.table}, %s)"
        self.execute(f"insert into {self.table} select * from {rows}", [json.dumps(records)])

    def restart(self):
        self.server.stop()
        self.server.start()


class DatabaseRig(PostgresRig):
    redelivers = True

    def __init__(self, server):
        super().__init__(server, server.new_owner(), "notes")
        self.source = {"type": "database", "url": {"env": "ORIGIN_URL"}, "poll_seconds": 0.1}
        self.source |= {"table": "notes", "cursor": "id", "look_back": 10}
        self.execute("create table notes (id bigint primary key, text text)")

    def faulty(self):
        return [
            (self.source | {"password": {"env": "ORIGIN_URL"}}, "password authentication failed"),
            (self.source | {"table": "absent"}, "does not exist"),
            (self.source | {"cursor": "absent"}, "no column absent"),
        ]


@contextmanager
def rigs(folder):
    with external_server() as server:
        yield lambda _: DatabaseRig(server)
