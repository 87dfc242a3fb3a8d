"""Finds the layout of delimited text: its delimiter, its quoting, its header and the first line of data.

Each candidate reads the whole sample, and the one that makes the most lines into rows of one table wins. The result is
then checked: a single column must not plainly have fields, and a header must name every column.
"""

import re
from itertools import islice, zip_longest
from statistics import mode
from typing import NamedTuple

from msgspec.structs import replace

from intakt import limits
from intakt.errors import InputError
from intakt.formats.delimited.alignment import column_spans
from intakt.formats.delimited.splitters import DelimiterSplitter, Splitter, splitter_for, without_comment_mark
from intakt.formats.tables.cells import Row, column_of, is_number, is_value, is_word, mostly_values
from intakt.formats.tables.header import OPENING_ROWS, SAMPLE_ROWS, find_header, has_words_over_values, settle_header
from intakt.formats.text import LINE_END, count_lines
from intakt.schema.name_signs import NameSigns
from intakt.schema.names import field_names
from intakt.schema.options import ONE_COLUMN, SPACES, Options, Quotes
from intakt.schema.reading import Reading

DELIMITERS = "\t;|,"  # the comma comes last, since it also stands inside values
RARE_DELIMITERS = "\x01^~: "
BLANK = ' \r\n"' + DELIMITERS
ROW_NAME = "row name"
NEARLY_ALL = 0.9
EVEN_LINES = 10
_FILLED_LINE = re.compile(r"\S[^\r\n]*")
_EXCEL_HINT = re.compile(r'"?sep=([\t -!#-~])"?[,;]*(?=[\r\n])', re.IGNORECASE)
_FIELDS_DIRECTIVE = re.compile(r"(?:#[^\r\n]*[\r\n]+)*?#(?:Fields: |fields(\t))")
_COMMENTS = re.compile(r"(?:#[^\r\n]*[\r\n]+)*")


class Layout(NamedTuple):
    splitter: Splitter
    fields: list[str]
    needed: int
    """How many fields a row must have."""
    first_data_line: int


class _Candidate:
    """The opening of the text, as these options and the quoting or alignment that suits them read it."""

    def __init__(self, text: str, given: Options, delimiter: str) -> None:
        self.options = options = _with_details(text, replace(given, delimiter=delimiter))
        self.rows = _sample(text, options)
        self.header, *self.below = _table(self.rows, options) or [Row(1, [], after_blank=False)]
        wider = [row for row in self.below if row.extent == len(self.header.cells) + 1]
        self.records = max([row for row in self.below if row.fits(self.header)], wider, key=len)
        """The rows that fit the header, or that are all one field wider."""
        self.has_most_rows = len(self.records) * 2 >= len(self.below)

    def score(self) -> tuple[bool, int]:
        """A delimiter of a higher rank that is left in the header and in a row says that this one has cut a value."""
        higher = DELIMITERS.partition(self.options.delimiter or "")[0]
        rivals = [each for each in higher if any(each in cell for cell in self.header.texts)]
        split = [row for row in self.records if not any(each in cell for each in rivals for cell in row.texts)]
        cuts_quotes = any(re.search(f'"[{DELIMITERS}]"', cell) for cell in self.header.texts)
        return not cuts_quotes, len(split) + (not rivals)


def settle_layout(text: str, reading: Reading) -> Layout | None:
    """None if the text has no rows at all."""
    if "\0" in text[:4]:
        raise InputError(
            "it has NUL bytes at its start. If it is text, give --encoding utf-16-le or utf-32; else give --format."
        )
    hint = _EXCEL_HINT.match(text)
    text = text[hint.end() :] if hint else text
    if not text.strip(BLANK):
        return None
    given = replace(reading.options, delimiter=reading.options.delimiter or (hint[1] if hint else None))
    given = _with_directive(text, given)
    table = _Candidate(text, given, given.delimiter) if given.delimiter else _likeliest(text, given)
    options = reading.options = table.options
    splitter = splitter_for(options)
    if not table.rows:
        if text.strip(BLANK + splitter.delimiter):
            raise InputError("no line of it can be read as column names. Check its quotes and --format.")
        return None
    if options.header_line is None and splitter.record(text.lstrip()).cells is None:
        raise InputError("its first line opens a quote that never closes. Mend the line, or give --header-line.")
    if (header := settle_header(table.rows, reading)) is None:
        return _without_header(splitter, table.rows, options)
    if header.cells[0] == "#fields":
        header = Row(header.line, header.cells[1:], header.after_blank)
    limits.check_columns(len(header.cells))
    first = max(header.line + count_lines(" ".join(header.texts)) + 1, options.first_data_line or 0)
    below = [row for row in table.below if first <= row.line <= (options.last_data_line or row.line)][:SAMPLE_ROWS]
    unnamed = options.unnamed_column or _unnamed_column(text, header, below, options)
    reading.chose(unnamed_column=unnamed)
    names = {"first": [ROW_NAME, *header.cells], "last": [*header.cells, None]}.get(unnamed or "", header.cells)
    return Layout(splitter, field_names(names), header.extent + (unnamed == "first"), first)


