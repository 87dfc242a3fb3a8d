"""One stream's messages, which wait in a temporary file until a STATE or the run's end covers them."""

import hashlib
import shutil
import tempfile
from collections import Counter
from typing import IO, Any

import msgspec
from msgspec import Struct, field

from intakt.limits import MIB

MOST_AT_BOOKMARK = 10_000


class Memory(Struct, frozen=True, omit_defaults=True):
    """What the feed remembers of a stream."""

    schema: str = ""
    digest: str = ""
    """Of the last snapshot."""
    version: int | None = None
    at_bookmark: list[str] = field(default_factory=list)
    """Without a key: hashes of the last records. A tap sends those again, since it compares with >=."""


class Spool:
    def __init__(self, name: str, memory: Memory) -> None:
        self.name, self.memory = name, memory
        self.key: tuple[str, ...] = ()
        self.versions: set[int | None] = set()
        self.activated: int | None = None
        self.covered = self.records = 0
        """The bytes that the latest STATE covers, and the count of all records."""
        self.is_handed_in = False
        self._file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        self._schema = self._first_schema = b""
        self._covered_schema, self._digest = b"", hashlib.sha256()
        self._bookmark_field: str | None = None
        self._latest: Any = None
        self._at_bookmark: list[str] = []
        self._repeats = Counter(memory.at_bookmark)

    @property
    def size(self) -> int:
        return self._file.tell()

    @property
    def has_new_schema(self) -> bool:
        return _hash(self._schema) != self.memory.schema

    @property
    def digest(self) -> str:
        return _hash(self._schema + self._digest.digest())

    def add_schema(self, line: bytes, key: tuple[str, ...], bookmark_field: str | None) -> None:
        self.key, self._bookmark_field = key, bookmark_field
        if line != self._schema and self.size:
            self._file.write(line)
        elif not self.size:
            self._first_schema = line
        self._schema = line

    def add_record(self, line: bytes, record: bytes, version: int | None, *, may_repeat: bool) -> None:
        if may_repeat and self._is_repeat(record):
            return
        self._file.write(line)
        self._digest.update(record)
        self.versions.add(version)
        self.records += 1

    def cover(self) -> None:
        self.covered, self._covered_schema = self.size, self._schema

    def take(self) -> IO[bytes]:
        """A file of what is covered, which the caller closes. The rest stays."""
        taken: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        taken.write(self._first_schema)
        rest: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        with self._file as file:
            file.seek(0)
            while chunk := file.read(min(MIB, self.covered - file.tell())):
                taken.write(chunk)
            shutil.copyfileobj(file, rest)
        self._file, self.covered, self._first_schema, self.is_handed_in = rest, 0, self._covered_schema, True
        return taken

    def remembered(self, *, is_whole: bool) -> Memory:
        version = self.activated if is_whole and self.activated is not None else self.memory.version
        at_bookmark = self._at_bookmark if self._latest is not None else self.memory.at_bookmark
        return Memory(_hash(self._schema), self.digest if is_whole else "", version, at_bookmark)

    def close(self) -> None:
        self._file.close()

    def _is_repeat(self, record: bytes) -> bool:
        hash_ = _hash(record)
        if self._bookmark_field and (value := _field(record, self._bookmark_field)) is not None:
            if type(value) is not type(self._latest) or value > self._latest:
                self._latest, self._at_bookmark = value, []
            if value == self._latest and len(self._at_bookmark) < MOST_AT_BOOKMARK:
                self._at_bookmark.append(hash_)
        if is_repeat := self._repeats[hash_] > 0:
            self._repeats[hash_] -= 1
        return is_repeat


def _field(record: bytes, name: str) -> Any:
    try:
        value = msgspec.json.decode(record).get(name)
    except (msgspec.DecodeError, AttributeError):
        return None
    return value if isinstance(value, str) else float(value) if isinstance(value, int | float) else None


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
