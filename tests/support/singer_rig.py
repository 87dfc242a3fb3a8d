"""The tap tap-jsonl on a folder of files, for the shared suite."""

import json
import os
from contextlib import contextmanager

from support.rig import Rig
from support.taps import real_tap


class JsonlTapRig(Rig):
    into = "public"

    def __init__(self, folder):
        self._folder, self._files = folder / "lines", 0
        self._folder.mkdir()
        self.environment = {"TAP_TOKEN": "t0ken/of the+tap"}
        config = {"path": f"{self._folder}/*.jsonl", "stream_name": "t", "primary_keys": ["id"]}
        self.source = {"type": "singer", "command": [real_tap("tap-jsonl", "tap-jsonl")], "poll_seconds": 0.1}
        self.source |= {"config": config | {"token": {"env": "TAP_TOKEN"}}, "checkpoint_seconds": 0}

    def publish(self, records):
        self._files += 1
        (path := self._folder / "part").write_text("".join(json.dumps(each) + "\n" for each in records))
        os.utime(path, (1.7e9 + self._files,) * 2)  # the tap tells files apart by whole seconds
        path.rename(self._folder / f"{self._files:06}.jsonl")

    def faulty(self):
        return [
            (self.source | {"command": ["tap-absent"]}, "cannot be started"),
            (self.source | {"streams": ["absent"]}, "Choose from: t"),
        ]


@contextmanager
def rigs(folder):
    yield JsonlTapRig
