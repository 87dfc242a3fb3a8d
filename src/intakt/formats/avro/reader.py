"""Avro object container files. A record's position is its number, from 1."""

from collections.abc import Iterator

from intakt import limits
from intakt.formats.base import Content, Format
from intakt.schema.batch import Batch
from intakt.schema.reading import Reading


class Avro(Format):
    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        from intakt.formats.avro.container import Container
        from intakt.formats.typed_rows import typed_batches

        with content.seekable() as copy:
            container = Container(copy)
            limit = limits.unpacked_limit(container.size, reading.options.max_unpacked_bytes)
            yield from typed_batches(container.decoder.columns, container.records(limit), reading)

    def recognises(self, head: bytes) -> bool:
        return head.startswith(b"Obj\x01")
