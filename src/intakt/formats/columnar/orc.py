"""ORC. A row's position is its number, from 1."""

from collections.abc import Iterator

from intakt import limits
from intakt.formats.base import Content, Format
from intakt.formats.damage import refusing_damage
from intakt.schema.batch import Batch
from intakt.schema.reading import Reading


class Orc(Format):
    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        import pyarrow as pa

        from intakt.formats.columnar.orc_rows import orc_pieces
        from intakt.schema.arrow import batches_from_arrow

        with content.seekable() as copy, refusing_damage("ORC", pa.ArrowException, UnicodeDecodeError):
            limit = limits.unpacked_limit(copy.seek(0, 2), reading.options.max_unpacked_bytes)
            yield from batches_from_arrow(orc_pieces(copy, limit), reading, limit)

    def recognises(self, head: bytes) -> bool:
        # A text may begin with these letters too, but has no control characters.
        return head.startswith(b"ORC") and any(byte < 9 for byte in head[3:64])
