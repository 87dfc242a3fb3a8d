"""Takes all that a source holds into the archive."""

import hashlib
import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace

from msgspec import Struct

from intakt.errors import InputError
from intakt.intake.incoming import Offer
from intakt.intake.submit import Submission
from intakt.schema.spec import Mode
from intakt.sources.base import File, Parcel, Reader, Source

IDLE_SECONDS = 0.2


class Fetched(Struct, frozen=True):
    settings: str
    """A hash of the source's. Cursors mean nothing under others."""
    cursors: dict[str, str]
    offers: list[Offer]


@dataclass(frozen=True)
class Context:
    name: str
    tenant: str
    known: dict[str, str]
    once: bool = True
    mode: Mode = "snapshot"
    home: None = None

    def cursors(self, names: Collection[str] | None = None) -> dict[str, str]:
        return {name: text for name, text in self.known.items() if names is None or name in names}

    def datasets(self) -> AbstractContextManager[None]:
        return nullcontext()


@dataclass(frozen=True)
class Fetcher:
    submission: Submission
    feed: str
    tenant: str
    check: Callable[[], object]
    """Raises once the run is cancelled."""

    def fetch(self, source: Source, last: Fetched | None, max_unpacked_bytes: int | None) -> Fetched:
        """A source sees no cursor, and so offers everything, unless it can ask whether `last` still holds."""
        settings = hashlib.sha256(repr(source).encode()).hexdigest()
        if not (last and source.conditional and last.settings == settings and all(map(self._has, last.offers))):
            last = Fetched(settings, {}, [])
        cursors, offers = dict(last.cursors), dict[tuple[str, str | None], Offer]()
        with closing(source.connect(Context(self.feed, self.tenant, cursors))) as reader:
            while True:
                parcel = reader.read()
                if parcel.problems:
                    raise InputError(f"its source is not whole: {parcel.problems[0]}")
                # A file that comes again has changed meanwhile.
                offers |= {(file.name, file.place): self._offer(file, max_unpacked_bytes) for file in parcel.files}
                _move(cursors, parcel)
                if parcel.drained:
                    break
                reader.acknowledge(parcel)
                self._rest(reader, parcel.rest)
        if not (offers or last.offers):
            raise InputError("its source has no file, and that is never taken for an empty snapshot. Check the source.")
        return Fetched(settings, cursors if source.conditional else {}, list(offers.values()) or last.offers)

    def _has(self, offer: Offer) -> bool:
        return self.submission.archive.has(offer.sha256)

    def _offer(self, file: File, max_unpacked_bytes: int | None) -> Offer:
        self.check()
        try:
            with file.open() as stream:
                return replace(self.submission.store(stream, file.name, max_unpacked_bytes), charset=file.encoding)
        except InputError as error:
            raise InputError(f"{file.name}: {error}") from None

    def _rest(self, reader: Reader, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self.check()
        while (left := deadline - time.monotonic()) > 0:
            reader.idle(min(left, IDLE_SECONDS))
            self.check()


def _move(cursors: dict[str, str], parcel: Parcel) -> None:
    for name, move in parcel.cursors.items():
        if move.after is None:
            cursors.pop(name, None)
        else:
            cursors[name] = move.after
