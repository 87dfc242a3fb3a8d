"""Splits delimited text into fields.

The plain lines of a block, nearly always all of them, go to polars. Lines with a stray or open quote or the
wrong number of fields are split here, one at a time, because a library would guess at them or give up.
"""

import polars as pl

from intakt.errors import InputError
from intakt.formats.delimited.splitters import DelimiterSplitter, Record, Splitter
from intakt.formats.tables.cells import is_missing, is_value
from intakt.formats.text import LINE_END, count_lines, line_starts, with_plain_line_ends
from intakt.schema.batch import POSITION
from intakt.schema.reading import Reading

_COUNTED_FIELDS = 64  # a pattern that counts more fields than this is too large to be quick
_NEARLY_ALL = 0.8
_MANY_LINES = 5


class BlockParser:
    """Reads rows of `width` fields. Those past `needed` have no name in the header, and a row may lack them."""

    def __init__(self, splitter: Splitter, width: int, needed: int, reading: Reading, *, checks_quotes: bool) -> None:
        """With `checks_quotes`, the quoting was found and not given, so each odd quote is weighed."""
        self._record, self._width, self._reading, self._checks_quotes = splitter.record, width, reading, checks_quotes
        self.stray_quotes = set(reading.options.stray_quotes)
        self._is_delimited = isinstance(splitter, DelimiterSplitter)
        splitter = self._splitter = splitter if isinstance(splitter, DelimiterSplitter) else DelimiterSplitter(" ")
        self._special = {"backslash": "\\", "none": '"'}.get(splitter.quotes)
        self.needed = 1 if reading.options.short_rows == "pad" else needed
        # Short rows are filled up with NULLs, so their blocks must be smaller to take the same memory.
        self.block_share = min(1, 4 * self.needed / width)
        self._schema = dict.fromkeys(map(str, range(width)), pl.String)
        delimiter, pad = splitter.escaped, splitter.padding
        edge, bare_edge = rf'(?:[^"{pad}]|"")', rf'[^{delimiter}"{pad}]'
        quoted = rf'"(?:{edge}(?:(?:[^"]|"")*{edge})?)?"'
        self._tight = self._line_of(rf'(?:{bare_edge}(?:[^{delimiter}"]*{bare_edge})?|{quoted})?')
        self._padded = self._line_of(rf'(?:[^{delimiter}"]*|{quoted})')
        empty = rf'[{pad}]*(?:""[{pad}]*)?' if width > 1 else rf"[{pad}]*"
        self._blank = rf"^{empty}(?:{delimiter}{empty})*$"
        self._padded_edge = rf"[{pad}][{delimiter}\n]|[{delimiter}\n][{pad}]"
        self._names = splitter.delimiter.join(f'"{name}"' for name in self._schema).encode()
        self._skeleton = (splitter.delimiter * (width - 1) + "\n").encode()
        self._all_but_skeleton = bytes(set(range(256)) - set(self._skeleton))

    def _line_of(self, field: str) -> str:
        delimiter = self._splitter.escaped
        more = f"{{{self.needed - 1},{self._width - 1}}}" if self._width <= _COUNTED_FIELDS else "*"
        return rf"^{field}(?:{delimiter}{field}){more}(?:{delimiter}[{self._splitter.padding}]*)*$"

    def parse(self, text: str, first_line: int, *, is_last: bool) -> tuple[pl.DataFrame, str]:
        """Return the rows with their lines, and the tail of the text if it holds an unfinished record."""
        if not is_last and self._record(text).may_continue and first_line not in self.stray_quotes:
            return pl.DataFrame(schema=self._schema), text
        # polars would take the first bytes of its input for a compression header or a byte-order mark.
        data = b"\n" + with_plain_line_ends(text).encode()
        if (regular := self._split_regular(data, first_line)) is not None:
            return regular, ""
        lines = pl.read_lines(data).to_series()[1:]
        blank = lines.str.contains(self._blank)
        plain = lines.str.contains(self._tight)
        is_padded = not (plain | blank).all()
        if is_padded:
            plain = lines.str.contains(self._padded)
        if self._width > _COUNTED_FIELDS:
            delimiters = lines.str.replace_all('"[^"]*"', "").str.count_matches(self._splitter.delimiter, literal=True)
            plain &= delimiters.is_between(self.needed - 1, self._width - 1)
        if not self._is_delimited or self._special:
            plain &= ~lines.str.contains(self._special or "", literal=True)
        odd = (~plain & ~blank).arg_true().to_list()
        rows, consumed, tail = self._split_odd(text, odd, first_line, is_last) if odd else ([], [], "")
        plain = (plain & ~blank).scatter(consumed, False) if consumed else plain & ~blank
        frame = self._split_plain(lines.filter(plain), is_padded)
        frame = frame.with_columns((plain.arg_true().cast(pl.Int64) + first_line).alias(POSITION))
        if rows:
            frame = pl.concat([frame, pl.DataFrame(rows, schema=frame.schema, orient="row")]).sort(POSITION)
        return frame, tail

    def _split_regular(self, data: bytes, first_line: int) -> pl.DataFrame | None:
        """All lines at once, if there is no quote and each has exactly the header's delimiters."""
        if b'"' in data or self._width == 1 or not data.endswith(b"\n") or not self._is_delimited or self._special:
            return None
        skeleton = data.translate(None, self._all_but_skeleton)[1:]
        count = len(skeleton) // len(self._skeleton)
        if skeleton != self._skeleton * count:
            return None
        has_padding = any(pad.encode() in data for pad in self._splitter.padding)
        is_padded = has_padding and pl.Series([data]).cast(pl.String).str.contains(self._padded_edge).item()
        frame = self._split(self._names + data, is_padded)
        positions = pl.int_range(first_line, first_line + count, eager=True).alias(POSITION)
        may_have_blanks = all(column.has_nulls() for column in frame)
        frame = frame.hstack([positions])
        return frame.filter(pl.any_horizontal(pl.exclude(POSITION).is_not_null())) if may_have_blanks else frame

    def _split_plain(self, lines: pl.Series, is_padded: bool) -> pl.DataFrame:
        if lines.is_empty():
            return pl.DataFrame(schema=self._schema)
        return self._split(self._names + b"\n" + lines.str.join("\n").cast(pl.Binary).item() + b"\n", is_padded)

    def _split(self, data: bytes, is_padded: bool) -> pl.DataFrame:
        frame = pl.read_csv(data, separator=self._splitter.delimiter, schema=self._schema, truncate_ragged_lines=True)
        if not is_padded:
            return frame
        stripped = pl.all().str.strip_chars(self._splitter.padding)
        return frame.select(pl.when((stripped != "") | (pl.all() == "")).then(stripped))

    def _split_odd(
        self, text: str, odd: list[int], first_line: int, is_last: bool
    ) -> tuple[list[list[str | int | None]], list[int], str]:
        """Return the rows, the indexes of the lines that went into them, and the unfinished tail."""
        starts = line_starts(text)
        rows: list[list[str | int | None]] = []
        consumed: list[int] = []
        done = 0
        for index in odd:
            start = starts[index]
            if start < done:
                continue
            cells, done, may_continue, _ = self._weighed(text, start, first_line + index)
            if may_continue and not is_last:
                consumed += range(index, len(starts) - (starts[-1] == len(text)))
                return rows, consumed, text[start:]
            original = text[start:done].rstrip("\r\n")
            consumed += range(index, index + count_lines(original) + 1)
            if cells is None:
                self._reading.skip_row(first_line + index, "unclosed_quote", original)
            elif any(cells[self._width :]):
                self._reading.skip_row(first_line + index, "too_many_fields", original)
            elif any(cells) and len(cells) < self.needed:
                self._reading.skip_row(first_line + index, "too_few_fields", original)
            elif any(cells):
                rows.append([*cells[: self._width], *[None] * (self._width - len(cells)), first_line + index])
        return rows, consumed, ""

    def _weighed(self, text: str, start: int, line: int) -> Record:
        found = self._record(text, start)
        if self._checks_quotes and self._is_delimited:
            original = text[start : found.end]
            if found.has_flaw and self._splitter.quotes == "double" and '\\"' in original:
                escaped = DelimiterSplitter(self._splitter.delimiter, "backslash").record(original)
                if not escaped.has_flaw and len(escaped.cells or ()) == self._width:
                    raise InputError(
                        f"line {line} has a backslash before a quote, as if to escape it, and the lines before do "
                        "not. Give --quotes backslash or --quotes double."
                    )
            if found.cells and self.swallows_rows(original, found.cells):
                self.stray_quotes |= {line, line + count_lines(original.rstrip("\r\n"))}
        if line in self.stray_quotes:
            return DelimiterSplitter(self._splitter.delimiter, "none").record(text, start)
        return found

    def swallows_rows(self, original: str, cells: list[str | None]) -> bool:
        """Whether a record's lines are each a row, between two quotes that have nothing to do with each other."""
        first, *others = [line for line in LINE_END.split(original) if line.strip()]
        bare = DelimiterSplitter(self._splitter.delimiter, "none")
        split = (self._record(line).cells or bare.record(line).cells or [] for line in others)
        rows = [row for row in split if len(row) == self._width]
        if self._width == 1 or not others or len(rows) < _NEARLY_ALL * len(others):
            return False
        if len(cells) != self._width:
            return True
        own = bare.record(first).cells or []
        rows += [own] * (len(own) == self._width)
        of_values = [index for index, cell in enumerate(cells) if cell and is_value(cell)]
        if not all(is_value(cell) or is_missing(cell) for row in rows for at in of_values if (cell := row[at])):
            return False
        # Two lines of an address may well have a comma each.
        is_telling = bool(of_values) or self._splitter.delimiter in "\t|" or len(rows) >= _MANY_LINES
        return is_telling and len(rows) > 1
