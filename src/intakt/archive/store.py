"""Where the archive's objects lie."""

import heapq
import os
import posixpath
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import IO, NamedTuple

from intakt.limits import MIB

UNFINISHED = ".unfinished"


class Entry(NamedTuple):
    key: str
    size: int
    modified: datetime
    tag: str = ""
    """In a bucket, a text that changes with the content."""


class Store(ABC):
    """Objects under keys such as `a/b/c`. A prefix is whole parts: `a/b` and `a/b/` cover `a/b/c`, never `a/bc`."""

    @abstractmethod
    def put(self, key: str, chunks: Iterable[bytes]) -> None:
        """Store an object durably and whole. If `chunks` raises, store nothing."""

    @abstractmethod
    def open(self, key: str) -> IO[bytes]:
        """Raise FileNotFoundError if there is no such object."""

    @abstractmethod
    def exists(self, key: str) -> bool: ...

    @abstractmethod
    def entries(self, prefix: str) -> Iterator[Entry]:
        """The objects under a prefix, in the order of their keys."""

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None:
        """Delete durably. A key with no object is no error."""

    def move(self, key: str, to: str) -> None:
        """Give an object another key, so that it has one of the two at every moment. A missing one is no error."""
        with suppress(FileNotFoundError), self.open(key) as file:
            self.put(to, iter(partial(file.read, MIB), b""))
            self.delete([key])

    def is_same(self, other: "Store") -> bool:
        """Whether two addresses lead to one place. Links, mounts and endpoints keep the addresses from telling."""
        key = f"{os.urandom(12).hex()}{UNFINISHED}"
        self.put(key, [])
        try:
            return other.exists(key)
        finally:
            self.delete([key])

    def keys(self, prefix: str) -> Iterator[str]:
        return (entry.key for entry in self.entries(prefix))

    def unfinished(self, prefix: str) -> Iterator[Entry]:
        """What puts have written that are still going on, or were killed. `delete` takes their keys."""
        return iter(())

    def clear(self, prefix: str) -> None:
        """Delete all that lies under a prefix, finished or not."""
        self.delete(self.keys(prefix))

    def signed_put(self, key: str, life: timedelta) -> str | None:
        """A URL at which anyone may PUT this one object, if the store has such."""
        return None

    def delete_versions(self, prefixes: Iterable[str]) -> str | None:
        """Delete what the store keeps of replaced and deleted objects whose keys start so, or return why it cannot."""
        return None


class DiskStore(Store):
    def __init__(self, root: Path, *, private: bool = True) -> None:
        """What a private store makes is for its owner alone."""
        self._root, self._permissions = root, 0o700 if private else 0o777

    def put(self, key: str, chunks: Iterable[bytes]) -> None:
        target = self._root / key
        self._make_folder(target.parent)
        # Beside its target, so that what a killed writer leaves lies under its tenant's prefix.
        unfinished = target.with_name(f".{os.urandom(12).hex()}{UNFINISHED}")
        try:
            with open(unfinished, "xb", opener=partial(os.open, mode=self._permissions & 0o666)) as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)
        _sync_folder(target.parent)

    def open(self, key: str) -> IO[bytes]:
        return (self._root / key).open("rb")

    def exists(self, key: str) -> bool:
        if not (self._root / key).is_file():
            return False
        # A row is about to refer to it, and its writer may have died between the rename and the sync.
        _sync_folder((self._root / key).parent)
        return True

    def entries(self, prefix: str) -> Iterator[Entry]:
        return self._described(prefix, unfinished=False)

    def unfinished(self, prefix: str) -> Iterator[Entry]:
        return self._described(prefix, unfinished=True)

    def delete(self, keys: Iterable[str]) -> None:
        for folder, files in groupby((self._root / key for key in keys), key=lambda file: file.parent):
            for file in files:
                file.unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                _sync_folder(folder)

    def move(self, key: str, to: str) -> None:
        with suppress(FileNotFoundError):
            (self._root / key).replace(self._root / to)
            _sync_folder((self._root / to).parent)

    def clear(self, prefix: str) -> None:
        if (folder := self._root / prefix).is_dir():
            shutil.rmtree(folder)
            _sync_folder(folder.parent)

    def keys(self, prefix: str) -> Iterator[str]:
        return (key for key, _ in self._walk(prefix) if not key.endswith(UNFINISHED))

    def _described(self, prefix: str, *, unfinished: bool) -> Iterator[Entry]:
        for key, item in self._walk(prefix):
            if key.endswith(UNFINISHED) == unfinished:
                with suppress(FileNotFoundError):  # renamed or deleted since it was listed
                    status = item.stat()
                    yield Entry(key, status.st_size, datetime.fromtimestamp(status.st_mtime, UTC))

    def _walk(self, prefix: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
        try:
            with os.scandir(self._root / prefix) as listing:
                found = sorted(listing, key=lambda item: item.name + "/" * item.is_dir())
        except (FileNotFoundError, NotADirectoryError):
            return
        for item in found:
            key = posixpath.join(prefix, item.name)
            yield from self._walk(key) if item.is_dir() else [(key, item)]

    def _make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make_folder(folder.parent)
            folder.mkdir(mode=self._permissions, exist_ok=True)
            _sync_folder(folder.parent)


class Overlay(Store):
    """Reads through to another store and never changes it: the archive of a dry run."""

    def __init__(self, scratch: Store, real: Store) -> None:
        self._scratch, self._real = scratch, real

    def put(self, key: str, chunks: Iterable[bytes]) -> None:
        self._scratch.put(key, chunks)

    def open(self, key: str) -> IO[bytes]:
        return (self._scratch if self._scratch.exists(key) else self._real).open(key)

    def exists(self, key: str) -> bool:
        return self._scratch.exists(key) or self._real.exists(key)

    def entries(self, prefix: str) -> Iterator[Entry]:
        both = heapq.merge(self._scratch.entries(prefix), self._real.entries(prefix), key=attrgetter("key"))
        return (next(same) for _, same in groupby(both, key=attrgetter("key")))

    def delete(self, keys: Iterable[str]) -> None:
        self._scratch.delete(keys)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
