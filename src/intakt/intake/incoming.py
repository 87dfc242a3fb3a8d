"""Takes bytes into the archive, unpacked if they came as gzip or zstd."""

import gzip
import hashlib
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Literal

from intakt import limits
from intakt.archive.archive import Archive
from intakt.archive.zstd import ZstdError, ZstdFile
from intakt.background import Background
from intakt.errors import InputError
from intakt.schema.names import storable

CHUNK_BYTES = 8 * limits.MIB  # after each, the thread must wait for its turn in the interpreter
GZIP = b"\x1f\x8b"
ZSTD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")  # the second is the frame with which pzstd starts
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
    file.seek(0)
    magic = file.read(4)
    file.seek(0)
    plain = gzip.GzipFile(fileobj=file, mode="rb") if magic[:2] == GZIP else ZstdFile(file) if magic in ZSTD else file
    size = 0
    try:
        while chunk := plain.read(CHUNK_BYTES):
            size += len(chunk)
            if plain is not file and size > limit:
                raise limits.unpacks_too_large(limit)
            yield chunk
    except (EOFError, gzip.BadGzipFile, zlib.error, ZstdError) as error:
        kind = "gzip" if magic[:2] == GZIP else "zstd"
        raise InputError(f"its {kind} data is cut short or damaged ({error}). Fetch the file again.") from None


def _first_bytes(chunks: Iterator[bytes], size: int) -> Iterator[bytes]:
    """What was hashed, even if the file has grown since."""
    for chunk in chunks:
        yield chunk[:size]
        size -= len(chunk)
        if size <= 0:
            return
