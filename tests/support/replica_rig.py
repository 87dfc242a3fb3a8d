"""A database that is followed by its log, for the shared suite. Its table has no key, so nothing absorbs a repeat."""

from contextlib import contextmanager

from support.database_rig import PostgresRig
from support.replicas import logical_server


class ReplicaRig(PostgresRig):
    into = "public"

    def __init__(self, server):
        super().__init__(server, server.new_owner("superuser"), "t")
        self.source = {"type": "replica", "url": {"env": "ORIGIN_URL"}}
        self.execute("create table t (id bigint, text text)")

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
