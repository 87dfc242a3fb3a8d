"""CSV, TSV and their kin. A row's position is the line on which it starts."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import polars as pl
from msgspec.structs import replace

from intakt import limits
from intakt.errors import InputError
from intakt.formats.base import Content, Format
from intakt.formats.delimited.blocks import BlockParser
from intakt.formats.delimited.layout import BLANK, Layout, settle_layout
from intakt.formats.delimited.splitters import Splitter, splitter_for
from intakt.formats.excerpt import Cell, Excerpt
from intakt.formats.tables.extra_rows import without_extra_rows
from intakt.formats.text import LINE_END, blocks, count_lines, from_line, line_starts
from intakt.schema.batch import POSITION, Batch, Values
from intakt.schema.options import Options
from intakt.schema.reading import Reading
from intakt.schema.types import UNTYPED

OPENING_CHARACTERS = 1 << 18


class Delimited(Format):
    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        checks_quotes = reading.options.quotes is None
        layout = layout_of(content, reading)
        if layout is None:
            if any(block.strip(BLANK) for _, block in blocks(content, reading.options)):
                raise InputError("it starts with megabytes of blank lines. Remove them and load it again.")
            return
        yield no_rows(layout)
        parser = BlockParser(layout.splitter, len(layout.fields), layout.needed, reading, checks_quotes=checks_quotes)
        batches = (batch_of(layout, rows) for rows in _rows(content, layout, parser, reading))
        yield from without_extra_rows(batches, reading, partial(self.original, content, reading))
        reading.chose(stray_quotes=tuple(sorted(parser.stray_quotes)))

    def describe(self, position: int) -> str:
        return f"line {position}"

    def original(self, content: Content, reading: Reading, position: int) -> str | None:
        splitter, text = _splitter_at(reading.options, position), ""
        for block in from_line(content, reading.options, position):
            text += block
            if not splitter.record(text, 0).may_continue:
                break
        return text[: splitter.record(text, 0).end].rstrip("\r\n") or None

    def excerpt(self, content: Content, reading: Reading, position: int) -> Excerpt:
        place, text = self.describe(position), self.original(content, reading, position)
        header_line = reading.options.header_line
        header = self.original(content, reading, header_line) if header_line else None
        if not text or not (layout := layout_of(content, reading)):
            return Excerpt(place, text, header)
        splitter = _splitter_at(reading.options, position)
        values = splitter.record(text).cells or []
        if len(values) > len(layout.fields):
            return Excerpt(place, text, header)
        spans = _spans(text, splitter, values)
        cells = [
            Cell((field,), value or "", span) for field, value, span in zip(layout.fields, values, spans, strict=False)
        ]
        return Excerpt(place, text, header, cells)


def _splitter_at(options: Options, position: int) -> Splitter:
    return splitter_for(replace(options, quotes="none") if position in options.stray_quotes else options)


def _spans(text: str, splitter: Splitter, values: list[str | None]) -> Sequence[tuple[int, int] | None]:
    """Where each value stands, with its quotes. None for all, unless the splitter reads the same values there."""
    stop, padding = re.escape(splitter.delimiter), " \t".replace(splitter.delimiter, "")
    cell = rf'((?:[{padding}]*"(?:[^"]|"")*+")?[^{stop}]*){stop}'
    found = list(re.finditer(cell, text + splitter.delimiter))
    if [splitter.record(each[1]).cells for each in found] != [[value] for value in values]:
        return [None] * len(values)
    return [each.span(1) for each in found]


def layout_of(content: Content, reading: Reading) -> Layout | None:
    return settle_layout(_opening(content, reading.options), reading)


def _opening(content: Content, options: Options) -> str:
    """Enough text to hold the header and some rows below it."""
    first = options.header_line or options.first_data_line or 1
    parts, size = [], 0
    for line, block in blocks(content, options):
        parts.append(block)
        size += len(block)
        if size >= limits.RECORD_BYTES or (size >= OPENING_CHARACTERS and line + count_lines(block) > first + 2):
            break
    return "".join(parts)


def _rows(content: Content, layout: Layout, parser: BlockParser, reading: Reading) -> Iterator[pl.DataFrame]:
    waiting: list[str] = []
    first_line = size = unfinished = 0
    numbered = blocks(content, reading.options, parser.block_share)
    for line, block in _data_lines(numbered, layout.first_data_line, reading):
        first_line = first_line if waiting else line
        reading.lacks_line_end = bool(block[max(block.rfind("\n"), block.rfind("\r")) + 1 :].strip(BLANK))
        waiting.append(block)
        size += len(block)
        if size < min(2 * unfinished, limits.RECORD_BYTES):  # trying a long record after each block is quadratic
            continue
        text = "".join(waiting)
        rows, tail = parser.parse(text, first_line, is_last=False)
        waiting, size, unfinished = [tail] if tail else [], len(tail), len(tail)
        first_line += count_lines(text[: -len(tail)]) if tail else 0
        if unfinished > limits.RECORD_BYTES and parser.swallows_rows(tail[:OPENING_CHARACTERS], []):
            parser.stray_quotes.add(first_line)
        elif unfinished > limits.RECORD_BYTES:
            raise InputError(
                f"a quote on line {first_line} is still open after the record limit of "
                f"{limits.RECORD_BYTES // limits.MIB} MiB. Close it, or split the record."
            )
        yield rows
    if waiting:
        yield parser.parse("".join(waiting), first_line, is_last=True)[0]


def _data_lines(numbered: Iterator[tuple[int, str]], first: int, reading: Reading) -> Iterator[tuple[int, str]]:
    last = reading.options.last_data_line
    for line, block in numbered:
        if last is not None and line + count_lines(block) > last:
            end = line_starts(block)[max(last + 1 - line, 0)]
            if block[end:].strip():
                reading.notice(f"the lines after line {last} are left out")
            block = block[:end]
        if line < first:
            line, block = first, _without_lines(block, first - line)
        if block:
            yield line, block


def _without_lines(text: str, count: int) -> str:
    ends = islice(LINE_END.finditer(text), count - 1, None)
    return next((text[end.end() :] for end in ends), "")


def no_rows(layout: Layout) -> Batch:
    return batch_of(layout, pl.DataFrame(schema=dict.fromkeys(map(str, range(len(layout.fields))), pl.String)))


def batch_of(layout: Layout, rows: pl.DataFrame) -> Batch:
    positions = rows.get_column(POSITION, default=pl.Series(dtype=pl.Int64))
    return Batch(positions, [Values(field, UNTYPED, rows[:, index]) for index, field in enumerate(layout.fields)])
