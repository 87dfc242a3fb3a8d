"""Records as COPY text, and the hash that tells whether one has changed."""

from collections.abc import Mapping
from typing import Any

import polars as pl
import polars_hash

from intakt.schema.batching import BATCH
from intakt.schema.cast import comparable

_SPECIAL = ["\\", "\t", "\n", "\r"]
_ESCAPED = ["\\\\", "\\t", "\\n", "\\r"]
_MAY_HOLD_SPECIALS = ("text", "jsonb", "bytea")


def escape(text: str) -> str:
    return text.translate(str.maketrans(dict(zip(_SPECIAL, _ESCAPED, strict=True))))


def escaped(records: pl.DataFrame, types: Mapping[str, str], *, is_done: bool = False) -> pl.DataFrame:
    """The records with their values as COPY wants them, unless that `is_done`, and NULL for columns that they lack."""
    types = {**types, BATCH: "text"} if BATCH in records else types
    texts = [name for name, type_ in types.items() if type_ in _MAY_HOLD_SPECIALS and name in records and not is_done]
    # One search of a whole column is several times as quick as one of each value.
    joined = {column.name: column[0] for column in records.select(pl.col(texts).str.join(""))}
    special = [name for name, text in joined.items() if any(character in text for character in _SPECIAL)]
    changed = [records[name].str.replace_many(_SPECIAL, _ESCAPED) for name in special]
    lacking = [pl.lit(None, pl.String).alias(name) for name in types if name not in records]
    return records.with_columns(*changed, *lacking) if changed or lacking else records


def record_hash(types: Mapping[str, str], *, as_written: bool = False) -> pl.Expr:
    r"""XXH3-128 of escaped records, as 16 bytes. This is a stored format.

    It covers the values in the order of the columns' arrival, joined by tabs, with NULL as nothing, the empty string as
    `\e`, and no tabs at the end. So neither a column added later nor a renamed one changes it. A replica's
    values count `as_written`, so that 1.5 and 1.50 differ.
    """
    parts = [
        pl.when(pl.col(name) == "").then(pl.lit("\\e")).otherwise(pl.col(name))
        if type_ == "text"
        else pl.col(name)
        if as_written
        else comparable(pl.col(name), type_)
        for name, type_ in types.items()
    ] or [pl.col("_position").cast(pl.String).str.head(0)]
    line = pl.concat_str([part.fill_null("") for part in parts], separator="\t").str.strip_chars_end("\t")
    hashed: pl.Expr = polars_hash.NonCryptographicHashingNameSpace(line).xxh3_128(return_binary=True, byte_order="big")
    return hashed


class _Pieces(list[bytes]):
    """Takes what polars writes. A BytesIO would copy it all, and again as it grows."""

    def write(self, piece: bytes) -> int:
        self.append(piece)
        return len(piece)

    def flush(self) -> None:
        pass


def copy_text(rows: pl.DataFrame) -> list[bytes]:
    """Escaped rows, ready for COPY."""
    binary = [name for name, dtype in rows.schema.items() if dtype == pl.Binary]
    pieces: Any = _Pieces()
    rows.with_columns((pl.lit("\\\\x") + pl.col(name).bin.encode("hex")).alias(name) for name in binary).write_csv(
        pieces, include_header=False, separator="\t", quote_style="never", null_value="\\N", batch_size=16_384
    )
    return list(pieces)
