"""Unpacks the files of a zip or tar archive, and counts what comes out against the limit."""

import errno
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import IO, NamedTuple

from intakt import limits
from intakt.errors import InputError

ZIP = b"PK\x03\x04"
CHUNK_BYTES = 1 << 17
_ENCRYPTED = 1
# zipfile bounds what one read gives only for deflate. The other methods have to be fed in sips.
_SIPS = {zipfile.ZIP_BZIP2: 64, zipfile.ZIP_LZMA: 4096}
_FAULTS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    ValueError,
    OverflowError,
    OSError,
)


class Allowance:
    """How much one delivery may unpack to, over all of its layers."""

    def __init__(self, limit: int) -> None:
        self.limit, self._spent = limit, 0

    @classmethod
    def for_file(cls, packed: IO[bytes], chosen: int | None) -> "Allowance":
        return cls(limits.unpacked_limit(packed.seek(0, 2), chosen))

    def expect(self, size: int) -> None:
        if self._spent + size > self.limit:
            raise limits.unpacks_too_large(self.limit)

    def spend(self, size: int) -> None:
        self.expect(size)
        self._spent += size


class Entry(NamedTuple):
    path: str
    chunks: Callable[[], Iterator[bytes]]


class Package:
    def __init__(self, file: IO[bytes], allowance: Allowance, what: str) -> None:
        self.allowance, self._what = allowance, what
        with _translate_errors(self._what):
            self._zip = zipfile.ZipFile(file)
        self.files = [info for info in self._zip.infolist() if not info.filename.endswith(("/", "\\"))]

    def chunks(self, info: zipfile.ZipInfo) -> Iterator[bytes]:
        """A file's bytes. Its checksum is tested at the end."""
        if info.flag_bits & _ENCRYPTED:
            raise InputError("it is encrypted. Unpack it with its password, and load what comes out.")
        self.allowance.expect(info.file_size)
        size = _SIPS.get(info.compress_type, CHUNK_BYTES)
        with _translate_errors(self._what), self._zip.open(info) as stream:
            assert isinstance(stream, zipfile.ZipExtFile)
            stream.MIN_READ_SIZE = size
            while chunk := stream.read(size):
                self.allowance.spend(len(chunk))
                yield chunk

    def entries(self) -> list[Entry]:
        return [Entry(info.filename, partial(self.chunks, info)) for info in self.files]


def tar_entries(file: IO[bytes], allowance: Allowance) -> list[Entry]:
    def chunks(info: tarfile.TarInfo) -> Iterator[bytes]:
        allowance.spend(info.size)  # a sparse file is larger than it lies in the archive
        with _translate_errors("tar archive"):
            stream = tar.extractfile(info)
            assert stream
            yield from iter(partial(stream.read, CHUNK_BYTES), b"")

    with _translate_errors("tar archive"):
        tar = tarfile.TarFile(fileobj=file)
        infos = list(islice(tar, limits.ZIP_FILES + 1))
        file.seek(tar.offset)
        if len(infos) <= limits.ZIP_FILES and file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it lacks its end")
    # tar keeps the second of two equal files as a link if they were one file on disk.
    return [
        Entry(info.name.removeprefix("./"), partial(chunks, info)) for info in infos if info.isfile() or info.islnk()
    ]


@contextmanager
def _translate_errors(what: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise InputError(f"it cannot be unpacked ({error}). Pack it again with the deflate method.") from None
    except _FAULTS as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise  # the disk's fault, not the file's
        raise InputError(f"it is not a whole {what} ({error}). Fetch or export it again.") from None


def first_name(head: bytes) -> bytes | None:
    """The name of the first file, if this is the start of a zip archive."""
    return head[30 : 30 + int.from_bytes(head[26:28], "little")] if head.startswith(ZIP) else None


def is_office_package(head: bytes) -> bool:
    return (first_name(head) or b"").startswith((b"[Content_Types].xml", b"_rels/", b"docProps/", b"xl/"))


def is_tar(head: bytes) -> bool:
    return head[257:262] == b"ustar" and head[262:263] in b" \0"
