"""Takes bytes into the archive, unpacked if they came compressed."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Literal

from intakt import limits
from intakt.archive.archive import Archive
from intakt.background import Background
from intakt.compression import compression_of, plain_chunks
from intakt.schema.names import storable

CHUNK_BYTES = 8 * limits.MIB  # after each, the thread must wait for its turn in the interpreter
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


def take_in(
    file: IO[bytes],
    name: str,
    archive: Archive,
    max_unpacked_bytes: int | None = None,
    meanwhile: Callable[[], object] = lambda: None,
) -> Offer:
    """Hash a seekable file, and store it if it is new, with `meanwhile` on a second thread."""
    limit = limits.unpacked_limit(file.seek(0, 2), max_unpacked_bytes)
    digest, size = hashlib.sha256(), 0
    for chunk in _plain_chunks(file, limit):
        digest.update(chunk)
        size += len(chunk)
    with Background() as beside:

        def content() -> Iterator[bytes]:
            beside.start(meanwhile)
            yield from _first_bytes(_plain_chunks(file, limit), size)

        archive.keep(digest.hexdigest(), content())
    return Offer(storable(name), digest.hexdigest(), size)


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
