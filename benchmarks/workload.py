"""The rows that the benchmarks load: milkings with ten mixed columns, about 80 bytes each as CSV."""

from collections.abc import Iterator
from datetime import date, datetime

import polars as pl

COLUMNS = {
    "id": "bigint primary key",
    "farm": "numeric",
    "tag": "text",
    "milked_at": "timestamp",
    "calved": "date",
    "kg": "numeric",
    "fat": "numeric",
    "complete": "boolean",
    "device": "text",
    "cells": "numeric",
}
CHUNK_ROWS = 500_000


def milkings(rows: int, *, revision: int = 0, first: int = 0) -> Iterator[pl.DataFrame]:
    """The same rows every time, with ids from `first`. Each revision above 0 corrects one row in a hundred."""
    for start in range(first, first + rows, CHUNK_ROWS):
        ids = pl.DataFrame({"id": pl.int_range(start, min(first + rows, start + CHUNK_ROWS), eager=True)})
        corrected = (revision > 0) & (pl.col("id") % 100 == revision % 100)
        yield ids.with_columns(
            farm=_below(300, 1) + 1,
            tag="NL" + _below(10**9, 2).cast(pl.String).str.zfill(9),
            milked_at=pl.lit(datetime(2025, 1, 1)) + pl.duration(seconds=_below(30_000_000, 3)),
            calved=pl.lit(date(2020, 1, 1)) + pl.duration(days=_below(2000, 4)),
            kg=_decimal(_below(5000, 5) + corrected, 2),
            fat=_decimal(_below(9000, 6), 3),
            complete=_below(2, 7) == 1,
            device=_below(3, 8).replace_strict([0, 1, 2], ["robot a", "parlour", "hand"]),
            cells=_below(999, 9) + 1,
        )


def corrections(rows: int, revision: int) -> Iterator[pl.DataFrame]:
    """Only the rows that a revision corrects."""
    return (frame.filter(pl.col("id") % 100 == revision % 100) for frame in milkings(rows, revision=revision))


def recounted(rows: int) -> Iterator[pl.DataFrame]:
    """Every row, with another value in one column."""
    return (frame.with_columns(pl.col("cells") + 1) for frame in milkings(rows))


def _below(limit: int, column: int) -> pl.Expr:
    return (pl.col("id").hash(seed=column) % limit).cast(pl.Int64)


def _decimal(units: pl.Expr, scale: int) -> pl.Expr:
    return units.cast(pl.Decimal(12, scale)) / 10**scale
