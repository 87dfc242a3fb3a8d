"""Turns the rows of a sheet into batches. Blank rows and columns mean nothing."""

from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile, islice

import polars as pl

from intakt import limits
from intakt.formats.excel.cells import FAULTS, Cell
from intakt.formats.tables.cells import Row
from intakt.formats.tables.extra_rows import without_extra_rows
from intakt.formats.tables.header import OPENING_ROWS, settle_header
from intakt.schema.batch import Batch, Values, no_texts
from intakt.schema.names import field_names
from intakt.schema.objects import BATCH_BYTES, BATCH_ROWS
from intakt.schema.reading import Reading
from intakt.schema.types import QUOTED

SheetRow = tuple[int, dict[int, Cell]]
"""A row's number from 1, and the cells that hold something, by column from 0."""

BATCH_CELLS = 500_000  # the empty ones too


def is_blank(cells: dict[int, Cell]) -> bool:
    return all(text.isspace() for _, text in cells.values())


def table_batches(rows: Iterator[SheetRow], reading: Reading) -> Iterator[Batch]:
    return without_extra_rows(_below_header(rows, reading), reading)


def _below_header(rows: Iterator[SheetRow], reading: Reading) -> Iterator[Batch]:
    options = reading.options
    from_line = options.header_line or (options.header_line == 0 and options.first_data_line) or 1
    sample = list(islice(rows, 1))
    sample += islice(dropwhile(lambda row: row[0] < from_line, rows), OPENING_ROWS)
    if not sample:
        return
    header = settle_header(_laid_out(sample), reading)
    table = _Table(dict(sample)[header.line] if header else {}, reading)
    yield table.take()
    first, last = max(header.line + 1 if header else 1, options.first_data_line or 0), options.last_data_line
    for line, cells in chain(sample, rows):
        if last is not None and line > last:
            reading.notice(f"the rows after row {last} are left out")
        elif line >= first and table.add(line, cells):
            yield table.take()
    yield table.take()


def _laid_out(sample: Sequence[SheetRow]) -> list[Row]:
    """The rows as a grid of texts, without its blank columns."""
    columns = sorted({column for _, cells in sample for column in cells})
    limits.check_columns(len(columns))
    lines = {0, *(line for line, _ in sample)}
    return [
        Row(line, [cells[c][1].strip() or None if c in cells else None for c in columns], line - 1 not in lines)
        for line, cells in sample
    ]


class _Table:
    """Gathers rows. A value that stands under no name opens a column, wherever it turns up."""

    def __init__(self, header: dict[int, Cell], reading: Reading) -> None:
        self._header, self._reading = {column: text for column, (_, text) in header.items()}, reading
        self._columns = set(header)
        self._rows: list[SheetRow] = []
        self._size = 0

    def add(self, line: int, cells: dict[int, Cell]) -> bool:
        """Return whether the batch is full."""
        size = sum([len(text) for _, text in cells.values()])
        if size > limits.RECORD_BYTES:
            raise limits.record_too_large(line)
        self._size += size
        self._columns.update(cells)
        self._rows.append((line, cells))
        count = len(self._rows)
        return self._size > BATCH_BYTES or count >= BATCH_ROWS or count * len(self._columns) > BATCH_CELLS

    def take(self) -> Batch:
        limits.check_columns(len(self._columns))
        names = field_names(map(self._header.get, range(max(self._columns, default=-1) + 1)))
        columns = [values for column in sorted(self._columns) for values in self._values(column, names[column])]
        positions = pl.Series([line for line, _ in self._rows], dtype=pl.Int64)
        self._rows, self._size = [], 0
        return Batch(positions, columns)

    def _values(self, column: int, field: str) -> list[Values]:
        cells = [row.get(column, ("", "")) for _, row in self._rows]
        kinds = sorted({kind for kind, _ in cells} - {""})
        if not FAULTS.isdisjoint(kinds):
            for (line, _), (kind, text) in zip(self._rows, cells, strict=True):
                if kind in FAULTS:
                    self._reading.skip_value(line, field, kind, text)
        found = [
            Values(
                field, wanted, pl.Series([text if kind == wanted else None for kind, text in cells], dtype=pl.String)
            )
            for wanted in kinds
            if wanted not in FAULTS
        ]
        return found or [Values(field, QUOTED, no_texts(len(cells)))]
