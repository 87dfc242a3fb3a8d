"""Shows a row of a replica's delivery. `parse/replica` reads the rows for a write."""

from collections.abc import Iterator
from itertools import islice

from intakt.errors import InputError
from intakt.formats.base import Content, Format
from intakt.formats.excerpt import Cell, Excerpt
from intakt.formats.replica.file import read_head
from intakt.schema.batch import Batch
from intakt.schema.reading import Reading


class Replica(Format):
    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        raise InputError(
            "it is a delivery of a replica, which only its own feed can write. See docs/reference/replicas.md."
        )

    def describe(self, position: int) -> str:
        return f"line {position}"

    def original(self, content: Content, reading: Reading, position: int) -> str | None:
        with content.open() as stream:
            removed = [at for section in read_head(stream).sections for at in section.removed]
            before = position - 2 - sum(at < position for at in removed)
            found = next(islice(stream, before, None), None) if position > 1 and position not in removed else None
        return None if found is None else found.decode().removesuffix("\n")

    def excerpt(self, content: Content, reading: Reading, position: int) -> Excerpt:
        """Each value under its column's name, spelled as COPY does."""
        place, text = self.describe(position), self.original(content, reading, position)
        with content.open() as stream:
            sections = read_head(stream).sections
        last_line = 1
        for section in sections:
            last_line += section.rows + len(section.removed)
            if text is not None and position <= last_line:
                values = text.split("\t")[1:] if section.has_marks else text.split("\t")
                cells = [Cell((each.name,), value) for each, value in zip(section.table.columns, values, strict=False)]
                return Excerpt(place, text, cells=cells)
        return Excerpt(place, text)
