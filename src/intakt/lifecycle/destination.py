"""The folder or bucket prefix that takes an export."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from intakt.archive.store import Store


@dataclass(kw_only=True)
class ExportedFile:
    path: str
    rows: int = 0
    bytes: int = 0
    sha256: str = ""


class Destination:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.files: list[ExportedFile] = []

    def add(self, path: str, chunks: Iterable[tuple[bytes, int]]) -> None:
        """Store a file from its pieces, each with the number of rows in it."""
        file, digest = ExportedFile(path=path), hashlib.sha256()

        def measured() -> Iterator[bytes]:
            for chunk, rows in chunks:
                digest.update(chunk)
                file.rows += rows
                file.bytes += len(chunk)
                yield chunk

        self.files.append(file)
        self._store.put(path, measured())
        file.sha256 = digest.hexdigest()

    def take_back(self) -> None:
        self._store.delete(file.path for file in self.files)
