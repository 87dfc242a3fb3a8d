"""What the sources that list files share. A file is offered when its name or its content is new.

Each name has a cursor: the hash of what it last held, and the stamp that the file then had. The stamp only spares
reading the file again; the hash decides. A name is never forgotten, so a file that returns is not news.
"""

import hashlib
import tempfile
import time
from abc import ABC, abstractmethod
from collections import deque
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from itertools import islice
from typing import IO, NamedTuple

from intakt.archive.archive import chunks_of
from intakt.errors import IntaktError
from intakt.intake.file_names import in_delivery_order, is_in_series, is_rotated_from
from intakt.limits import MIB
from intakt.schema.names import storable
from intakt.sources.base import FeedContext, File, Move, Parcel, Reader

PARCEL_FILES = 200
PARCEL_BYTES = 32 * MIB
RESTLESS_SECONDS = 600
NEIGHBOURS = 20  # in the order of delivery, a file's forerunners come just before it
REREAD_SECONDS = 3600  # where stamps are not sure


class Listing(NamedTuple):
    stamps: dict[str, str]
    """By name, a text that changes whenever the content may have."""
    problems: list[str]
    cursors: dict[str, Move]


class FileStore(ABC):
    """Where the files lie."""

    @abstractmethod
    def listing(self, cursors: dict[str, str]) -> Listing:
        """The chosen files that are not empty. Raise an error if the place itself is away."""

    @abstractmethod
    def open(self, name: str) -> AbstractContextManager[IO[bytes]]:
        """Raise OSError, here or in reading, for a fault of this file alone."""

    @abstractmethod
    def stamp(self, name: str) -> str: ...

    def are_stamps_sure(self) -> bool:
        """False if content can change and leave its stamp as it was."""
        return True

    def identity(self, stamp: str) -> str | None:
        """The part of a stamp that stays when a file is renamed, where there is such."""
        return None

    def modified(self, stamp: str) -> float | None:
        """When the file's author last changed it, where a stamp tells."""
        return None

    def is_same_file(self, before: str, now: str) -> bool:
        """For two stamps of one identity."""
        return False

    def close(self) -> None:  # noqa: B027
        """Let go of any connection."""

    def remarks(self, feed: FeedContext) -> list[str]:
        """For `intakt check`."""
        with closing(self):
            listing = self.listing(feed.cursors())
        count = len(listing.stamps)
        return [f"{count:,} {'file matches' if count == 1 else 'files match'}", *listing.problems]


class _Sighting(NamedTuple):
    stamp: str
    since: float
    """When it was first seen with this stamp."""
    first: float


