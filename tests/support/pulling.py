"""Reads an HTTP source as the engine would, with no database."""

import json
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

from intakt.config.feeds import source_of


class Puller:
    def __init__(self, url, mode="snapshot", home=None, **settings):
        self.source, self.cursors = source_of({"type": "http", "url": url, **settings}, "", Path()), {}
        self._feed = SimpleNamespace(mode=mode, home=home, cursors=lambda: dict(self.cursors))

    def check(self):
        return self.source.check(self._feed)

    def pull(self):
        """The files by name. `problems` and `rest` are then those of its last parcel."""
        with closing(self.source.connect(self._feed)) as reader:
            while not (parcel := reader.read()).drained:
                assert not parcel.files and not parcel.cursors
            files = {}
            for file in parcel.files:
                with file.open() as stream:
                    files[file.name] = stream.read()
        self.problems, self.rest = " ".join(parcel.problems), parcel.rest
        self.cursors |= {name: move.after for name, move in parcel.cursors.items()}
        return files

    def ids(self, at=lambda page: page):
        pages = self.pull().values()
        assert not self.problems
        return [record["id"] for page in pages for record in at(json.loads(page))]

    def failure(self):
        """What a pull that must fail says. It hands in nothing, and remembers nothing."""
        before = dict(self.cursors)
        assert self.pull() == {} and self.cursors == before and self.problems
        return self.problems
