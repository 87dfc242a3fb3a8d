"""One stream's messages, which wait in a temporary file until a STATE or the run's end covers them."""

import hashlib
import shutil
import tempfile
from collections import Counter, deque
from typing import IO

from msgspec import Struct, field

from intakt.limits import MIB

REMEMBERED_RECORDS = 2000


class Memory(Struct, frozen=True, omit_defaults=True):
    """What the feed remembers of a stream."""

    schema: str = ""
    digest: str = ""
    """Of the last snapshot."""
    version: int | None = None
    latest: list[str] = field(default_factory=list)
    """Without a key: hashes of the last records. A tap sends those again, since it compares with >= or looks back."""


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
        self.bookmark_field: str | None = None
        self._latest, self._may_repeat = deque(memory.latest, REMEMBERED_RECORDS), Counter(memory.latest)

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
        self.key, self.bookmark_field = key, bookmark_field
        if line != self._schema and self.size:
            self._file.write(line)
        elif not self.size:
            self._first_schema = line
        self._schema = line

    def is_repeat(self, record: bytes) -> bool:
        """Whether an earlier run had it. Of equal records, as many are repeats as came then."""
        if is_repeat := self._may_repeat[hash_ := _hash(record)] > 0:
            self._may_repeat[hash_] -= 1
        else:
            self._latest.append(hash_)
        return is_repeat

    def add_record(self, line: bytes, record: bytes, version: int | None) -> None:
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
        return Memory(
            _hash(self._schema), self.digest if is_whole else "", version, [] if is_whole else [*self._latest]
        )

    def close(self) -> None:
        self._file.close()


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
