"""Reads only those lines of delimited text that an earlier file lacks.

Equal lines are equal rows only where both files have one layout and no row spans lines. All doubt of that is an error.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

import polars as pl
from msgspec.structs import replace

from intakt.background import ahead
from intakt.errors import FastPathAborted
from intakt.formats import text
from intakt.formats.base import Content
from intakt.formats.delimited.blocks import BlockParser
from intakt.formats.delimited.layout import Layout
from intakt.formats.delimited.line_pairing import MATCH, Pairing
from intakt.formats.delimited.reader import batch_of, layout_of, no_rows
from intakt.formats.tables.extra_rows import may_end_in_footer, without_extra_rows
from intakt.formats.tables.header import SAMPLE_ROWS
from intakt.schema.batch import POSITION, Batch
from intakt.schema.options import Options
from intakt.schema.reading import Reading
from intakt.spool import Spool

_TEXT = "text"
MOST_UNPAIRED = 65_536  # lines that may differ before any have paired; they wait in memory


@dataclass(frozen=True)
class Earlier:
    """A file that was read with no skips."""

    content: Content
    options: Options
    size: int
    rows: int
    last_position: int


class Changes:
    def __init__(self, earlier: Earlier) -> None:
        self._earlier, self._omitted = earlier, Spool(memory_bytes=0)
        layout = layout_of(earlier.content, Reading("", earlier.options))
        if not layout or earlier.last_position + 1 - layout.first_data_line != earlier.rows:
            raise FastPathAborted
        self._layout = layout
        self.repeated = 0
        """How many rows were left unread."""

    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        """The rows that differ. The first and the last are always among them, since they may be no records."""
        layout = layout_of(content, reading)
        if (
            not layout
            or replace(reading.options, extra_rows={}) != self._earlier.options
            or reading.options.last_data_line is not None
        ):
            raise FastPathAborted
        if (layout.fields, layout.needed) != (self._layout.fields, self._layout.needed):
            raise FastPathAborted
        last = no_rows(layout)
        yield last
        for batch in without_extra_rows(self._parsed(self._differing(content, layout), layout), reading):
            last = batch if len(batch) else last
            yield batch
        if reading.skipped_rows or may_end_in_footer(last):
            raise FastPathAborted

    def omitted(self) -> Iterator[Batch]:
        """After `read`: the earlier file's rows that were not repeated."""
        return self._parsed(self._omitted.drain(), self._layout)

    def _differing(self, content: Content, layout: Layout) -> Iterator[pl.DataFrame]:
        earlier, differing, omitted = self._earlier, 0, 0
        new = ahead(_lines(content, earlier.options, layout.first_data_line))
        old = ahead(_lines(earlier.content, earlier.options, self._layout.first_data_line, earlier.last_position))
        with closing(new), closing(old):
            pairing = Pairing(new, old, reach=earlier.size // 16)
            for ours, theirs in pairing.unpaired():
                differing, omitted = differing + ours.height, omitted + theirs.height
                if max(differing, omitted) > SAMPLE_ROWS + min(earlier.rows / 16, MOST_UNPAIRED) + pairing.pairs / 4:
                    raise FastPathAborted  # it would save too little
                self._omitted.add(_detached(theirs))
                yield _detached(ours)
        self.repeated = pairing.pairs

    def _parsed(self, frames: Iterable[pl.DataFrame], layout: Layout) -> Iterator[Batch]:
        aside = Reading("", self._earlier.options)
        parser = BlockParser(layout.splitter, len(layout.fields), layout.needed, aside, checks_quotes=True)
        for lines in _in_blocks(frames, parser.block_share):
            rows, _ = parser.parse(lines[_TEXT].cast(pl.String).str.join("\n").item() + "\n", 0, is_last=True)
            positions = lines[POSITION].gather(rows[POSITION])
            spans_lines = any(cells.str.contains("\n", literal=True).any() for cells in rows.drop(POSITION))
            sample_end = layout.first_data_line + SAMPLE_ROWS
            has_short_sample = (positions < sample_end).sum() < (lines[POSITION] < sample_end).sum()
            if aside.skipped_rows or parser.stray_quotes or spans_lines or has_short_sample:
                raise FastPathAborted
            yield batch_of(layout, rows.with_columns(positions))


def _lines(content: Content, options: Options, start: int, last: int = sys.maxsize) -> Iterator[pl.DataFrame]:
    yield pl.DataFrame(schema={POSITION: pl.Int64, _TEXT: pl.String, MATCH: pl.String})
    sample_end = start + SAMPLE_ROWS
    for first, block in text.blocks(content, options):
        # polars would take the first bytes of its input for a compression header or a byte-order mark.
        lines = pl.read_lines(b"\n" + text.with_plain_line_ends(block).encode()).to_series()[1:]
        positions = pl.int_range(first, first + len(lines), eager=True)
        pairable = lines.set(positions < sample_end, None) if first < sample_end else lines
        frame = pl.DataFrame({POSITION: positions, _TEXT: lines, MATCH: pairable})
        yield frame[max(start - first, 0) : max(last + 1 - first, 0)]


def _detached(lines: pl.DataFrame) -> pl.DataFrame:
    """A few lines would else keep all of their block in memory."""
    return lines.select(POSITION, pl.col(_TEXT) + "")


def _in_blocks(frames: Iterable[pl.DataFrame], share: float) -> Iterator[pl.DataFrame]:
    size, waiting = max(int(text.BLOCK_CHARACTERS * share), 1), pl.DataFrame()
    for frame in frames:
        waiting = pl.concat([waiting, frame]) if waiting.height else frame
        while waiting[_TEXT].estimated_size() + waiting.height > size:
            count = max(int(((waiting[_TEXT].str.len_bytes() + 1).cum_sum() <= size).sum()), 1)
            yield waiting[:count]
            waiting = waiting[count:]
    if waiting.height:
        yield waiting