class Scanner(Reader):
    def __init__(self, shelf: FileStore, feed: FeedContext, poll_seconds: float, settle_seconds: float) -> None:
        self._shelf, self._poll, self._settle = shelf, poll_seconds, settle_seconds
        self._cursors = feed.cursors()
        self._settling: dict[str, _Sighting] = {}
        self._due: dict[str, str] = {}
        self._renamed: dict[str, str] = {}
        self._are_stamps_sure, self._reread_at = True, 0.0
        self._interrupted: set[str] = set()
        """What changed while it was read. It is read again, whatever its stamp then is."""
        self._awaited: set[str] | None = None
        """What was there at the start and has yet to settle."""
        self._problems: list[str] = []
        self._damaged: dict[str, tuple[str, str]] = {}
        self._copies: dict[str, IO[bytes]] = {}

    def read(self) -> Parcel:
        self._drop_copies()
        moves = {} if self._due else self._look()
        files, room = [], PARCEL_BYTES
        for name, stamp in list(islice(self._due.items(), PARCEL_FILES)):
            if room <= 0:
                break
            if not (digest := self._copy(name, stamp)):
                del self._due[name]
                continue
            before, room = self._cursors.get(storable(name)), room - self._copies[name].tell()
            moves[storable(name)] = Move(before, f"{digest} {stamp}")
            if not (before and before.startswith(digest)):
                content, modified = partial(_rewound, self._copies[name]), self._shelf.modified(stamp)
                files.append(File(storable(name), content, renamed_from=self._renamed.get(name), modified=modified))
        waiting = len(self._due) - sum(name in self._due for name in self._copies)
        return Parcel(
            files=files,
            cursors=moves,
            drained=not waiting and not self._awaited,
            rest=0 if waiting else self._rest(),
            backlog=waiting + len(self._settling),
            problems=[*self._problems, *(problem for _, problem in self._damaged.values())],
        )

    def acknowledge(self, parcel: Parcel) -> None:
        self._cursors |= {name: move.after for name, move in parcel.cursors.items() if move.after}
        for name in self._copies:
            self._due.pop(name, None)
        self._drop_copies()

    def refuse(self, file: File, cause: IntaktError) -> None:
        """It does not unpack, so it can be no delivery. It is left until it changes, and holds up no other."""
        name = next(name for name in self._copies if storable(name) == file.name)
        self._damaged[name] = self._due.pop(name), f"{file.name} was not taken: {cause}"

    def close(self) -> None:
        self._drop_copies()
        self._shelf.close()

    def _drop_copies(self) -> None:
        while self._copies:
            self._copies.popitem()[1].close()

    def _look(self) -> dict[str, Move]:
        """Sort the files with an unknown stamp into those that are due and those that may still change."""
        began = time.monotonic()
        stamps, self._problems, moves = self._shelf.listing(self._cursors)
        ended, earlier, self._settling = time.monotonic(), self._settling, {}
        self._damaged = {name: found for name, found in self._damaged.items() if stamps.get(name) == found[0]}
        self._are_stamps_sure, self._interrupted = self._shelf.are_stamps_sure(), self._interrupted & stamps.keys()
        unknown = in_delivery_order(name for name, stamp in stamps.items() if stamp != self._known_stamp(name))
        self._renamed = self._earlier_names(unknown, stamps)
        vacated, restless, unsettled = set(self._renamed.values()), list[str](), deque[str](maxlen=NEIGHBOURS)
        # What a renamed file holds is older than what has taken its name.
        for name in sorted(unknown, key=lambda name: name not in self._renamed or storable(name) in vacated):
            seen = earlier.get(name)
            if not seen or seen.stamp != stamps[name]:
                seen = _Sighting(stamps[name], ended, seen.first if seen else ended)
            has_settled = not self._settle or began - seen.since >= self._settle
            if has_settled and not any(self._must_follow(name, other) for other in unsettled):
                self._due[name] = seen.stamp
            else:
                self._settling[name] = seen
                (restless if seen.since - seen.first > RESTLESS_SECONDS else unsettled).append(name)
        if ended >= self._reread_at and not self._are_stamps_sure:
            self._due |= {name: stamps[name] for name in in_delivery_order(stamps.keys() - {*unknown, *self._damaged})}
            self._reread_at = ended + REREAD_SECONDS
        self._problems += [
            f"{storable(name)} has not stopped changing. Lower `settle_seconds`, or have its writer start a new file."
            for name in restless
        ]
        if self._awaited is None or self._awaited - stamps.keys():  # one that is gone may have a new name
            self._awaited = set(self._settling)
        self._awaited = (self._awaited & self._settling.keys()).difference(restless)
        return moves

    def _earlier_names(self, unknown: list[str], stamps: dict[str, str]) -> dict[str, str]:
        """For each file that was renamed since the feed last took it, the name that it had then."""
        shelf, found = self._shelf, {}
        wanted = {identity: name for name in unknown if (identity := shelf.identity(stamps[name]))}
        for old, cursor in self._cursors.items() if wanted else ():
            before = cursor.partition(" ")[2]
            name = wanted.get(shelf.identity(before) or "")
            has_left = old not in stamps or shelf.identity(stamps[old]) != shelf.identity(before)
            if name and has_left and shelf.is_same_file(before, stamps[name]):
                found[name] = old
        return found

    def _must_follow(self, name: str, earlier: str) -> bool:
        """Whether a file waits for another that is still changing, so that their rows are written in order."""
        is_new = storable(name) not in self._cursors and storable(earlier) not in self._cursors
        is_successor = is_rotated_from(earlier, name) or self._renamed.get(earlier) == storable(name)
        return is_successor or (is_new and is_in_series(name, earlier))

    def _known_stamp(self, name: str) -> str:
        if name in self._damaged:
            return self._damaged[name][0]
        return "" if name in self._interrupted else self._cursors.get(storable(name), "").partition(" ")[2]

    def _copy(self, name: str, stamp: str) -> str | None:
        """Copy the file aside, where no writer can change it, and return its hash. None if that must wait."""
        digest, copy = hashlib.sha256(), tempfile.SpooledTemporaryFile(MIB)  # noqa: SIM115
        self._copies[name] = copy
        try:
            with self._shelf.open(name) as stream:
                for chunk in chunks_of(stream):
                    digest.update(chunk)
                    copy.write(chunk)
            if self._shelf.stamp(name) == stamp and self._is_confirmed(name, digest.hexdigest()):
                self._interrupted.discard(name)
                return digest.hexdigest()
        except FileNotFoundError:
            pass
        except OSError as error:
            self._problems.append(
                f"{storable(name)} cannot be read: {error.strerror}. Mend that, and it is taken at the next poll."
            )
            self._copies.pop(name).close()
            return None
        self._copies.pop(name).close()
        self._settling[name] = _Sighting("", time.monotonic(), time.monotonic())
        self._awaited = {*(self._awaited or ()), name}
        self._interrupted.add(name)
        return None

    def _is_confirmed(self, name: str, digest: str) -> bool:
        """A rewrite that no stamp shows can leave a copy with parts of two versions, so new content is read twice."""
        if self._are_stamps_sure or self._cursors.get(storable(name), "").startswith(digest):
            return True
        with self._shelf.open(name) as stream:
            again = hashlib.sha256()
            for chunk in chunks_of(stream):
                again.update(chunk)
        is_same = again.hexdigest() == digest
        if not is_same and name in self._interrupted:
            raise OSError(None, "its content keeps changing")
        return is_same

    def _rest(self) -> float:
        if not self._settling:
            return self._poll
        soonest = min(seen.since for seen in self._settling.values()) + self._settle - time.monotonic()
        return min(self._poll, max(soonest, self._settle / 4 or 1))


def _rewound(copy: IO[bytes]) -> AbstractContextManager[IO[bytes]]:
    copy.seek(0)
    return nullcontext(copy)
