"""Takes the rows that are no records out of a table's data: units, more headers, totals and footnotes.

Each becomes a skip. `non_records` says which they are, and a replay takes the rows that were recorded.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import polars as pl

from intakt import limits
from intakt.formats.tables import non_records
from intakt.formats.tables.further_headers import further_headers, without_repeated_header
from intakt.formats.tables.header import SAMPLE_ROWS
from intakt.formats.tables.non_records import FOOTER_ROWS
from intakt.schema.batch import POSITION, Batch
from intakt.schema.reading import Reading

SUMMED_BYTES = 4 * limits.MIB  # of a larger table, only this opening is at hand to compare its last rows with
Original = Callable[[int], str | None]


def without_extra_rows(batches: Iterable[Batch], reading: Reading, original: Original | None = None) -> Iterator[Batch]:
    """The batches of a table's data, less those rows. `original` gives a skip its text, from its position."""
    remaining = (without_repeated_header(batch, reading) for batch in batches)
    recorded = reading.options.extra_rows
    extra = dict(recorded or {})
    for batch in _marking(remaining, extra, reading) if recorded is None else remaining:
        if not extra or not (is_extra := batch.positions.is_in(list(extra))).any():
            yield batch
            continue
        rows = batch.filter(is_extra)
        for position, cells in zip(rows.positions, rows.as_json(), strict=True):
            reason = extra[position]
            reading.skip_row(position, reason, original(position) if original else cells)
            option = "--first-data-line" if reason in ("units_row", "second_header") else "--last-data-line"
            reading.notice(
                f"line {position} is taken for a {reason.replace('_', ' ')}; {option} {position} makes it data"
            )
        yield batch.filter(~is_extra)
    reading.chose(extra_rows=extra)


def may_end_in_footer(batch: Batch) -> bool:
    """If not, a table that ends in this batch has no totals or footnotes, whatever its other rows."""
    return non_records.may_be_footer(_grid([batch], None))


def _marking(batches: Iterator[Batch], extra: dict[int, str], reading: Reading) -> Iterator[Batch]:
    """Pass each batch on once its extra rows are in `extra`."""
    held, is_whole = _opening(batches)
    options, opening = reading.options, _grid(held, None)
    has_header = options.header_line != 0  # an adapter may put one together from the rows
    if has_header and options.first_data_line is None:
        extra |= non_records.above_records(opening.head(SAMPLE_ROWS))
    if has_header and options.last_data_line is None:
        extra |= non_records.between_records(_without(opening, extra))
    ending: list[Batch] = []
    for batch in chain(held, batches):
        if not len(batch):
            yield batch
            continue
        if has_header and options.last_data_line is None:
            extra |= further_headers(batch)
        ending.append(batch)
        while sum(map(len, ending[1:])) > FOOTER_ROWS:
            yield ending.pop(0)
    if options.last_data_line is None:
        last = _without(_grid(ending, FOOTER_ROWS + 1), extra)
        extra |= non_records.below_records(last, _without(opening, extra), is_whole=is_whole)
    yield from ending


def _without(grid: pl.DataFrame, extra: dict[int, str]) -> pl.DataFrame:
    return grid.filter(~pl.col(POSITION).is_in(list(extra))) if extra else grid


def _opening(batches: Iterator[Batch]) -> tuple[list[Batch], bool]:
    """The first batches, and whether they are all."""
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        size += sum(int(values.texts.estimated_size()) + len(batch) for values in batch.columns)
        if size > SUMMED_BYTES:
            return held, False
    return held, True


def _grid(batches: list[Batch], last: int | None) -> pl.DataFrame:
    """`_position` and a text column for each field, of all the rows or the last ones."""
    frames = [batch.to_frame()[-(last or 0) :] for batch in batches if len(batch)]
    return pl.concat(frames, how="diagonal")[-(last or 0) :] if frames else pl.DataFrame(schema={POSITION: pl.Int64})
