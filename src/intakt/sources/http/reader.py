"""Pulls a little at each `read`, and hands the pull in once it is whole and differs from the last."""

import hashlib
import time
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec import Struct, field

from intakt.errors import InputError, UnavailableError, UsageError
from intakt.sources.base import SEGMENT_SECONDS, FeedContext, Move, Parcel, Reader
from intakt.sources.http.client import BusyError, Client
from intakt.sources.http.dependent import Dependents
from intakt.sources.http.download import download
from intakt.sources.http.exchange import Work
from intakt.sources.http.incremental import asking_since, next_since
from intakt.sources.http.presets import PRESETS
from intakt.sources.http.pull import ChangedError, Pull, joint_digest
from intakt.sources.http.recheck import all_pages
from intakt.sources.http.request import Request
from intakt.sources.http.settings import HttpSettings

PULL = "pull"
"""The feed's one cursor."""
FRESH_STARTS = 2
AFTER_FAILURE_SECONDS = 300
_WHAT_IS_ASKED = ("url", "params", "headers", "preset", "dataset", "records")
_ALSO_ASKED = ("body", "dependent")


class _Memory(Struct, frozen=True, omit_defaults=True):
    settings: str = ""
    digest: str = ""
    conditions: dict[str, str] = field(default_factory=dict)
    since: str | None = None
    proven: tuple[str, ...] = ()


class HttpReader(Reader):
    def __init__(self, source: HttpSettings, feed: FeedContext) -> None:
        self._source, self._client, self._cursor = source, Client(source, feed.home), feed.cursors().get(PULL)
        self._is_snapshot = feed.mode == "snapshot"
        asked = [getattr(source, name) for name in _WHAT_IS_ASKED]
        asked += filter(None, (getattr(source, name) for name in _ALSO_ASKED))
        asked += [source.incremental.field, source.incremental.start] if source.incremental else []
        self._settings = hashlib.sha256(repr(asked).encode()).hexdigest()[:16]
        self._pull: Pull | None = None
        self._work: Work[Parcel] | None = None
        self._problems: list[str] = []
        self._not_before = 0.0

    def read(self) -> Parcel:
        work = self._work = self._work or self._pulling()
        deadline = time.monotonic() + SEGMENT_SECONDS
        try:
            while max(self._not_before, time.monotonic()) < deadline:
                time.sleep(max(self._not_before - time.monotonic(), 0))
                wait = next(work)
                self._not_before = time.monotonic() + wait
        except StopIteration as done:
            self._work, self._problems = None, []
            parcel: Parcel = done.value
            return parcel
        except (InputError, UnavailableError) as error:
            return self._failed(error)
        except UsageError as error:
            if self._pull and self._pull.has_begun:  # the settings served for the pages before
                return self._failed(error)
            raise
        time.sleep(max(deadline - time.monotonic(), 0))
        return Parcel(behind=[""], problems=self._problems)

    def acknowledge(self, parcel: Parcel) -> None:
        self._cursor = parcel.cursors[PULL].after if parcel.cursors else self._cursor
        if parcel.drained:
            self.close()

    def close(self) -> None:
        if self._work:
            self._work.close()
        if self._pull:
            self._pull.close()
        self._work = self._pull = None

    def _pulling(self) -> Work[Parcel]:
        before = msgspec.json.decode(self._cursor or "{}", type=_Memory)
        before = before if before.settings == self._settings else _Memory()
        source, began = self._source, time.time()
        pull = yield from self._whole(before)
        since = next_since(source, pull.kept, before.since, began, time.time()) if source.incremental else None
        now = _Memory(self._settings, joint_digest(pull.kept), pull.conditions, since, tuple(sorted(pull.proven)))
        now = before if pull.is_unchanged else now
        return Parcel(
            files=pull.files if now.digest != before.digest else [],
            together=True,
            cursors={PULL: Move(self._cursor, msgspec.json.encode(now).decode())} if now != before else {},
            drained=True,
            rest=self._source.poll_seconds,
        )

    def _whole(self, before: _Memory) -> Work[Pull]:
        starts = 0
        while True:
            if self._pull:
                self._pull.close()
            self._pull = pull = Pull(asking_since(self._source, before.since), self._client, before.conditions)
            pull.proven, pull.last_digest, pull.is_snapshot = set(before.proven), before.digest, self._is_snapshot
            try:
                yield from fetching(pull)
            except ChangedError:
                if (starts := starts + 1) > FRESH_STARTS:
                    raise
            else:
                return pull

    def _failed(self, error: Exception) -> Parcel:
        """A problem and not an error, after which the engine would pull again within seconds."""
        asked = error.seconds if isinstance(error, BusyError) else None
        self._work, self._problems = None, [str(error)]
        rest = max(min(self._source.poll_seconds, AFTER_FAILURE_SECONDS), asked or 0)
        return Parcel(drained=True, behind=[""], problems=self._problems, rest=rest)


def first_impression(source: HttpSettings, home: Path | None) -> list[str]:
    """Fetch no more than the first page, or a file's headers."""
    client = Client(source, home, peeks=_is_one_file(source), is_check=True)
    with closing(Pull(asking_since(source, None), client, {})) as pull, closing(fetching(pull)) as work:
        for wait in work:
            if pull.has_begun or pull.remarks:
                break
            time.sleep(wait)
        return pull.remarks


def fetching(pull: Pull) -> Work[None]:
    source = pull.source
    if _is_one_file(source):
        yield from download(pull, Request.first_of(source))
    elif source.preset:
        yield from PRESETS[source.preset](pull)
    else:
        pages = yield from all_pages(pull, source)
        pull.kept = (yield from Dependents(pull).completed(source, pages)) if source.dependent else pages


def _is_one_file(source: HttpSettings) -> bool:
    is_paged = source.paging not in (None, "none")
    return not (source.preset or is_paged or source.total or source.incremental or source.dependent)
