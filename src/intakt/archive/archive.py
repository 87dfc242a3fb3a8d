"""One tenant's raw files, compressed and named by the SHA-256 of their plain content."""

import hashlib
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any
from urllib.parse import unquote

from intakt.archive.store import Store
from intakt.errors import InputError, IntaktError
from intakt.limits import MIB
from intakt.zstd import CompressionParameter, ZstdCompressor, ZstdError, ZstdFile

COMPRESSION_LEVEL = 1  # level 3 takes twice as long for 2% less on CSV
COMPRESSION_THREADS = min(2, CompressionParameter.nb_workers.bounds()[1])
AREAS = RAW, JOURNAL, STAGING = "raw", "journal", "staging"
SET_ASIDE = ".swept"  # ends the key of a file that a sweep is about to delete


@dataclass(frozen=True)
class Archive:
    store: Store
    tenant: str

    def key(self, area: str, *parts: str) -> str:
        """`<area>/<tenant>/...`: a bucket's rule can name one area, and a tenant's objects need no database to find."""
        if area not in AREAS:
            raise ValueError(f"{area} is not among the archive's areas, so an erasure would miss it")
        return "/".join([area, _folder_name(self.tenant), *parts])

    def raw_key(self, sha256: str, suffix: str = "zst") -> str:
        return self.key(RAW, sha256[:2], f"{sha256}.{suffix}")

    def keep(self, sha256: str, content: Iterable[bytes]) -> None:
        """Store the content unless it is known. It must hash to `sha256`."""
        if not self.store.exists(self.raw_key(sha256)):
            self.store.put(self.raw_key(sha256), _compressed(content, sha256))

    def open(self, sha256: str) -> IO[bytes]:
        """The plain content. Reading it to the end checks it against its hash."""
        key = self.raw_key(sha256)
        for place in chain([key], self._set_aside(sha256), [key]):  # a sweep may be putting it back
            with suppress(FileNotFoundError):
                return io.BufferedReader(_Checked(self.store.open(place), key, sha256), MIB)
        raise IntaktError(f"the archive lacks {key}. Check INTAKT_ARCHIVE_URL, or restore the file from a backup.")

    def hashes(self) -> set[str]:
        """Those of the raw files that are stored."""
        return {hash_in(key) for key in self.store.keys(self.key(RAW)) if unswept(key).endswith(".zst")}

    def _set_aside(self, sha256: str) -> Iterator[str]:
        for key in self.store.keys(self.key(RAW, sha256[:2])):
            if key != unswept(key) == self.raw_key(sha256):
                yield key


def tenant_of(key: str) -> str:
    return unquote(key.split("/")[1])


def unswept(key: str) -> str:
    """The key that a file had before a sweep set it aside, if one did."""
    return key.removesuffix(SET_ASIDE).rpartition(".")[0] if key.endswith(SET_ASIDE) else key


def hash_in(key: str) -> str:
    """That of a raw file, from its key or the key of one of its skip lists."""
    return key.rpartition("/")[2].partition(".")[0]


def _folder_name(tenant: str) -> str:
    """Capitals are escaped too: some file systems would put `Farm` and `farm` in one folder."""
    return re.sub(r"[^a-z0-9_-]", lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), tenant)


def chunks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(MIB), b"")


def _compressed(content: Iterable[bytes], sha256: str) -> Iterator[bytes]:
    chunks = iter(content)
    first = next(chunks, b"")
    options: dict[int, int] = {
        CompressionParameter.compression_level: COMPRESSION_LEVEL,
        CompressionParameter.nb_workers: COMPRESSION_THREADS if len(first) >= MIB else 0,
    }
    digest, compressor = hashlib.sha256(), ZstdCompressor(options=options)
    for chunk in chain([first], chunks):
        digest.update(chunk)
        yield compressor.compress(chunk)
    if digest.hexdigest() != sha256:
        raise InputError("it changed while it was being read. Load it again once it is complete.")
    yield compressor.flush()


class _Checked(io.RawIOBase):
    def __init__(self, packed: IO[bytes], key: str, sha256: str) -> None:
        self._packed, self._plain = packed, ZstdFile(packed)
        self._key, self._sha256 = key, sha256
        self._digest = hashlib.sha256()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            chunk = self._plain.read(len(buffer))
        except (ZstdError, EOFError):
            raise self._damaged() from None
        self._digest.update(chunk)
        if not chunk and self._digest.hexdigest() != self._sha256:
            raise self._damaged()
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def close(self) -> None:
        self._plain.close()
        self._packed.close()
        super().close()

    def _damaged(self) -> IntaktError:
        return IntaktError(
            f"the archived file {self._key} does not match its hash. "
            "Restore it from a backup, or delete it and load the original again."
        )
