"""Splits one record of delimited or aligned text into cells. An empty field without quotes is None.

The csv module is not used, since one quote that is never closed makes it take all later rows for one cell.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from intakt import limits
from intakt.formats.tables.cells import Row, mostly_values
from intakt.formats.text import LINE_END, count_lines
from intakt.schema.options import SPACES, Options, Quotes

_UNQUOTED_LINE = re.compile(r'[^"\\\r\n]*+(?!["\\])')
_WORD = re.compile(r'"((?:[^"\\]|\\.|"")*+)"(?![^ \t])|[^ \t]+')
_BARE_WORD, _PHRASE = re.compile("[^ ]+"), re.compile("[^ ]+(?: [^ ]+)*")
_UNESCAPED_QUOTE = re.compile(r'(?<!\\)"')
_COMMENT_MARK = re.compile(r"^#(?:Fields:)?(?= )")
_DIRECTIVE = re.compile("#[A-Z][A-Za-z-]+: ")  # as a web server writes at each start


class Record(NamedTuple):
    cells: list[str | None] | None
    """None if a quote opens and never properly closes."""
    end: int
    may_continue: bool = False
    has_flaw: bool = False
    """Whether a field has a quote that this way of quoting would not have written."""


class Splitter(ABC):
    delimiter: str

    @abstractmethod
    def record(self, text: str, at: int = 0) -> Record: ...

    def rows(self, text: str) -> Iterator[Row]:
        """The readable rows that are not blank."""
        blank_lines = re.compile(rf"[{re.escape(self.delimiter)} \t\r\n]*[\r\n]")
        at, line, after_blank = 0, 1, False
        while at < len(text):
            blank = blank_lines.match(text, at)
            cells, end, *_ = Record([], blank.end()) if blank else self.record(text, at)
            if cells and any(cells):
                yield Row(line, cells, after_blank)
            after_blank = cells is not None and not any(cells)
            line += count_lines(text[at:end])
            at = end


def splitter_for(options: Options) -> Splitter:
    if options.delimiter == SPACES:
        return SpaceSplitter(options.column_spans or ())
    return DelimiterSplitter(options.delimiter or ",", options.quotes or "double")


class DelimiterSplitter(Splitter):
    """Padding around a field goes, and what stands between quotes stays."""

    def __init__(self, delimiter: str, quotes: Quotes = "double") -> None:
        self.delimiter, self.quotes = delimiter, quotes
        self.padding = " \t".replace(delimiter, "")
        self.escaped = rf"\x{ord(delimiter):02x}"
        bare, inner, self._escapes = rf"[^{self.escaped}\r\n]", '[^"]++|""', None
        if quotes == "backslash":
            self._escapes = re.compile(rf'\\([\\"{self.escaped}])')
            bare, inner = rf'\\[\\"{self.escaped}]|{bare}', r'[^"\\]++|""|\\(?s:.)?'
        self._bare = re.compile(f"(?:{bare})*+")
        self._quoted = re.compile(rf'[{self.padding}]*+"((?:{inner})*+)("[{self.padding}]*)?')

    def record(self, text: str, at: int = 0) -> Record:
        if (line := _UNQUOTED_LINE.match(text, at)) and line[0].count(self.delimiter) < limits.COLUMNS:
            fields = line[0].split(self.delimiter)
            return Record([field.strip(self.padding) or None for field in fields], _line_end(text, line.end()))
        cells: list[str | None] = []
        has_flaw = False
        while True:
            quoted = self._quoted.match(text, at) if self.quotes != "none" else None
            if quoted and quoted[2] and text[quoted.end() : quoted.end() + 1] in (self.delimiter, "\r", "\n", ""):
                cells.append(_unescaped(quoted[1]) if self._escapes else quoted[1].replace('""', '"'))
                at = quoted.end()
            elif quoted and (not quoted[2] or LINE_END.search(quoted[1])):
                return Record(None, _line_end(text, at), may_continue=not quoted[2], has_flaw=True)
            else:  # a quote anywhere else is just a character
                bare = self._bare.match(text, at)
                assert bare
                cell = self._escapes.sub(r"\1", bare[0]) if self._escapes else bare[0]
                cells.append(cell.strip(self.padding) or None)
                # Either all of its quotes follow a backslash, or backslashes escape nothing.
                is_escaped = not _UNESCAPED_QUOTE.search(bare[0])
                has_flaw |= bool(quoted) or ('"' in bare[0] and is_escaped != bool(self._escapes))
                at = bare.end()
            if not text.startswith(self.delimiter, at):
                return Record(cells, _line_end(text, at), has_flaw=has_flaw)
            at += 1
            if len(cells) > 2 * limits.COLUMNS:  # enough to know that it is too wide
                return Record([*cells, "..."], _line_end(text, at))


class SpaceSplitter(Splitter):
    """Runs of spaces part the fields. In aligned text, a word belongs to the column under which it stands."""

    delimiter = " "

    def __init__(self, spans: Sequence[tuple[int, int]]) -> None:
        self._spans = spans
        self._has_narrow_gap = any(start - end == 1 for (_, end), (start, _) in pairwise(spans))

    def record(self, text: str, at: int = 0) -> Record:
        end = _line_end(text, at)
        line = without_comment_mark(text[at:end].rstrip("\r\n"))
        if _DIRECTIVE.match(line):
            return Record([line], end)
        if self._spans and (placed := self._by_place(line)):
            return Record(placed, end)
        words: list[str | None] = [word[0] if word[1] is None else _unescaped(word[1]) for word in _WORD.finditer(line)]
        is_sentence = self._spans and not self._has_narrow_gap and "  " not in line.strip()
        return Record([line.strip()] if is_sentence and not mostly_values(words, 0.5) else words, end)

    def _by_place(self, line: str) -> list[str | None] | None:
        """None unless each phrase stands under one column."""
        found: dict[int, list[int]] = {}
        for phrase in _PHRASE.finditer(line):
            parts = [phrase]
            if self._has_narrow_gap and len(self._under(phrase)) > 1:
                parts = list(_BARE_WORD.finditer(line, *phrase.span()))
            for part in parts:
                if len(columns := self._under(part)) != 1:
                    return None
                found.setdefault(columns[0], []).extend(part.span())
        return [line[own[0] : own[-1]] if (own := found.get(n)) else None for n in range(len(self._spans))]

    def _under(self, text: re.Match[str]) -> list[int]:
        return [n for n, (start, end) in enumerate(self._spans) if start < text.end() and text.start() < end]


def without_comment_mark(line: str) -> str:
    """Scientific tools put `# ` before the header of their columns."""
    return _COMMENT_MARK.sub(lambda mark: " " * len(mark[0]), line)


def _unescaped(quoted: str) -> str:
    return re.sub(r'\\([\\"])|"(")', r"\1\2", quoted)


def _line_end(text: str, at: int) -> int:
    found = LINE_END.search(text, at)
    return found.end() if found else len(text)
