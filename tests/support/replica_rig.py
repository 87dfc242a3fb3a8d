"""A database that is followed by its log, for the shared suite. Its table has no key, so nothing absorbs a repeat."""

import json
from contextlib import contextmanager

import psycopg

from support.postgres import PASSWORD
from support.replicas import logical_server
from support.rig import Rig


class ReplicaRig(Rig):
    into = "public"

    def __init__(self, server):
        self.server, owner = server, server.new_owner("replication")
        self.url = server.url(owner, owner)
        self.environment = {"ORIGIN_URL": self.url, "ORIGIN_PASSWORD": PASSWORD}
        self.source = {"type": "replica", "url": {"env": "ORIGIN_URL"}}
        self.execute("create table t (id bigint, text text)")

    def execute(self, statement, values=None):
        with psycopg.connect(self.url) as db:
            db.execute(statement, values)

    def publish(self, records):
        self.execute("insert into t select * from json_populate_recordset(null::t, %s)", [json.dumps(records)])

    def restart(self):
        self.server.stop()
        self.server.start()

    def faulty(self):
        return [
            (self.source | {"password": {"env": "ORIGIN_URL"}}, "password authentication failed"),
            (self.source | {"tables": ["absent"]}, "no table"),
            (self.source | {"exclude_columns": ["t.absent"]}, "matches no column"),
        ]


@contextmanager
def rigs(folder):
    with logical_server() as server:
        yield lambda _: ReplicaRig(server)
