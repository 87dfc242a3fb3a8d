"""What the two Excel formats share: the choice of a sheet, and its place in messages."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from itertools import chain, islice, takewhile
from typing import NamedTuple

from intakt.errors import InputError
from intakt.formats.base import Content, Format
from intakt.formats.excel.table import Rows, single_rows, table_batches
from intakt.formats.excerpt import Cell, Excerpt
from intakt.schema.batch import Batch
from intakt.schema.names import field_names
from intakt.schema.reading import Reading
from intakt.schema.types import QUOTED

COVER_ROWS = 20  # a sheet of at most so many lone texts is taken for a cover page

Merges = list[range]
"""The row numbers of each merged area."""


class Sheet(NamedTuple):
    name: str
    is_hidden: bool
    rows: Callable[[], Generator[Rows, None, Merges]]
    """Yields those that are not blank, in order."""


class Excel(Format):
    """A row's position is its number in the sheet."""

    @abstractmethod
    def sheets(self, content: Content, reading: Reading) -> AbstractContextManager[Sequence[Sheet]]: ...

    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        yield from table_batches(self._rows(content, reading), reading)

    def describe(self, position: int) -> str:
        return f"row {position}"

    def original(self, content: Content, reading: Reading, position: int) -> str | None:
        """The row's cells with tabs between them, those that were skipped too."""
        for line, cells in single_rows(self._rows(content, reading)):
            if line == position:
                return "\t".join(cells.get(column, ("", ""))[1] for column in range(max(cells) + 1))
        return None

    def excerpt(self, content: Content, reading: Reading, position: int) -> Excerpt:
        header: dict[int, str] = {}
        with self.sheets(content, reading) as sheets:
            if not (sheet := _chosen(sheets, reading)):
                return Excerpt(self.describe(position), None)
            place = f"sheet {sheet.name}, {self.describe(position)}"
            for line, cells in takewhile(lambda row: row[0] <= position, single_rows(sheet.rows())):
                if line == reading.options.header_line:
                    header = {column: text for column, (_, text) in cells.items()}
                if line == position:
                    return _excerpt(place, line, header, {column: text for column, (_, text) in cells.items()})
        return Excerpt(place, None)

    def _rows(self, content: Content, reading: Reading) -> Iterator[Rows]:
        with self.sheets(content, reading) as sheets:
            if sheet := _chosen(sheets, reading):
                merges = yield from sheet.rows()
                _note_merges(merges, reading)


def _chosen(sheets: Sequence[Sheet], reading: Reading) -> Sheet | None:
    return _named(sheets, reading.options.sheet) if reading.options.sheet else _first(sheets, reading)


def _excerpt(place: str, line: int, header: dict[int, str], texts: dict[int, str]) -> Excerpt:
    columns = sorted(header.keys() | texts.keys())
    names = field_names(map(header.get, range(columns[-1] + 1)))
    cells = [Cell((names[column],), texts.get(column, ""), label=f"{_letters(column)}{line}") for column in columns]
    return Excerpt(place, "\t".join(texts.get(column, "") for column in columns), cells=cells)


def _letters(column: int) -> str:
    """A for 0, and AA for 26."""
    rest, last = divmod(column, 26)
    return (_letters(rest - 1) if rest else "") + chr(ord("A") + last)


def _note_merges(merges: Merges, reading: Reading) -> None:
    """Cells merged down a column look like a value in each row, so the NULLs deserve a word."""
    options = reading.options
    first = options.first_data_line or (options.header_line or 0) + 1
    if any(first <= rows[0] < (options.last_data_line or rows[-1]) for rows in merges if len(rows) > 1):
        reading.notice("some cells are merged across rows; each value is in the first of its rows, and NULL below")


def _named(sheets: Sequence[Sheet], wanted: str) -> Sheet:
    candidates = chain(
        (sheet for sheet in sheets if sheet.name == wanted),
        (sheet for sheet in sheets if sheet.name.strip().casefold() == wanted.strip().casefold()),
        (sheet for number, sheet in enumerate(sheets, start=1) if str(number) == wanted),
    )
    if (found := next(candidates, None)) is None:
        raise InputError(f"it has no sheet {wanted!r}. Give --sheet one of: {_listed(sheets)}.")
    return found


def _first(sheets: Sequence[Sheet], reading: Reading) -> Sheet | None:
    """The usual sheet, or the first that has rows. A cover page comes after the tables, and a hidden one after both."""
    usual = reading.options.extra.get("usual_sheet", "").strip().casefold()
    for sheet in (sheet for sheet in sheets if usual and sheet.name.strip().casefold() == usual):
        reading.chose(sheet=sheet.name)
        return sheet
    openings = {sheet: _opening(sheet) if len(sheets) > 1 else None for sheet in sheets}
    filled = [sheet for sheet, rows in openings.items() if rows != []]
    if not filled:
        return None
    first = min(filled, key=lambda sheet: (sheet.is_hidden, _is_cover(openings[sheet])))
    if others := [sheet for sheet in filled if sheet is not first]:
        reading.notice(f"only the sheet {first.name!r} is read; --sheet reads another: {_listed(others)}")
    reading.chose(sheet=first.name)
    return first


def _opening(sheet: Sheet) -> list[list[str]] | None:
    """The kinds of the cells in its first rows. None if it is unsound, which matters only once it is read."""
    try:
        with closing(sheet.rows()) as rows:
            return [[kind for kind, _ in cells.values()] for _, cells in islice(single_rows(rows), COVER_ROWS + 1)]
    except InputError:
        return None


def _is_cover(opening: list[list[str]] | None) -> bool:
    return opening is not None and len(opening) <= COVER_ROWS and all(kinds == [QUOTED] for kinds in opening)


def _listed(sheets: Sequence[Sheet]) -> str:
    return ", ".join(repr(sheet.name) for sheet in sheets)