def _with_directive(text: str, given: Options) -> Options:
    """The logs of web servers (W3C) and of Zeek state their columns, in one of the comments at their top."""
    if given.header_line is not None or not (stated := _FIELDS_DIRECTIVE.match(text)):
        return given
    delimiter, comments = stated[1] or SPACES, _COMMENTS.match(text)
    if not comments or given.delimiter not in (None, delimiter):
        return given
    first = given.first_data_line or count_lines(comments[0]) + 1
    line = count_lines(stated[0]) + 1
    return replace(given, delimiter=delimiter, header_line=line, first_data_line=first, column_spans=())


def _without_header(splitter: Splitter, rows: list[Row], options: Options) -> Layout:
    first = _first_line(options)
    data = [row for row in rows[: first + SAMPLE_ROWS] if row.line >= first]
    widths = [len(row.cells) for row in data] or [1]
    width = max(widths) if options.short_rows == "pad" else mode(widths)
    limits.check_columns(width)
    needed = min(width, max((row.extent for row in data), default=1))
    return Layout(splitter, field_names([None] * width), needed, first)


def _first_line(options: Options) -> int:
    return options.header_line or (options.header_line == 0 and options.first_data_line) or 1


def _likeliest(text: str, given: Options) -> _Candidate:
    """The best of the usual delimiters if it is sound, else another that plainly has fields, else one column."""
    opening = "".join(line[0] for line in islice(_FILLED_LINE.finditer(text), _first_line(given) + OPENING_ROWS))
    usual = [_Candidate(text, given, each) for each in DELIMITERS if each in opening]
    best = max((each for each in usual if len(each.header.cells) > 1), key=_Candidate.score, default=None)
    # Aligned text with commas in some values looks like a table too, but one with gaps inside its names.
    if best and best.has_most_rows and not (best.header.line > 1 and any("  " in name for name in best.header.texts)):
        return best
    to_beat = len(best.records) if best and best.has_most_rows else 0
    others = (_Candidate(text, given, SPACES if each == " " else each) for each in RARE_DELIMITERS if each in opening)
    if best := next((each for each in others if len(each.records) > to_beat and _has_fields(text, each)), best):
        return best
    one_column = _Candidate(text, given, ONE_COLUMN)
    _refuse_hidden_fields(text, one_column)
    return one_column


def _sample(text: str, options: Options) -> list[Row]:
    return list(islice(splitter_for(options).rows(text), _first_line(options) - 1 + OPENING_ROWS))


def _table(rows: list[Row], options: Options) -> list[Row]:
    """The rows from the header on."""
    start = rows[find_header(rows)].line if rows and options.header_line is None else _first_line(options)
    return [row for row in rows if row.line >= start][:OPENING_ROWS]


def _with_details(text: str, options: Options) -> Options:
    """With the quoting or the alignment that suits its delimiter."""
    if options.delimiter != SPACES:
        return options if options.quotes else replace(options, quotes=_quotes(text, options))
    if options.column_spans is not None or not (rows := _sample(text, options)):
        return options
    lines = [without_comment_mark(line) for line in LINE_END.split(text, rows[-1].line)]
    rows = [row for row in rows if _first_line(options) <= row.line <= (options.last_data_line or row.line)]
    widely = [re.split(" {2,}", lines[row.line - 1].strip()) for row in rows]
    if sum(len(cells) > 1 for cells in widely) * 2 > len(rows):
        padded = zip(*zip_longest(*widely), strict=True)
        rows = [Row(row.line, cells, row.after_blank) for row, cells in zip(rows, padded, strict=True) if any(cells)]
    if not (table := _table(rows, options)):
        return options
    header, *below = table
    # Footnotes stand apart, and would run across the gaps.
    end = next((at for at, row in enumerate(below) if row.after_blank and at > len(below) / 2), None)
    spans = column_spans(lines[header.line - 1], [lines[row.line - 1] for row in below[:end]])
    return replace(options, column_spans=spans)


def _quotes(text: str, options: Options) -> Quotes:
    """Backslashes escape if that leaves fewer lines with a flaw in their quotes or their number of fields."""
    delimiter = options.delimiter or ""
    if "\\" not in text:
        return "double"
    lines = [line for line in LINE_END.split(text) if line.strip()]
    telling = list(islice((line for line in lines if '\\"' in line or f"\\{delimiter}" in line), SAMPLE_ROWS))

    def flaws(quotes: Quotes) -> int:
        splitter = DelimiterSplitter(delimiter, quotes)
        width = mode(len(splitter.record(line).cells or ()) for line in lines[:OPENING_ROWS])
        return sum(found.has_flaw or len(found.cells or ()) != width for found in map(splitter.record, telling))

    return "backslash" if flaws("backslash") < flaws("double") else "double"


