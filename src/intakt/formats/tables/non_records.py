"""Tells units, further headers, totals and footnotes from records. It takes strong evidence to make a row leave.

Each function takes rows as a frame of `_position` and a text column for each field, and gives reasons by position.
"""

import re
from itertools import pairwise, takewhile
from typing import NamedTuple

import polars as pl

from intakt.errors import InputError
from intakt.formats.tables.cells import is_missing, is_unit, is_value, is_word, mostly_values, only_values
from intakt.formats.tables.header import SAMPLE_ROWS
from intakt.schema.batch import POSITION
from intakt.schema.names import is_unnamed
from intakt.schema.numbers import with_minus_in_front

FOOTER_ROWS = 10
HEADER_ROWS = 4
_TOTALS = (
    "totals?|totaal|total[et]|totaux|sum|summ[ae]|som|suma|gesamt|gesamtsumme|gesamtergebnis|insgesamt|eindtotaal"
    "|yhteensä|razem|итого|合計|合计|总计"
)
_TOTAL = re.compile(rf"(?:grand |overall )?(?:{_TOTALS}|total général) ?:?", re.IGNORECASE)
_LIKE_TOTAL = re.compile(rf"(?:grand )?(?:{_TOTALS}|all|overall)\b.*|.*\b(?:{_TOTALS}):?", re.IGNORECASE)
_SUBTOTAL = r"(?i)^(?:sub-? ?total|zwischensumme|sous-total|subtotaal|total \S)|\S (?:sub)?total$"
_AVERAGE = re.compile(r"(?:average|avg|mean|mittelwert|durchschnitt|moyenne|gemiddelde)\.? ?:?", re.IGNORECASE)
_PLAIN_LABELS = _TOTAL, _AVERAGE
# What survey tools, data catalogues and text tables put under the header.
_HEADER_MARK = re.compile(r'(?:Open-Ended )?Response|\{"ImportId":.*|#[a-z]\w*(?: ?\+\w+)*|[-=+:]{3,}|[0-9]+[sdn]')
_ROW_COUNT = re.compile(r"\(?[0-9,]+ (?:rows?|records?)(?: selected| affected| in set.*)?\.?\)?", re.IGNORECASE)
_ASIDE = r"(?i)^(?:# |(?:opening|closing|beginning|ending) balance)"
_NOTE_OPENING = re.compile(
    r"[*†©]+ ?\w+ |(?:sources?|notes?|quellen?|bron|fonte|fuente) ?:"
    r"|(?:report )?(?:generated|exported|printed|downloaded) (?:on|at|by|from)\b|end of (?:report|file|data)",
    re.IGNORECASE,
)
_PHRASE = re.compile(r"[^\W\d]{2}\W* \W*[^\W\d]{2}")

_DASHES = ["-", "--", "---"]
_UNITS, _MARKED, _WORDS = "units", "marked", "words"  # what shows a row under the header to be no record

Reasons = dict[int, str]


class _Row(NamedTuple):
    position: int
    cells: dict[str, str]
    """By field, those that are not missing."""

    @property
    def words(self) -> list[str]:
        return [field for field, cell in self.cells.items() if not is_value(cell)]

    @property
    def counts_rows(self) -> bool:
        """As a database's shell ends its output."""
        return _ROW_COUNT.fullmatch(" ".join(self.cells.values())) is not None

    @property
    def has_values(self) -> bool:
        return len(self.words) < len(self.cells)


def _rows(grid: pl.DataFrame) -> list[_Row]:
    return [
        _Row(row.pop(POSITION), {field: cell.strip() for field, cell in row.items() if cell and not is_missing(cell)})
        for row in grid.iter_rows(named=True)
    ]


def above_records(grid: pl.DataFrame) -> Reasons:
    """Rows with no number or date at the top, up to the last that cannot be a record."""
    rows = _rows(grid.head(HEADER_ROWS + 1))[:-1]
    wordy = list(takewhile(lambda row: not row.has_values, rows))
    found = {row.position: _header_reason(row, grid[at:], grid[len(wordy) :]) for at, row in enumerate(wordy)}
    found |= {row.position: _MARKED for row in _down_to_index_name(rows, grid)}
    last = max((position for position, reason in found.items() if reason), default=0)
    # A marked row vouches for those above it. Several that only have words may be settings above the true header.
    if list(found.values()).count(_WORDS) > 1 and grid.width <= 4:
        raise InputError(
            f"the lines down to {last} all read as column names. Give --header-line for the true ones, "
            f"and --first-data-line {last + 1}."
        )
    return {at: "units_row" if reason == _UNITS else "second_header" for at, reason in found.items() if at <= last}


