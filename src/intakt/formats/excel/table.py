"""Turns the rows of a sheet into batches. Blank rows and columns mean nothing."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from operator import itemgetter

import polars as pl

from intakt import limits
from intakt.formats.excel.cells import FAULTS, Cell
from intakt.formats.tables.cells import Row
from intakt.formats.tables.extra_rows import without_extra_rows
from intakt.formats.tables.header import OPENING_ROWS, settle_header
from intakt.schema.batch import Batch, Values, no_texts
from intakt.schema.names import field_names
from intakt.schema.objects import BATCH_BYTES
from intakt.schema.reading import Reading
from intakt.schema.types import QUOTED

SheetRow = tuple[int, dict[int, Cell]]
"""A row's number from 1, and the cells that hold something, by column from 0."""

Rows = SheetRow | pl.DataFrame
"""One row, or many as a frame of CELLS in the order of their lines."""

CELLS = {"line": pl.Int64, "column": pl.Int64, "kind": pl.String, "text": pl.String}
BATCH_CELLS = 500_000  # the empty ones too


def is_blank(cells: dict[int, Cell]) -> bool:
    return all(text.isspace() for _, text in cells.values())


def single_rows(rows: Iterable[Rows]) -> Iterator[SheetRow]:
    for each in rows:
        if isinstance(each, pl.DataFrame):
            for line, cells in groupby(each.iter_rows(), itemgetter(0)):
                yield line, {column: (kind, text) for _, column, kind, text in cells}
        else:
            yield each


def table_batches(rows: Iterator[Rows], reading: Reading) -> Iterator[Batch]:
    return without_extra_rows(_below_header(rows, reading), reading)


def _below_header(rows: Iterator[Rows], reading: Reading) -> Iterator[Batch]:
    options = reading.options
    from_line = options.header_line or (options.header_line == 0 and options.first_data_line) or 1
    sample, sampled = _opening(rows, from_line)
    if not sample:
        return
    header = settle_header(_laid_out(sample), reading)
    table = _Table(dict(sample)[header.line] if header else {}, reading)
    yield table.batch(pl.DataFrame(schema=CELLS))
    first, last = max(header.line + 1 if header else 1, options.first_data_line or 0), options.last_data_line
    for cells in _frames(chain(sampled, rows)):
        if last is not None and cells["line"][-1] > last:
            reading.notice(f"the rows after row {last} are left out")
        yield from table.batches(cells.filter(pl.col("line") >= first, last is None or pl.col("line") <= last))


def _opening(rows: Iterator[Rows], from_line: int) -> tuple[list[SheetRow], list[Rows]]:
    """The sheet's first row and some from this line on, and what was taken out of `rows` to get those."""
    sample: list[SheetRow] = []
    taken: list[Rows] = []
    for each in rows:
        wanted = (row for row in single_rows([each]) if row[0] >= from_line or not sample)
        before = len(sample)
        sample.extend(islice(wanted, OPENING_ROWS + 1 - before))
        if len(sample) > before:
            taken.append(each)
        if len(sample) > OPENING_ROWS:
            break
    return sample, taken


def _frames(rows: Iterable[Rows]) -> Iterator[pl.DataFrame]:
    gathered: list[tuple[int, int, str, str]] = []
    room = BATCH_BYTES
    for each in rows:
        if gathered and (isinstance(each, pl.DataFrame) or room < 0 or len(gathered) >= BATCH_CELLS // 2):
            yield pl.DataFrame(gathered, schema=CELLS, orient="row")
            gathered, room = [], BATCH_BYTES
        if isinstance(each, pl.DataFrame):
            yield each
            continue
        line, cells = each
        if (size := sum([len(text) for _, text in cells.values()])) > limits.RECORD_BYTES:
            raise limits.record_too_large(line)
        room -= size
        gathered += [(line, column, kind, text) for column, (kind, text) in cells.items()]
    if gathered:
        yield pl.DataFrame(gathered, schema=CELLS, orient="row")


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
    """A value that stands under no name opens a column, wherever it turns up."""

    def __init__(self, header: dict[int, Cell], reading: Reading) -> None:
        self._header, self._reading = {column: text for column, (_, text) in header.items()}, reading
        self._columns = set(header)

    def batches(self, cells: pl.DataFrame) -> Iterator[Batch]:
        self._columns.update(cells["column"].unique())
        limits.check_columns(len(self._columns))
        part = pl.col("line").rle_id() // (BATCH_CELLS // max(len(self._columns), 1))
        return map(self.batch, cells.with_columns(part=part).partition_by("part", include_key=False))

    def batch(self, cells: pl.DataFrame) -> Batch:
        names = field_names(map(self._header.get, range(max(self._columns, default=-1) + 1)))
        positions = cells["line"].rle().struct.field("value")
        groups = cells.with_columns(row=pl.col("line").rle_id()).partition_by("column", "kind", as_dict=True)
        found: dict[int, list[Values]] = {column: [] for column in sorted(self._columns)}
        for (column, kind), group in sorted(groups.items()):
            if kind in FAULTS:
                self._reading.skip_values(group["line"], names[column], kind, group["text"])
            else:
                places = pl.repeat(None, len(positions), dtype=pl.UInt32, eager=True)
                places = places.scatter(group["row"], pl.int_range(group.height, dtype=pl.UInt32, eager=True))
                found[column].append(Values(names[column], kind, group["text"].gather(places)))
        empty = no_texts(len(positions))
        columns = (kinds or [Values(names[column], QUOTED, empty)] for column, kinds in found.items())
        return Batch(positions, list(chain.from_iterable(columns)))
