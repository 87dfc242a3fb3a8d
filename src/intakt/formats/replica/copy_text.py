"""The text of a COPY, to and from frames."""

import io
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from intakt.limits import MIB

CHUNK_BYTES = 4 * MIB
_ESCAPED = {"\\\\": "\\", "\\t": "\t", "\\n": "\n", "\\r": "\r", "\\b": "\b", "\\f": "\f", "\\v": "\v"}


def frames(pieces: Iterable[bytes | bytearray | memoryview], columns: Sequence[str]) -> Iterator[pl.DataFrame]:
    """A text column for each name, with the escapes undone. The pieces may be cut anywhere."""
    held = bytearray()
    for piece in pieces:
        held += piece
        if len(held) >= CHUNK_BYTES and (end := held.rfind(b"\n") + 1):
            yield _frame(held[:end], columns)
            del held[:end]
    if held:
        yield _frame(held, columns)


def escaped(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(pl.all().str.replace_many(list(_ESCAPED.values()), list(_ESCAPED)))


def unescaped(texts: pl.Series) -> pl.Series:
    return texts.str.replace_many(_ESCAPED)


def lines(frame: pl.DataFrame, *, is_escaped: bool = False) -> bytes:
    text = io.BytesIO()
    (frame if is_escaped else escaped(frame)).write_csv(
        text, include_header=False, separator="\t", quote_style="never", null_value="\\N"
    )
    return text.getvalue()


def _frame(rows: bytearray, columns: Sequence[str]) -> pl.DataFrame:
    # Under a header, no first row can be taken for a byte-order mark or for the start of a compressed file.
    header = "\t".join(f"c{number}" for number in range(len(columns))).encode() + b"\n"
    text = io.BytesIO(header + rows)
    frame = pl.read_csv(
        text, separator="\t", quote_char=None, null_values="\\N", empty_string_is_null=False, infer_schema=False
    )
    frame.columns = list(columns)
    return frame.select(pl.all().str.replace_many(_ESCAPED)) if b"\\" in rows.replace(b"\\N", b"") else frame
