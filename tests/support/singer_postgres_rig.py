"""The tap tap-postgres on a table of another server, for the shared suite."""

from contextlib import contextmanager

from support.database_rig import DatabaseRig
from support.postgres import external_server
from support.taps import real_tap


class PostgresTapRig(DatabaseRig):
    into, redelivers = "public", False

    def __init__(self, server):
        super().__init__(server)
        self.source = {"type": "singer", "command": [real_tap("meltanolabs-tap-postgres", "tap-postgres")]}
        config = {"sqlalchemy_url": {"env": "ORIGIN_URL"}, "filter_schemas": ["public"]}
        self.source |= {"config": config | {"stream_maps": {"public-notes": {"__alias__": "t"}}}}
        self.source |= {"replication_keys": {"public-notes": "id"}, "poll_seconds": 0.1, "checkpoint_seconds": 0}

    def faulty(self):
        return [(self.source | {"streams": ["absent"]}, "Choose from: public-notes")]


@contextmanager
def rigs(folder):
    with external_server() as server:
        yield lambda _: PostgresTapRig(server)
