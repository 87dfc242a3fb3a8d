"""Takes bytes into the archive, unpacked if they came compressed."""

import hashlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import IO, Literal

from intakt import limits
from intakt.archive.archive import Archive, Base
from intakt.compression import compression_of, plain_chunks

CHUNK_BYTES = 8 * limits.MIB  # after each, the thread must wait for its turn in the interpreter
SMALLEST_BASE = 256  # below it, the line that names the earlier file saves nothing
Origin = Literal["by_hand", "listed", "sent", "member"]


@dataclass(frozen=True)
class Offer:
    """Archived bytes that a feed hands in."""

    name: str
    sha256: str
    size: int
    place: str | None = None
    """Where a page or stream segment lies in its source. It is then known by this, and never by its content."""
    replaces: int | None = None
    """The delivery that it stands in for."""
    origin: Origin = "sent"
    """A person named it, a source found it in a folder, a source gave it as its news, or it lies in a zip archive."""
    renamed_from: str | None = None
    is_alone: bool = False
    """Whether a person named this file and no other."""
    modified: float | None = None
    """Its time of modification in seconds, if a folder or a glob gave it its place among other files."""
    charset: str | None = None
    """The encoding that its source stated."""


class Incoming:
    """A seekable file, hashed. `earlier` are delivered files that it may begin with."""

    def __init__(self, file: IO[bytes], max_unpacked_bytes: int | None, earlier: Collection[Base]) -> None:
        self._file, self._limit = file, limits.unpacked_limit(file.seek(0, 2), max_unpacked_bytes)
        self._base: Base | None = None
        self.size, digest = 0, hashlib.sha256()
        ends = sorted({each.size for each in earlier if each.size})
        for whole in _plain_chunks(file, self._limit):
            chunk = memoryview(whole)
            while ends and (cut := ends[0] - self.size) < len(chunk):
                digest.update(chunk[:cut])
                chunk, self.size = chunk[cut:], ends.pop(0)
                if (start := Base(digest.hexdigest(), self.size)) in earlier:
                    self._base = start
            digest.update(chunk)
            self.size += len(chunk)
        self.sha256 = digest.hexdigest()

    def keep_in(self, archive: Archive, on_start: Callable[[], object]) -> None:
        """`on_start` is called once the archive asks for the bytes, which it does not for those that it has."""

        def content() -> Iterator[bytes]:
            on_start()
            yield from _first_bytes(_plain_chunks(self._file, self._limit), self.size)

        self.keep_content(archive, content())

    def keep_content(self, archive: Archive, content: Iterator[bytes]) -> None:
        """From a copy, once the file may be closed."""
        if self._base and self._base.size >= SMALLEST_BASE:
            archive.keep_grown(self.sha256, content, self.size, self._base)
        else:
            archive.keep(self.sha256, content)


def _plain_chunks(file: IO[bytes], limit: int) -> Iterator[bytes]:
    is_compressed, size = compression_of(file), 0
    for chunk in plain_chunks(file, CHUNK_BYTES):
        size += len(chunk)
        if is_compressed and size > limit:
            raise limits.unpacks_too_large(limit)
        yield chunk


def _first_bytes(chunks: Iterator[bytes], size: int) -> Iterator[bytes]:
    """What was hashed, even if the file has grown since."""
    for chunk in chunks:
        yield chunk[:size]
        size -= len(chunk)
        if size <= 0:
            return
