"""A store for bytes that must never reach the archive, nor outlive their process."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from threading import Lock
from typing import IO, Any

from intakt.archive.store import Entry, Store


class TemporaryStore(Store):
    """All objects lie in one file with no name, so a killed process leaves none behind."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._extents: dict[str, tuple[int, int]] = {}
        self._lock = Lock()

    def put(self, key: str, chunks: Iterable[bytes]) -> None:
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        with self._lock:
            start = end = self._file.seek(0, io.SEEK_END)
        for chunk in chunks:
            with self._lock:
                self._file.seek(end)
                end += self._file.write(chunk)
        self._extents[key] = start, end

    def open(self, key: str) -> IO[bytes]:
        if self._file is None or key not in self._extents:
            raise FileNotFoundError(key)
        return io.BufferedReader(_Extent(self._file, self._lock, *self._extents[key]))

    def exists(self, key: str) -> bool:
        return key in self._extents

    def entries(self, prefix: str) -> Iterator[Entry]:
        for key, (start, end) in sorted(self._extents.items()):
            if not prefix or key.startswith(f"{prefix.removesuffix('/')}/"):
                yield Entry(key, end - start, datetime.now(UTC))

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._extents.pop(key, None)

    def close(self) -> None:
        if self._file:
            self._file.close()


class _Extent(io.RawIOBase):
    def __init__(self, file: IO[bytes], lock: Lock, start: int, end: int) -> None:
        self._file, self._lock, self._at, self._end = file, lock, start, end

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._lock:
            self._file.seek(self._at)
            chunk = self._file.read(min(len(buffer), self._end - self._at))
        buffer[: len(chunk)] = chunk
        self._at += len(chunk)
        return len(chunk)