def _down_to_index_name(rows: list[_Row], grid: pl.DataFrame) -> list[_Row]:
    """pandas ends a header of several rows with one that has only the name of the first column."""
    index, *fields = grid.columns[1:] or [""]
    at = next((at for at, row in enumerate(rows) if at and row.words == list(row.cells) == [index]), 0)
    are_names = at and (is_unnamed(index) or not any(row.has_values for row in rows[:at]))
    is_above_values = are_names and all(only_values(grid[field][at + 1 :]) for field in fields)
    return rows[: at + 1] if is_above_values and len(rows[0].cells) >= len(fields) > 1 else []


def _header_reason(row: _Row, onward: pl.DataFrame, records: pl.DataFrame) -> str | None:
    """`onward` starts with the row, and `records` below all such rows."""
    cells, fields, below = row.cells, records.columns[1:], onward[1:]
    if not cells:  # a dash stands for "no unit", but for "no value" too if records have them
        dashed = [below[field] for field in fields if onward[field][0] in _DASHES]
        return (
            _UNITS
            if any(map(mostly_values, dashed)) and not any(each.is_in(_DASHES).any() for each in dashed)
            else None
        )
    marks = [field for field, cell in cells.items() if _HEADER_MARK.fullmatch(cell) and cell not in below[field]]
    units = [field for field, cell in cells.items() if is_unit(cell)]
    of_values = [field for field in fields if only_values(records[field])]
    names = [cells[field] for field in of_values if field in cells and is_word(cells[field])]
    ids, own_id, are_distinct = records[fields[0]], cells.get(fields[0]), len(set(cells.values())) == len(cells)
    lacks_id = own_id is None and fields[0] in of_values and not ids.has_nulls()
    is_tagged = len(marks) == len(cells) >= min(2, len(fields)) and not any(
        below[m].str.starts_with("#").any() for m in marks
    )
    if is_tagged or (lacks_id and (marks or any(map(is_unnamed, cells)))):
        return _MARKED
    if len(units) * 2 > len(cells) - (len(cells) > 2) and any(mostly_values(records[field]) for field in units):
        return _UNITS
    if lacks_id and len(names) > 1 and records.height > 1:
        return _MARKED
    if records.height < 3:
        return None
    # Two words may be a record's excuses for two numbers, but hardly in the first column, which tends to identify it.
    if own_id and not re.search("[0-9]", own_id):
        is_described = (
            are_distinct and len(cells) > 2 and len(names) == len(of_values) and min(map(len, names), default=0) > 12
        )
        if is_described and ids.str.contains("[0-9]").all():
            return _WORDS
        if fields[0] in of_values and is_word(own_id):
            return _WORDS if len(names) > 1 and len(set(names)) * 2 > len(of_values) else None
    if len(names) == len(of_values) >= 3 and are_distinct and len(cells) == len(fields):
        raise InputError(
            f"line {row.position} has words where the lines below have numbers, so it may be a second header. "
            f"Give --first-data-line {row.position + 1} if it is, or --first-data-line {row.position}."
        )
    return None


def between_records(grid: pl.DataFrame) -> Reasons:
    """Comments and balances among ids or dates, and subtotals. Ask about a second table."""
    if grid.width < 2 or grid.height < 3:
        return {}
    _check_one_table(grid)
    asides = grid[:, 1].str.contains(_ASIDE).fill_null(False)
    is_of_values = asides.any() and only_values(grid[:, 1].filter(~asides).head(SAMPLE_ROWS))
    notes = dict.fromkeys(grid[POSITION].filter(asides), "footnote") if is_of_values else {}
    subtotals = next(filter(None, (_subtotals(grid, label) for label in grid.columns[1:4])), [])
    return notes | dict.fromkeys(subtotals, "totals_row")


