"""One tenant's raw files, compressed and named by the SHA-256 of their plain content.

A file is stored whole as `SHA256.zst`. One that an archived file is the beginning of, such as a log that grew, is
stored as `SHA256.tail`: a line with the hash and size of that earlier file, and then the rest, compressed.
One that values were taken out of is `SHA256.redacted`: a line that describes what is left, and then that, compressed.
It keeps the name of its original, so those bytes stay known.
"""

import hashlib
import io
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

import msgspec

from intakt.archive.store import Store
from intakt.errors import InputError, IntaktError
from intakt.limits import MIB
from intakt.zstd import CompressionParameter, ZstdCompressor, ZstdError, ZstdFile

COMPRESSION_LEVEL = 1  # level 3 takes twice as long for 2% less on CSV
COMPRESSION_THREADS = min(2, CompressionParameter.nb_workers.bounds()[1])
AREAS = RAW, JOURNAL, STAGING = "raw", "journal", "staging"
RAW_SUFFIXES = WHOLE, TAIL, REDACTED = "zst", "tail", "redacted"
PREPARED = "prepared"  # a redacted file that takes the place of its original once its journal entry has committed
SET_ASIDE = ".swept"  # ends the key of a file that a sweep is about to delete
MOST_PIECES = 64  # reading a file opens no more objects than this, and each of them twice
_TAIL_LINE = re.compile(rb"after ([0-9a-f]{64}) ([0-9]+)\n")


class Base(NamedTuple):
    """An archived file that another begins with."""

    sha256: str
    size: int


class Redaction(msgspec.Struct, frozen=True):
    """What the archive has in place of a file. This is a stored format."""

    sha256: str
    size: int
    is_stand_in: bool
    """Whether it has the rows as they were read, since the file could not be edited in its own format."""


