"""Parquet. A row's position is its number, from 1."""

from collections.abc import Iterator

from intakt import limits
from intakt.formats.base import Content, Format
from intakt.formats.damage import refusing_damage
from intakt.schema.batch import Batch
from intakt.schema.reading import Reading


class Parquet(Format):
    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        import pyarrow as pa

        from intakt.formats.columnar.parquet_rows import ParquetRows
        from intakt.schema.arrow import batches_from_arrow

        with content.seekable() as copy, refusing_damage("Parquet", pa.ArrowException, UnicodeDecodeError):
            limit = limits.unpacked_limit(copy.seek(0, 2), reading.options.max_unpacked_bytes)
            yield from batches_from_arrow(ParquetRows(copy).pieces(limit), reading, limit)

    def recognises(self, head: bytes) -> bool:
        return head.startswith(b"PAR1\x15")  # a Thrift header follows, which no CSV has
