"""The source's tables at one instant, as the lines of a delivery.

They are copied to a file before anything is compared, so that the source holds its snapshot and its locks only briefly.
"""

import hashlib
import io
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from intakt.formats.replica import file
from intakt.limits import MIB
from intakt.sources.replica.known import Known
from intakt.sources.replica.settings import ReplicaSettings


class Captured(NamedTuple):
    known: Known
    start: int
    size: int
    rows: int
    digest: bytes


@dataclass
class Capture:
    source: ReplicaSettings
    before: Mapping[str, Known]
    is_wanted: Callable[[str], bool]
    """Whether to read the table of this name."""
    tick: Callable[[], object]
    """Called as the work goes on."""
    tables: dict[str, Captured] = field(default_factory=dict)
    present: set[str] = field(default_factory=set)
    """The names of all chosen tables, read or not."""
    problems: dict[str, list[str]] = field(default_factory=dict)
    """By table, what the source holds and a delivery cannot."""
    remarks: list[str] = field(default_factory=list)
    _file: IO[bytes] = field(default_factory=tempfile.TemporaryFile)

    def wants(self, name: str) -> bool:
        self.present.add(name)
        return self.is_wanted(name)

    def add(self, known: Known, chunks: Iterable[bytes]) -> None:
        if before := self.before.get(known.table.name):
            self.source.refuse_renamed_exclusion(known.schema, known.name, before.listed, known.listed)
        start, rows, digest = self._file.seek(0, io.SEEK_END), 0, hashlib.sha256()
        for chunk in chunks:
            self._file.write(chunk)
            digest.update(chunk)
            rows += chunk.count(b"\n")
            self.tick()
        self.tables[known.table.name] = Captured(known, start, self._file.tell() - start, rows, digest.digest())

    def chunks(self, name: str) -> Iterator[bytes]:
        """In whole lines. Only one table may be read at a time."""
        self._file.seek(self.tables[name].start)
        for chunk in file.chunks(self._file, self.tables[name].size, 4 * MIB):
            self.tick()
            yield chunk

    def close(self) -> None:
        self._file.close()