@dataclass(frozen=True)
class Archive:
    store: Store
    tenant: str

    def key(self, area: str, *parts: str) -> str:
        """`<area>/<tenant>/...`: a bucket's rule can name one area, and a tenant's objects need no database to find."""
        if area not in AREAS:
            raise ValueError(f"{area} is not among the archive's areas, so an erasure would miss it")
        return "/".join([area, _folder_name(self.tenant), *parts])

    def raw_key(self, sha256: str, suffix: str = WHOLE) -> str:
        return self.key(RAW, sha256[:2], f"{sha256}.{suffix}")

    def has(self, sha256: str) -> bool:
        """Whether all of its pieces are there. A sweep may take them unless a delivery refers to the file."""
        if not self.store.exists(self.raw_key(sha256, TAIL)):
            return self.store.exists(self.raw_key(sha256)) or self.store.exists(self.raw_key(sha256, REDACTED))
        return self._intact_bases(sha256) is not None

    def keep(self, sha256: str, content: Iterable[bytes]) -> None:
        """Store the content whole, unless it is stored or was redacted. It must hash to `sha256`."""
        if not any(self.store.exists(self.raw_key(sha256, suffix)) for suffix in (WHOLE, REDACTED)):
            self.store.put(self.raw_key(sha256), _compressed(content, sha256))

    def keep_grown(self, sha256: str, content: Iterable[bytes], size: int, base: Base) -> None:
        """Store only what the content adds to `base`. A delivery must refer to that, or a sweep could take it."""
        bases = self._intact_bases(base.sha256, rehash=True)
        if bases is None or not (start := _start_of_tail([*bases, base], size)):
            self.keep(sha256, content)
        else:
            line = f"after {start.sha256} {start.size}\n".encode()
            self.store.put(self.raw_key(sha256, TAIL), chain([line], _compressed(content, sha256, start.size)))

    def open(self, sha256: str) -> IO[bytes]:
        """The plain content, or what is left of it. Reading it to the end checks it against its hash."""
        return _reader(self._checked_chunks(sha256, RAW_SUFFIXES))

    def redaction(self, sha256: str) -> Redaction | None:
        with suppress(FileNotFoundError), self.store.open(key := self.raw_key(sha256, REDACTED)) as stored:
            return _redaction_in(stored, key)
        return None

    def open_redacted(self, sha256: str) -> IO[bytes]:
        """What is left, even if the original is not yet deleted."""
        return _reader(self._checked_chunks(sha256, (REDACTED,)))

    def keep_redacted(self, sha256: str, redaction: Redaction, content: Iterable[bytes], suffix: str) -> None:
        line = msgspec.json.encode(redaction) + b"\n"
        self.store.put(self.raw_key(sha256, suffix), chain([line], _compressed(content, redaction.sha256)))

    def original_keys(self, sha256: str) -> list[str]:
        return [self.raw_key(sha256, suffix) for suffix in (WHOLE, TAIL)]

    def base_of(self, sha256: str) -> str | None:
        """The file that this one is stored as a tail of."""
        with suppress(FileNotFoundError), self.store.open(self.raw_key(sha256, TAIL)) as stored:
            return line[1].decode() if (line := _TAIL_LINE.fullmatch(stored.readline(100))) else None
        return None

    def hashes(self) -> set[str]:
        """Those of the raw files that are stored."""
        return {hash_in(key) for key in self.store.keys(self.key(RAW)) if is_raw_file(unswept(key))}

    def _checked_chunks(self, sha256: str, suffixes: Iterable[str] = (WHOLE, TAIL)) -> Generator[bytes, None, None]:
        digest = hashlib.sha256()
        key, last, base = self._open_piece(sha256, suffixes)
        with last:
            sha256 = _redaction_in(last, key).sha256 if unswept(key).endswith(REDACTED) else sha256
            earlier = [*self._bases(base.sha256), base] if base else []
            yield b""
            for each in earlier:
                earlier_key, packed, _ = self._open_piece(each.sha256)
                with packed:
                    yield from _unpacked(packed, earlier_key, digest, each.sha256)
            yield from _unpacked(last, key, digest, sha256)

    def _bases(self, sha256: str) -> list[Base]:
        """The files whose pieces come before this one's own, shortest first."""
        found: list[Base] = []
        while True:
            key, packed, base = self._open_piece(found[0].sha256 if found else sha256)
            packed.close()
            if base is None:
                return found
            if found and base.size >= found[0].size:
                raise _damaged(key)
            found.insert(0, base)

    def _intact_bases(self, sha256: str, *, rehash: bool = False) -> list[Base] | None:
        try:
            for _ in self._checked_chunks(sha256) if rehash else ():
                pass
            return self._bases(sha256)
        except IntaktError as error:
            if error.retryable:
                raise
            return None

    def _open_piece(self, sha256: str, suffixes: Iterable[str] = (WHOLE, TAIL)) -> tuple[str, IO[bytes], Base | None]:
        """Its key, its compressed bytes, and what they follow."""
        keys = [self.raw_key(sha256, suffix) for suffix in suffixes]
        aside = (key for key in self._set_aside(sha256) if unswept(key) in keys)
        for key in chain(keys, aside, keys):  # a sweep may be putting it back
            with suppress(FileNotFoundError):
                packed = self.store.open(key)
                if not unswept(key).endswith(TAIL):
                    return key, packed, None
                if line := _TAIL_LINE.fullmatch(packed.readline(100)):
                    return key, packed, Base(line[1].decode(), int(line[2]))
                packed.close()
                raise _damaged(key)
        raise IntaktError(f"the archive lacks {keys[0]}. Check INTAKT_ARCHIVE_URL, or restore the file from a backup.")

    def _set_aside(self, sha256: str) -> Iterator[str]:
        for key in self.store.keys(self.key(RAW, sha256[:2])):
            if key != unswept(key) and hash_in(key) == sha256 and is_raw_file(unswept(key)):
                yield key


def tenant_of(key: str) -> str:
    return unquote(key.split("/")[1])


