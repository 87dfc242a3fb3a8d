"""Turns the rows that a driver gives into the lines of a delivery."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import polars as pl

from intakt.formats.replica import copy_text
from intakt.formats.replica.file import Table

BATCH_ROWS = 1000
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
Spell = Callable[[Any], str | None]


def lines_of(
    table: Table, rows: Iterator[Sequence[Any]], spells: Sequence[Spell], problems: list[str]
) -> Iterator[bytes]:
    """A text that PostgreSQL cannot hold is left out, with its row if it is in the key, and named in `problems`."""
    names, told = [column.name for column in table.columns], set()
    while batch := list(islice(rows, BATCH_ROWS)):
        texts = {
            name: [None if value is None else spell(value) for value in values]
            for name, spell, values in zip(names, spells, zip(*batch, strict=True), strict=True)
        }
        for name, values in texts.items():
            if _UNSTORABLE.search("".join(filter(None, values))):
                odd = [row for row, value in enumerate(values) if value and _UNSTORABLE.search(value)]
                if name not in told:
                    told.add(name)
                    problems.append(_problem(table, name, {each: texts[each][odd[0]] for each in table.key or [name]}))
                for row in odd:
                    values[row] = None
        frame = pl.DataFrame([pl.Series(str(place), each, pl.String) for place, each in enumerate(texts.values())])
        yield copy_text.lines(frame.drop_nulls([str(names.index(name)) for name in table.key]))


def _problem(table: Table, column: str, where: dict[str, str | None]) -> str:
    row = ", ".join(f"{name} is {(value or '')[:40]!a}" for name, value in where.items())
    return (
        f"{table.name}.{column} has a NUL character or bytes that are no UTF-8, as where {row}. PostgreSQL cannot hold "
        f"those, so such {'rows are left out' if column in table.key else 'values are NULL'}. Correct them at the "
        "source, or leave the column out with `exclude_columns`."
    )