def _subtotals(grid: pl.DataFrame, label: str) -> list[int]:
    """Their positions, if there are several and every row so labelled has the sum of the rows since the last."""
    if all(map(is_value, filter(None, grid[label].head(SAMPLE_ROWS)))):
        return []
    places = [at for at in grid[label].str.contains(_SUBTOTAL).arg_true() if grid[label][at][:5].lower() != "grand"]
    for before, at in pairwise([-1, *places]):
        (row,) = _rows(grid[at])
        if row.words != [label] or not any(_sums(row, grid[before + 1 : at], least_parts=1)):
            return []
    return [grid[POSITION][at] for at in places if len(places) > 1]


def _check_one_table(grid: pl.DataFrame) -> None:
    for at in (grid[POSITION].diff() > 1).arg_true().head(SAMPLE_ROWS):
        for names, record in pairwise(_rows(grid[at : at + 3])):
            if len(names.cells) < 2 or not all(map(is_word, names.cells.values())):
                continue
            above = grid[:at].tail(FOOTER_ROWS)
            of_values = [field for field in grid.columns[1:] if only_values(above[field])]
            over = [field for field in names.cells if field in of_values]
            if len(over) >= min(2, len(of_values)) and any(is_value(record.cells.get(field, "")) for field in over):
                raise InputError(
                    f"it may hold two tables, since line {names.position} reads as column names after a gap. Give "
                    f"--last-data-line {above[POSITION][-1]} for the first, or --header-line {names.position}."
                )


def may_be_footer(grid: pl.DataFrame) -> bool:
    """Whether the last row could be among those that `below_records` finds."""
    return any(
        _label(row) or _is_sparse(row, grid.width - 1) or grid.columns[1] not in row.cells
        for row in _rows(grid.tail(1))
    )


def below_records(ending: pl.DataFrame, opening: pl.DataFrame, *, is_whole: bool) -> Reasons:
    """The last rows that are totals or footnotes. `opening` has the table's first rows, which may be all."""
    rows, sparse = _rows(ending), list[_Row]()
    opening = pl.concat([opening, ending.clear()], how="diagonal")  # in a sheet, a late row may open a column
    while len(rows) > 1 and _is_sparse(rows[-1], ending.width - 1):
        sparse.insert(0, rows.pop())
    # Totals may follow each other, and one may be a bare label, which is among the sparse rows.
    for first in (*rows[max(1, len(rows) - 3) :], *sparse[:1]):
        above = opening.head(opening[POSITION].search_sorted(first.position))
        totals = [row for row in rows if row.position > first.position]
        if _is_totals(first, above, is_whole) and all(
            _is_totals(row, above, is_whole) or _label(row) in _PLAIN_LABELS for row in totals
        ):
            notes = {row.position: "footnote" for row in sparse if row.position > first.position}
            return notes | {row.position: "totals_row" for row in (first, *totals)}
    return dict.fromkeys(_footnotes(sparse, opening, rows[-1].position), "footnote") if sparse else {}


def _is_sparse(row: _Row, width: int) -> bool:
    first = next(iter(row.cells.values()), "")
    is_labelled_value = first.endswith(":") and len(row.cells) <= 2 and not _TOTAL.fullmatch(first)
    return is_labelled_value or row.counts_rows or (0 < len(row.cells) * 2 <= width and not row.has_values)


def _footnotes(sparse: list[_Row], opening: pl.DataFrame, last_record: int) -> list[int]:
    """Those from the first that no record could be, such as a lone phrase in a column of numbers."""
    positions = [row.position for row in sparse]
    records = opening.filter(pl.col(POSITION) < positions[0]).head(SAMPLE_ROWS)
    are_apart = [position > last_record + number for number, position in enumerate(positions, start=1)]
    is_scattered = not records[:, 1].has_nulls() and any(records.columns[1] not in row.cells for row in sparse)

    def is_note(row: _Row, is_apart: bool) -> bool:
        first, is_lone = next(iter(row.cells.values())), len(row.cells) == 1
        # It takes two of these signs, or a lone sentence after a gap.
        signs = [bool(_NOTE_OPENING.match(first)), is_apart, first.endswith(":")]
        is_marked = sum(signs) > 1 or (is_lone and (signs[0] or (is_apart and first.count(" ") >= 2)))
        is_misplaced = any(_PHRASE.search(cell) and mostly_values(records[field]) for field, cell in row.cells.items())
        return row.counts_rows or is_marked or (is_misplaced and (is_lone or is_scattered))

    if (first := next((at for at, row in enumerate(sparse) if is_note(row, are_apart[at])), None)) is None:
        return []
    if any(_is_sparse(row, records.width - 1) for row in _rows(records)):
        return positions[first:] if are_apart[first] else []
    # Rows of a few words that touch it are part of it, where enough records show that none is like them.
    is_block = records.height >= 10 and (is_scattered or are_apart[0])
    while first and is_block and positions[first - 1] == positions[first] - 1:
        first -= 1
    return positions[first:]


