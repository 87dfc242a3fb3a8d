"""Finds the row of column names in a table that has titles, notes or settings above it.

A later row is the header if it reads as names, the rows below fit it, and no row above could be a record of its table.
"""

import re
from collections.abc import Sequence
from itertools import groupby, islice, pairwise, takewhile

from intakt.errors import InputError
from intakt.formats.tables.cells import (
    Row,
    column_of,
    is_number,
    is_unit,
    is_value,
    is_word,
    mostly_values,
    only_values,
)
from intakt.schema.name_signs import NameSigns
from intakt.schema.reading import Reading

SAMPLE_ROWS = 120
"""So many rows below a header show what its table is like."""
OPENING_ROWS = 400
"""The header is sought among these."""
_COMMENT = ("#", "//", "%", "```")
_YEAR = re.compile(r"(?:19|20)[0-9]{2}")
_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+\.[\w.-]+|https?://\S+")
_DATE_OR_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}|[0-9]:[0-9]{2}:[0-9]{2}")


def find_header(rows: Sequence[Row]) -> int:
    """The index of the header among the first rows: the first row, unless those above a later one are clearly notes."""
    return next((index for index in range(len(rows) - 2, 0, -1) if _ends_notes(rows, index)), 0)


def settle_header(rows: Sequence[Row], reading: Reading) -> Row | None:
    """The header among the first rows, by option or by inspection. None where the table is said to have none."""
    line = reading.options.header_line
    if line == 0:
        return None
    if line is None:
        index = find_header(rows)
        if doubt := _doubt(rows[:index], rows[index], rows[index + 1 :], reading.options.first_data_line):
            raise InputError(doubt)
        reading.chose(header_line=(line := rows[index].line))
    if not (header := next((row for row in rows if row.line == line), None)):
        raise InputError(f"there are no column names on line {line}. Check --header-line.")
    if header.line > rows[0].line:
        title = rows[0].texts[0][:60]
        reading.notice(f"the header is on line {header.line}; the lines above it are left out, starting {title!r}")
    return header


def has_words_over_values(header: Row, below: Sequence[Row], least: int = 1) -> bool:
    """Whether so many words in the row stand over a column of numbers or dates."""
    found = (
        at for at, name in enumerate(header.cells) if name and is_word(name) and mostly_values(column_of(below, at))
    )
    return len(list(islice(found, least))) == least


def _ends_notes(rows: Sequence[Row], index: int) -> bool:
    header, above, below = rows[index], rows[:index], rows[index + 1 : index + 1 + SAMPLE_ROWS]
    if is_value(header.texts[0]) or "number" in _sorts(header).values():
        return False
    if not all(_is_note(row, header, below) for row in above):
        return _ends_settings(above, header, below)
    # With only words below, a lone cell above may as well be a header whose other names are missing.
    is_unpadded = header.filled >= 3 and all(len(row.cells) == 1 for row in above)
    has_names = header.filled > 1 and any(NameSigns(cell).is_known for cell in header.texts)
    is_titled = is_unpadded or (has_names and all(row.filled == 1 for row in above))
    is_commented = all(row.texts[0].startswith(_COMMENT) for row in above) and above[-1].filled < header.filled
    stands_out = header.after_blank or is_titled or is_commented or "moment" in _sorts(header).values()
    return _heads(header, below) and (stands_out or has_words_over_values(header, below))


def _heads(header: Row, below: Sequence[Row]) -> bool:
    return sum(row.fits(header) for row in below) * 2 >= len(below) and not _looks_like_data(header, below)


def _is_note(row: Row, header: Row, below: Sequence[Row]) -> bool:
    first = row.cells[0] or ""
    if not first and row.filled == header.filled - 1:
        return False  # a header whose index column has no name
    if row.filled * 2 <= header.filled or not row.fits(header) or (header.after_blank and first.endswith(":")):
        return True
    if first.startswith(_COMMENT[:2]) and (
        row.filled != header.filled or " " in first or any(map(is_value, row.texts))
    ):
        return not any(each.texts[0].startswith(first[0]) for each in below)
    # A spreadsheet pads every row to one width. There a note has gaps, and so have the names of groups of columns.
    has_values = any(is_value(cell) and not _YEAR.fullmatch(cell) for cell in row.texts)
    has_gaps = row.filled < header.filled == header.extent and (header.after_blank or not has_values)
    return has_gaps and has_words_over_values(header, below, 1 if header.after_blank else 2)


