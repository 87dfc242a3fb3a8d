"""Pulls a little at each `read`, and hands the pull in once it is whole and differs from the last."""

import hashlib
import time
from contextlib import closing

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from intakt.errors import InputError, UnavailableError, UsageError
from intakt.sources.base import SEGMENT_SECONDS, Move, Parcel, Reader
from intakt.sources.http.client import BusyError, Client
from intakt.sources.http.download import download
from intakt.sources.http.exchange import Work, with_params
from intakt.sources.http.paging import Pages
from intakt.sources.http.presets import PRESETS
from intakt.sources.http.pull import ChangedError, Pull
from intakt.sources.http.settings import HttpSettings

PULL = "pull"
"""The feed's one cursor."""
FRESH_STARTS = 2
AFTER_FAILURE_SECONDS = 300
_WHAT_IS_ASKED = ("url", "params", "headers", "preset", "dataset", "records")


class _Memory(Struct, frozen=True):
    settings: str = ""
    digest: str = ""
    conditions: dict[str, str] = field(default_factory=dict)


class HttpReader(Reader):
    def __init__(self, source: HttpSettings, cursors: dict[str, str]) -> None:
        self._source, self._client, self._cursor = source, Client(source), cursors.get(PULL)
        self._settings = hashlib.sha256(repr([getattr(source, n) for n in _WHAT_IS_ASKED]).encode()).hexdigest()[:16]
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
            if self._pull and self._pull.files:  # the settings served for the pages before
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
        pull = yield from self._whole(before.conditions)
        now = before if pull.is_unchanged else _Memory(self._settings, pull.digest.hexdigest(), pull.conditions)
        return Parcel(
            files=pull.files if now.digest != before.digest else [],
            together=True,
            cursors={PULL: Move(self._cursor, msgspec.json.encode(now).decode())} if now != before else {},
            drained=True,
            rest=self._source.poll_seconds,
        )

    def _whole(self, conditions: dict[str, str]) -> Work[Pull]:
        starts = 0
        while True:
            if self._pull:
                self._pull.close()
            self._pull = pull = Pull(self._source, self._client, conditions)
            try:
                yield from _fetching(pull)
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


def first_impression(source: HttpSettings) -> list[str]:
    """Fetch no more than the first page, or a file's headers."""
    client = Client(replace(source, attempts=1), peeks=_is_one_file(source))
    with closing(Pull(source, client, {})) as pull, closing(_fetching(pull)) as work:
        for _ in work:
            if pull.files or pull.remarks:
                break
        return pull.remarks


def _fetching(pull: Pull) -> Work[None]:
    source = pull.source
    if _is_one_file(source):
        yield from download(pull, with_params(source.url, source.params))
    else:
        yield from PRESETS[source.preset](pull) if source.preset else Pages(pull, source).walk()


def _is_one_file(source: HttpSettings) -> bool:
    return not (source.preset or source.paging or source.total)