def _label(row: _Row) -> re.Pattern[str] | None:
    """The pattern of its label, if its one word is such as Total, Mean or All regions."""
    labels = (_TOTAL, _AVERAGE, _LIKE_TOTAL) if len(row.words) == 1 else ()
    return next((each for each in labels if each.fullmatch(row.cells[row.words[0]])), None)


def _is_totals(row: _Row, above: pl.DataFrame, is_whole: bool) -> bool:
    """Whether a row has a label such as Total or none, otherwise only numbers, and more that no record would have."""
    kind, field = _label(row), [*row.words, *above.columns[1:]][0]
    label, column, has_enough = row.cells.get(field, ""), above[field].head(SAMPLE_ROWS), above.height >= 3
    if above.is_empty() or not (kind or (has_enough and not label and not column.has_nulls())):
        return False
    if kind in _PLAIN_LABELS and (mostly_values(column) or not (column.count() or label in above[field])):
        return True  # no record has words there
    if label in above[field]:  # a category like any other
        return False
    if kind is _AVERAGE:
        return is_whole and has_enough and any(_sums(row, above, divisor=above.height))
    if label.lower() == "all" and is_whole and all(_sums(row, above, divisor=above.height) or [False]):
        return True
    sums = _sums(row, above, at_least=bool(kind) and not is_whole) if has_enough or _TOTAL.search(label) else []
    if sum(sums) * 2 > len(sums) or (kind and has_enough and any(sums)):
        return True
    if kind is _TOTAL and has_enough and any(_sums(row, above, at_least=True)):
        raise InputError(
            f"line {row.position} is labelled {label!r}, and has more than the sum of the lines above. Give "
            f"--last-data-line {row.position - 1} if it is no record, or --last-data-line {row.position}."
        )
    return False


def _sums(
    row: _Row, above: pl.DataFrame, *, divisor: int = 1, least_parts: int = 2, at_least: bool = False
) -> list[bool]:
    """For each of the row's numbers, whether it is its column's sum, but for the rounding of the parts."""

    def adds_up(texts: pl.Series, mark: str) -> bool:
        plain = texts.str.replace_all(rf"[^0-9(){mark}−-]", "").str.replace_many([mark, "−"], [".", "-"])
        numbers = with_minus_in_front(plain).cast(pl.Float64, strict=False)
        stated, parts = numbers[0], numbers[1:].drop_nulls()
        if not stated or (parts != 0).sum() < least_parts:
            return False
        total, last_place = float(parts.sum()) / divisor, 10.0 ** -len(plain[0].partition(".")[2].rstrip(")-"))
        rounding = min(last_place * (len(parts) / divisor + 1) / 2, abs(stated) * 0.02)
        return bool(abs(total - stated) <= max(rounding, abs(stated) * 1e-9) or (at_least and stated > total > 0))

    columns = [
        pl.concat([pl.Series(field, [cell]), above[field]]) for field, cell in row.cells.items() if is_value(cell)
    ]
    return [any(adds_up(texts, mark) for mark in _marks(texts)) for texts in columns]


def _marks(texts: pl.Series) -> str:
    """The decimal marks that a column of numbers may have."""
    if texts.str.contains(r"\.(?:[0-9]{1,2}|[0-9]{4,})(?:$|[^0-9])").any():
        return "."
    return "," if texts.str.contains(r",(?:[0-9]{1,2}|[0-9]{4,})(?:$|[^0-9,])").any() else ".,"
