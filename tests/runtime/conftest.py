"""Installs the example source of docs/reference/sources.md, and a kind of it that tells what the engine does to it."""

import os
import re
import sys

import pytest
from support.entry_points import declare_entry_points
from support.needs import ROOT

from intakt import registry

WATCHED = """
import json
import time
from dataclasses import replace

from logbook import Logbook, LogbookReader

from intakt.plugin import Message, Parcel, Reader, Secret

calls = []


class Watched(Logbook, frozen=True, kw_only=True):
    password: Secret | None = None

    def connect(self, feed):
        if self.password:
            raise ValueError(f"no entry for {self.password.reveal()}")
        return WatchedReader(self.path, feed.cursors().get("byte"))


class Shared(Watched, frozen=True, kw_only=True):
    shared = True


class WatchedReader(LogbookReader):
    def read(self):
        while self.file.name.endswith("hangs") and "released" not in calls:
            time.sleep(0.05)
        parcel = super().read()
        calls.extend(["read"] * bool(parcel.messages))
        return parcel

    def acknowledge(self, parcel):
        calls.extend(["acknowledge"] * bool(parcel.messages))
        super().acknowledge(parcel)

    def idle(self, seconds):
        calls.append("idle")
        super().idle(seconds)


class Stuck(Logbook, frozen=True, kw_only=True):
    def connect(self, feed):
        return StuckReader()


class StuckReader(Reader):
    connected = False

    def read(self):
        if self.connected:
            raise OSError("the same message is damaged")
        self.connected = True
        return Parcel(backlog=1)


class Forgetful(Logbook, frozen=True, kw_only=True):
    '''Sends every line again at each connection. A line's `m` is its message id.'''

    redelivers = True

    def connect(self, feed):
        return ForgetfulReader(self.path, None)


class ForgetfulReader(LogbookReader):
    def read(self):
        parcel = super().read()
        messages = [Message(m.value, m.topic, id=json.loads(m.value).get("m")) for m in parcel.messages]
        return replace(parcel, messages=messages, cursors={}, drained=True)
"""


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    folder, page = (
        tmp_path_factory.mktemp("site-packages"),
        (ROOT / "docs/reference/sources.md").read_text(encoding="utf-8"),
    )
    (folder / "logbook.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    (folder / "logbook_kinds.py").write_text(WATCHED)
    kinds = "".join(f"{kind.lower()} = logbook_kinds:{kind}\n" for kind in ("Watched", "Shared", "Stuck", "Forgetful"))
    declare_entry_points(folder, "logbook", f"[intakt.sources]\nlogbook = logbook:Logbook\n{kinds}")
    return folder


@pytest.fixture
def calls(package, monkeypatch):
    monkeypatch.syspath_prepend(package)
    monkeypatch.setenv("PYTHONPATH", str(package), prepend=os.pathsep)
    registry.by_group.cache_clear()
    yield __import__("logbook_kinds").calls
    registry.by_group.cache_clear()
    del sys.modules["logbook_kinds"], sys.modules["logbook"]
