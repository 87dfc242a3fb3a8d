"""Shows a row of a replica's delivery. `parse/replica` reads the rows for a write."""

from collections.abc import Iterator
from itertools import islice

from intakt.errors import InputError
from intakt.formats.base import Content, Format
from intakt.schema.batch import Batch
from intakt.schema.reading import Reading


class Replica(Format):
    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        raise InputError("it is a delivery of a replica, which only its own feed can write. See docs/replicas.md.")

    def describe(self, position: int) -> str:
        return f"line {position}"

    def original(self, content: Content, reading: Reading, position: int) -> str | None:
        with content.open() as stream:
            found = next(islice(stream, position - 1, None), None) if position > 1 else None
        return None if found is None else found.decode().removesuffix("\n")
