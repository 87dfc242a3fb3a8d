"""Finds the files to read in a zip or tar archive, and unpacks them one at a time."""

import io
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from typing import IO, Any, NamedTuple

from intakt import limits
from intakt.compression import SUFFIXES, plain_chunks
from intakt.errors import InputError
from intakt.formats.base import Content
from intakt.formats.choose import by_suffix
from intakt.formats.packed import CHUNK_BYTES, Allowance, Entry, Package, is_tar, tar_entries
from intakt.schema.names import in_counting_order, storable

_COMPRESSED = re.compile(rf"\.(?:{SUFFIXES}|tgz)$")
ARCHIVES = ("zip", "tar")


class Member(NamedTuple):
    path: str
    entry: Entry
    allowance: Allowance
    number: int = 0
    """From 1. Files that are left out count too, so that it does not depend on what is read."""

    @contextmanager
    def unpacked(self) -> Iterator[Content]:
        """On disk, so that the checksum and the size are known to be good before a row is read."""
        allowance = self.allowance
        with ExitStack() as files:
            file = files.enter_context(_on_disk(self.entry.chunks()))
            if _COMPRESSED.search(self.path.lower()):
                file = files.enter_context(_on_disk(_decompressed(file, allowance)))
            yield Content(lambda: io.BufferedReader(_Cursor(file), CHUNK_BYTES), allowance)


LeftOut = Callable[[Member], None]
"""Is given a file that is not read, while it can still be unpacked."""


class Members:
    """Walks an archive, and those within it, in the order of the files' names."""

    def __init__(self, glob: str | None, once_unknown: Iterable[int], on_left_out: LeftOut | None = None) -> None:
        self._on_left_out = on_left_out or (lambda _: None)
        self._glob, self._once_unknown = glob and glob.lower(), set(once_unknown)
        self._seen = self._number = 0
        self.unknown: dict[int, str] = {}
        """The files that are wanted but of no known format."""
        self.unmatched: list[str] = []

    def walk(self, file: IO[bytes], allowance: Allowance, outer: tuple[str, ...] = ()) -> Iterator[Member]:
        file.seek(0)
        has_tar = is_tar(file.read(512))
        file.seek(0)
        entries = tar_entries(file, allowance) if has_tar else Package(file, allowance, "zip or tar archive").entries()
        self._seen += len(entries)
        if self._seen > limits.ZIP_FILES:
            raise InputError(f"it holds more than the limit of {limits.ZIP_FILES:,} files. Split it.")
        members = [Member("/".join([*outer, _path(entry)]), entry, allowance) for entry in entries]
        for member in sorted(members, key=lambda member: in_counting_order(member.path)):
            path = _path(member.entry)
            if any(part == "__MACOSX" or re.match(r"\.[^.]|~\$", part) for part in path.split("/")):
                continue
            if by_suffix(path) in ARCHIVES and not self._was_unknown(path):
                yield from self._walk_inner(member, (*outer, path))
                continue
            self._number += 1
            if not self._matches((*outer, path)):
                self.unmatched.append(member.path)
                self._on_left_out(member)
            elif (by_suffix(path) and self._number not in self._once_unknown) or self._names_suffix(path):
                yield member._replace(number=self._number)
            else:
                self.unknown[self._number] = member.path
                self._on_left_out(member)

    def _was_unknown(self, path: str) -> bool:
        return (
            not re.search(r"\.zip(?:\.(?:gz|gzip|zst|zstd))?$", path.lower()) and self._number + 1 in self._once_unknown
        )

    def _walk_inner(self, member: Member, paths: tuple[str, ...]) -> Iterator[Member]:
        if len(paths) >= limits.ZIP_DEPTH:
            raise InputError(f"its archives are nested deeper than the limit of {limits.ZIP_DEPTH}. Unpack it first.")
        with blamed_on(member), member.unpacked() as content, content.seekable() as copy:
            yield from self.walk(copy, member.allowance, paths)

    def _matches(self, paths: tuple[str, ...]) -> bool:
        """By the whole path or the last name, of the file or of an archive around it."""
        if not self._glob:
            return True
        wholes = ["/".join(paths[: end + 1]).lower() for end in range(len(paths))]
        names = [name for whole in wholes for name in (whole, whole.rpartition("/")[2])]
        return any(name == self._glob or fnmatchcase(name, self._glob) for name in names)

    def _names_suffix(self, path: str) -> bool:
        """Whether the glob asks for this kind of file, as *.txt does and 2025/* does not."""
        return bool(self._glob and self._glob.endswith(re.split("[./]", path.lower())[-1]))


@contextmanager
def blamed_on(member: Member) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"in {member.path}"):
            raise
        raise InputError(f"in {member.path}: {error}") from None


def _path(entry: Entry) -> str:
    return storable(entry.path.replace("\\", "/"))


@contextmanager
def _on_disk(chunks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as file:
        file.writelines(chunks)
        file.seek(0)
        yield file


def _decompressed(file: IO[bytes], allowance: Allowance) -> Iterator[bytes]:
    for chunk in plain_chunks(file, CHUNK_BYTES):
        allowance.spend(len(chunk))
        yield chunk


class _Cursor(io.RawIOBase):
    """One reader's place in a file that has no name to open it by."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._at = file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._at)
        chunk = self._file.read(len(buffer))
        buffer[: len(chunk)] = chunk
        self._at += len(chunk)
        return len(chunk)