def _has_fields(text: str, table: _Candidate) -> bool:
    """Whether a rare delimiter or spaces part columns, and not only the words of one."""
    header, records = table.header, table.records
    most = max(len(table.below) - 2, 2) if table.options.column_spans else len(table.below)
    if header.filled < 2 or len(records) < min(NEARLY_ALL * len(table.below), most):
        return False
    if table.options.delimiter != SPACES:
        is_table = len(records) > 1 and records[0].fits(header) and all(map(is_word, header.texts))
        return is_table and (header.filled > 2 or has_words_over_values(header, records))
    if table.options.column_spans or text.lstrip().startswith(" ".join(f'"{name}"' for name in header.texts)):
        return True
    if all(is_value(" ".join(row.texts)) for row in records):  # 1 200, or a date with its time
        return False
    # `12 Mill Lane` has one number, and `020 7946 0958` no fraction.
    columns = [column_of(records, index) for index in range(len(records[0].cells))]
    of_values = [column for column in columns if mostly_values(column)]
    has_measures = any(not cell.isdigit() for column in of_values for cell in column)
    has_names = (
        sum(NameSigns(cell).is_known for cell in header.texts) > 1 and not NameSigns(" ".join(header.texts)).code
    )
    return has_measures or (bool(of_values) and (has_names or min(len(of_values), header.filled) >= 3))


def _refuse_hidden_fields(text: str, table: _Candidate) -> None:
    """One column of text is the wrong layout if its lines plainly have fields."""
    options = table.options
    lines = [row for row in table.rows if row.line >= _first_line(options)]
    unquoted = {row.line: " ".join(row.texts[0].splitlines()) for row in lines}
    inner = "\n".join(unquoted.get(line, "") for line in range(1, max(unquoted, default=0) + 1))
    for delimiter in DELIMITERS if options.header_line is None else ():
        rows = _sample(inner, replace(options, delimiter=delimiter))
        below = [row for row in rows if len(row.cells) > 1]
        if len(below) < max(2, len(rows) / 2 + 0.5) or len({len(row.cells) for row in below}) > 1:
            continue
        if below[0] is rows[0] and has_words_over_values(rows[0], below[1:]):
            raise InputError(
                f"each of its lines is one field in quotes, with {delimiter!r} between the values inside. Export it "
                "again without those quotes, or give --delimiter none if it has one column."
            )
        is_split = len(DelimiterSplitter(delimiter).record(LINE_END.split(text.rstrip())[-1]).cells or ()) > 1
        if below[0] is not rows[0] and is_split and not all(is_value(delimiter.join(row.texts)) for row in below):
            raise InputError(
                f"its first line could name a single column, or be a title above columns split by {delimiter!r}. "
                f"Give --header-line {lines[0].line} or --header-line {below[0].line}."
            )
    if _has_spaced_fields([row.texts[0] for row in lines]):
        raise InputError(
            "its lines seem to have several values between spaces or tabs, but no header plainly names them. "
            "Give --delimiter spaces or tab, with --header-line, or --delimiter none if it has one column."
        )


def _has_spaced_fields(lines: list[str]) -> bool:
    most = max(1, len(lines) / 2)
    words = [line.split() for line in lines if not is_value(line)]
    measured = [each for each in words if sum(map(is_number, each)) * 2 > len(each) > 2 and not "".join(each).isdigit()]
    if len(measured) > most and any("." in word or word[0] == "-" for word in measured[-1]):
        return True
    if sum("\t" in line for line in lines) > most:
        return True
    if len(words) <= most or len(names := lines[0].split()) < 2 or NameSigns(lines[0]).code:
        return False
    dated = [each for each in words if any(is_value(word) and not is_number(word) for word in each[:2])]
    # Names and addresses differ in their number of words.
    is_even = len(names) > 2 and len(lines) > EVEN_LINES and all(len(each) == len(names) for each in words)
    return is_even or len(dated) > max(most, NEARLY_ALL * (len(words) - 2))


def _unnamed_column(text: str, header: Row, below: list[Row], options: Options) -> str | None:
    """Where every row has one field more than the header has names, say which. R leaves out the first name."""
    width = len(header.cells) + 1
    wider = [row for row in below if len(row.cells) == width]
    if options.delimiter == ONE_COLUMN or len(wider) < NEARLY_ALL * len(below):
        return None
    if sum(row.extent == width for row in wider) * 2 <= len(wider):  # a delimiter ends each line
        return None
    labels, lines = column_of(wider, 0), LINE_END.split(text, wider[0].line)
    are_distinct = len(set(labels)) == len(wider)
    # R quotes every name and no number, but for the row names.
    is_quoted = all(lines[row.line - 1].startswith('"') for row in (header, wider[0]))
    has_bare_number = any(is_number(cell) and f'"{cell}"' not in lines[wider[0].line - 1] for cell in wider[0].texts)
    is_counted = labels == [str(number) for number in range(1, len(wider) + 1)]
    is_matrix = all(map(is_word, labels)) and all(mostly_values(column_of(wider, at)) for at in range(1, width))
    is_unlabelled = (is_matrix or (is_quoted and is_counted)) and not NameSigns(header.texts[0]).is_label
    if are_distinct and ((is_quoted and has_bare_number) or is_unlabelled):
        return "first"
    raise InputError(
        f"its rows have {width} fields, and the header on line {header.line} has {width - 1} names. Give "
        "--unnamed-column first or last to say which column has none, or --header-line if that is not the header."
    )