def _ends_settings(above: Sequence[Row], header: Row, below: Sequence[Row]) -> bool:
    """Settings such as `Interval,60` may be as wide as the table. They have a label where its records have a value."""
    top = above[0]
    if top.filled == header.filled > 3 and not header.after_blank and not any(map(is_value, top.texts)):
        return False  # a full row of names
    is_first_to_name_time = NameSigns(header.texts[0]).date and not any(NameSigns(row.texts[0]).date for row in above)
    stands_out = header.after_blank or is_first_to_name_time or any(map(is_value, above[-1].texts))
    if not stands_out or not all(map(is_word, header.texts)) or sum(map(is_unit, header.texts)) * 2 > header.filled:
        return False
    records = [row for row in below if any(map(is_value, row.texts))]
    are_labelled = all(row.cells[0] and is_word(row.cells[0]) for row in above) and only_values(column_of(records, 0))
    return are_labelled and len(records) > 1 and has_words_over_values(header, records, 2) and _heads(header, below)


def _sort(cell: str) -> str | None:
    """What kind of data the cell is. None for words."""
    if is_value(cell):
        return "number" if is_number(cell) else "moment"
    return "log line" if _DATE_OR_TIME.search(cell) else None


def _sorts(row: Row) -> dict[int, str]:
    """By column, for the cells that are less like a name than a word or a year is."""
    return {
        at: sort for at, cell in enumerate(row.cells) if cell and not _YEAR.fullmatch(cell) and (sort := _sort(cell))
    }


def _looks_like_data(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row has data of the sorts that stand below it, an address, or a word that is usual below."""
    if has_words_over_values(row, below) or _numbers_columns(row, below):
        return False
    if sorts := _sorts(row):
        under = {at: set(map(_sort, column_of(below, at))) - {None} for at in sorts}
        alike = [sort in under[at] for at, sort in sorts.items() if under[at]]
        has_only_values = all(map(is_value, row.texts))
        return (any(alike) if has_only_values else all(alike)) if alike else has_only_values
    records = [each for each in below if each.cells != row.cells]
    recurs = any(cell and column_of(records, at).count(cell) * 4 > len(records) for at, cell in enumerate(row.cells))
    has_names = row.filled < 2 or any(NameSigns(cell).is_known for cell in row.texts)
    return (recurs and not has_names) or any(map(_ADDRESS.fullmatch, row.texts))


def _numbers_columns(row: Row, below: Sequence[Row]) -> bool:
    """Whether it has whole numbers in even steps over fractions, or counts from 0 after a blank as pandas does."""
    numbers = {at: int(cell) for at, cell in enumerate(row.cells) if cell and is_value(cell) and cell.isdecimal()}
    steps = {later - earlier for earlier, later in pairwise(numbers.values())}
    if 0 in numbers or len(numbers) < max(3, sum(map(is_value, row.texts))) or len(steps) > 1 or min(steps) < 1:
        return False
    is_over_fractions = not any(cell.isdecimal() for at in numbers for cell in column_of(below, at))
    return is_over_fractions or (not row.cells[0] and min(numbers.values()) == 0)


def _doubt(above: Sequence[Row], header: Row, rest: Sequence[Row], first_data_line: int | None) -> str | None:
    """The question to ask, where the likeliest header has a rival."""
    line, below = header.line, rest[:SAMPLE_ROWS]
    if _looks_like_data(header, below):
        return (
            f"line {line} is like the lines below it, so it may be data and not column names. "
            f"Give --header-line 0 if there is no header, or --header-line {line}."
        )
    if records := _table_among(above, len(below)):
        return (
            f"it may hold two tables, since line {records[0].line} looks like data above the column names on line "
            f"{line}. Give --header-line {line}, or the first one's with --last-data-line."
        )
    if header.filled == 1 and len(below) > 1 and min(below[0].filled, below[-1].filled) >= 3:
        return (
            f"line {line} could be a title, or a header that names only one column. "
            f"Give --header-line {line} or --header-line {below[0].line}, or 0 if there is no header."
        )
    # Some publishers put labelled settings between the header and the records.
    settings = list(takewhile(lambda row: is_word(row.texts[0]) and not is_number(row.texts[-1]), rest))
    records = [row for row in rest[len(settings) :][:3] if row.filled > 1 and all(map(is_value, row.texts))]
    if first_data_line is None and len(settings) > 4 and len(records) == 3:
        return (
            f"lines {rest[0].line} to {settings[-1].line} have words where the lines below have only numbers. Give "
            f"--first-data-line {records[0].line} if they are no records, or --first-data-line {rest[0].line}."
        )
    return None


def _table_among(above: Sequence[Row], records_below: int) -> list[Row]:
    """Notes may have a number or a date too, but after a label, and they are few beside their table."""
    starting = [row for row in above if row.filled > 1 and is_value(row.texts[0])]
    valued = (row for row in above if row.filled > 2 and any(map(is_value, row.texts)))
    alike = max((list(run) for _, run in groupby(valued, lambda row: row.extent)), key=len, default=[])
    return starting if len(starting) > 1 else alike if len(alike) >= max(3, records_below / 4) else []
