"""Runs the tap once for each poll, and hands its records in as they are covered by its state."""

import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace

from intakt.errors import InputError
from intakt.limits import MIB
from intakt.sources.base import SEGMENT_SECONDS, FeedContext, Parcel, Reader
from intakt.sources.singer.catalog import Catalog, discovered
from intakt.sources.singer.process import Tap, TapError
from intakt.sources.singer.run import Run, first_state
from intakt.sources.singer.secrets import Secrets
from intakt.sources.singer.settings import SingerSettings
from intakt.sources.singer.state import has_place

CHECKPOINT_BYTES = 64 * MIB
AFTER_FAILURE_SECONDS = 300
Steps = Generator[Parcel | None, None, None]


class SingerReader(Reader):
    def __init__(self, source: SingerSettings, feed: FeedContext) -> None:
        self._source, self._feed = source, feed
        self._problems: list[str] = []
        self._steps = self._runs()

    def read(self) -> Parcel:
        deadline = time.monotonic() + SEGMENT_SECONDS
        while time.monotonic() < deadline:
            if parcel := next(self._steps):
                return parcel
        return Parcel(behind=[""], problems=self._problems)

    def close(self) -> None:
        self._steps.close()

    def _runs(self) -> Steps:
        while True:
            try:
                secrets = Secrets(self._source)
                yield from self._poll((yield from discovered(self._source, secrets)), secrets)
            except InputError as error:  # a problem and not an error, after which it would run again within seconds
                self._problems = [str(error)]
                rest = min(self._source.poll_seconds, AFTER_FAILURE_SECONDS)
                yield Parcel(drained=True, behind=[""], problems=self._problems, rest=rest)

    def _poll(self, catalog: Catalog, secrets: Secrets) -> Steps:
        """Streams that may hang on another's bookmark get a run of their own with no state, in which they are whole."""
        has_bookmark = has_place(first_state(catalog, self._feed.cursors()))
        apart = [name for name in catalog.chosen if has_bookmark and catalog.may_be_child(name)]
        others = [name for name in catalog.chosen if name not in apart]
        if apart:
            yield from self._run(catalog, secrets, apart, has_state=False, is_last=not others)
        if others or not apart:
            yield from self._run(catalog, secrets, others, has_state=True, is_last=True)

    def _run(self, catalog: Catalog, secrets: Secrets, streams: list[str], *, has_state: bool, is_last: bool) -> Steps:
        left_out = set(catalog.chosen) - set(streams)
        run = Run(self._source, catalog, secrets, self._feed.cursors(), left_out=left_out, has_state=has_state)
        with closing(run):
            try:
                yield from self._sync(run, catalog.content(streams), secrets)
            except InputError:
                if run.can_checkpoint:
                    yield self._checkpoint(run)
                raise
            if streams and not run.has_streams:
                raise TapError(
                    "the tap gave none of the chosen streams. An older one may need `catalog_flag: --properties`."
                )
            files, cursors = run.ending()
            parcel = Parcel(files=files, cursors=cursors, notices=list(run.notices))
            if is_last:
                self._problems = []
                yield replace(parcel, drained=True, rest=self._source.poll_seconds)
            else:
                yield replace(parcel, behind=[""], problems=self._problems)

    def _sync(self, run: Run, catalog: bytes | None, secrets: Secrets) -> Steps:
        given = {self._source.catalog_flag: catalog, "--state": run.state_for_tap}
        with closing(Tap(self._source, secrets, [], {flag: each for flag, each in given.items() if each})) as tap:
            due = time.monotonic() + self._source.checkpoint_seconds
            while not tap.has_ended:
                for line in tap.lines(0.1):
                    run.add(line)
                if run.can_checkpoint and (time.monotonic() >= due or run.covered_bytes > CHECKPOINT_BYTES):
                    yield self._checkpoint(run)
                    run.release()
                    due = time.monotonic() + self._source.checkpoint_seconds
                yield None
            tap.check()

    def _checkpoint(self, run: Run) -> Parcel:
        files, cursors = run.checkpoint()
        return Parcel(files=files, cursors=cursors, behind=[""], problems=self._problems)