def unswept(key: str) -> str:
    """The key that a file had before a sweep set it aside, if one did."""
    return key.removesuffix(SET_ASIDE).rpartition(".")[0] if key.endswith(SET_ASIDE) else key


def hash_in(key: str) -> str:
    """That of a raw file, from its key or the key of one of its skip lists."""
    return key.rpartition("/")[2].partition(".")[0]


def is_raw_file(key: str) -> bool:
    """As opposed to a skip list beside one."""
    return key.rpartition("/")[2].partition(".")[2] in RAW_SUFFIXES


def chunks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(MIB), b"")


def stream_of(chunks: Generator[bytes, None, None]) -> IO[bytes]:
    """No chunk may be empty."""
    return io.BufferedReader(_ChunkReader(chunks), MIB)


def _folder_name(tenant: str) -> str:
    """Capitals are escaped too: some file systems would put `Farm` and `farm` in one folder."""
    return re.sub(r"[^a-z0-9_-]", lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), tenant)


def _start_of_tail(bases: list[Base], size: int) -> Base | None:
    """When there are too many pieces, the small ones at the end are stored again as one. None stands for all of them.

    A piece stays until 16 times its size has come after it, so each byte is stored only a few times.
    """
    if len(bases) < MOST_PIECES:
        return bases[-1]
    for before, piece in zip([None, *bases], bases, strict=False):
        if 16 * (piece.size - (before.size if before else 0)) <= size - piece.size:
            return before
    return bases[MOST_PIECES // 2]


def _compressed(content: Iterable[bytes], sha256: str, skipped: int = 0) -> Iterator[bytes]:
    chunks = iter(content)
    first = next(chunks, b"")
    options: dict[int, int] = {
        CompressionParameter.compression_level: COMPRESSION_LEVEL,
        CompressionParameter.nb_workers: COMPRESSION_THREADS if len(first) >= MIB else 0,
    }
    digest, compressor = hashlib.sha256(), ZstdCompressor(options=options)
    for chunk in chain([first], chunks):
        digest.update(chunk)
        yield compressor.compress(memoryview(chunk)[skipped:])
        skipped = max(skipped - len(chunk), 0)
    if digest.hexdigest() != sha256:
        raise InputError("it changed while it was being read. Load it again once it is complete.")
    yield compressor.flush()


def _unpacked(packed: IO[bytes], key: str, digest: "hashlib._Hash", sha256: str) -> Iterator[bytes]:
    """`digest` has taken in the pieces before this one."""
    try:
        with ZstdFile(packed) as plain:
            while chunk := plain.read(MIB):
                digest.update(chunk)
                yield chunk
    except (ZstdError, EOFError):
        raise _damaged(key) from None
    if digest.hexdigest() != sha256:
        raise _damaged(key)


def _reader(chunks: Generator[bytes, None, None]) -> IO[bytes]:
    next(chunks)  # so that a missing file fails here
    return stream_of(chunks)


def _redaction_in(stored: IO[bytes], key: str) -> Redaction:
    try:
        return msgspec.json.decode(stored.readline(1000), type=Redaction)
    except msgspec.DecodeError:
        raise _damaged(key) from None


def _damaged(key: str) -> IntaktError:
    return IntaktError(
        f"the archived file {key} does not match its hash. "
        "Restore it from a backup, or delete it and load the original again."
    )


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Generator[bytes, None, None]) -> None:
        self._chunks, self._left = chunks, memoryview(b"")
        self._failure: Exception | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._failure:  # or a second read would take the generator's end for the file's
            raise self._failure
        try:
            self._left = self._left or memoryview(next(self._chunks, b""))
        except Exception as error:
            self._failure = error
            raise
        count = min(len(buffer), len(self._left))
        buffer[:count], self._left = self._left[:count], self._left[count:]
        return count

    def close(self) -> None:
        self._chunks.close()
        super().close()
