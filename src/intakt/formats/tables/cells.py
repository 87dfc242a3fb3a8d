"""What a cell's text looks like, as far as finding a table's layout needs to know."""

import re
from collections.abc import Iterable, Sequence

from intakt.schema.missing import MARKERS

_NUMBER = r"[-+−(]?[$€£¥]? ?[0-9.,]*[0-9](?:['’ \u00a0\u202f][0-9]{3})*(?:[.,][0-9]+)?(?:[eE][-+][0-9]+)? ?[%€]?[-)]?"
_MOMENT = re.compile(
    r"[0-9]{1,4}[-/.:][0-9]{1,2}[-/.:][0-9](?:[-+0-9t:.,/ \u202f]|[A-Z]|[ap]\.? ?m|Uhr|\[?[A-Z][a-z]+/\S+)*"
    r"|[0-9]{1,2}:[0-9]{2}|(?:19|20)[0-9]{2}-(?:0[1-9]|1[0-2])"
    r"|[0-9]{1,2}[- ](?i:(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*)[- ][0-9]{2,4}"
)
_VALUE = re.compile(f"{_NUMBER}|{_MOMENT.pattern}")
_ONE_UNIT = (
    r"(?:[kmcdhµμunM]?(?:g|l|m|s|w|wh|v|a|pa|hz|j|mol|bar)[23²³]?|t|h|d|k|%|‰|°\s?[cf]?|deg(?:rees?)?\.?\s?[cf]?"
    r"|lbs?|oz|ft|in|mi|gal|ha|mph|kph|kn|rpm|pp[mb]|db|psi|pcs|cells|head|pct|percent|prozent|count|units?|n[or]\.?"
    r"|(?:sec|second|min|minute|hr|hour|day|week|month|yr|year|lit(?:re|er)|met(?:re|er)|ton|tonne|volt|knot)s?"
    r"|[$€£¥]|eur|usd|gbp|chf|aud|cad|nzd|utc|[ymd]{2,4}[-/.][ymd]{2}[-/.][ymd]{2,4}|hh:mm(?::ss)?)"
)
_UNIT = rf"\[[^\[\]]{{1,20}}\]|\(?(?:x?10+ ?)?{_ONE_UNIT}?(?: ?/ ?{_ONE_UNIT}){{0,2}}\)?"  # compiled on first use
# What a record says in place of a number. No column is called so.
_EXCUSE = re.compile(r"pending|unknown|missing|absent|tb[acd]|dn[fs]|error|not? \w+|[<>] ?[0-9.,]+", re.IGNORECASE)


class Row:
    """A row that is not blank. Its `extent` is the number of its last filled cell."""

    def __init__(self, line: int, cells: Sequence[str | None], after_blank: bool) -> None:
        self.line, self.cells, self.after_blank = line, cells, after_blank
        self.texts = [cell for cell in cells if cell]
        self.filled = len(self.texts)
        self.extent = next((number for number in range(len(cells), 0, -1) if cells[number - 1]), 0)

    def fits(self, header: "Row") -> bool:
        return header.extent <= len(self.cells) and self.extent <= len(header.cells)


def column_of(rows: Sequence[Row], index: int) -> list[str]:
    return [cell for row in rows if index < len(row.cells) and (cell := row.cells[index])]


def is_value(cell: str) -> bool:
    """A number, a date or a time."""
    return len(cell) < 64 and _VALUE.fullmatch(cell.strip()) is not None


def is_number(cell: str) -> bool:
    return is_value(cell) and not _MOMENT.fullmatch(cell.strip())


def is_missing(cell: str) -> bool:
    return len(cell) < 64 and cell.strip().lower() in MARKERS


def is_word(cell: str) -> bool:
    """Whether it could name a column of values."""
    return not (is_value(cell) or is_missing(cell) or _EXCUSE.fullmatch(cell))


def is_unit(cell: str) -> bool:
    return len(cell) < 32 and not cell.isdigit() and re.fullmatch(_UNIT, cell, re.IGNORECASE) is not None


def mostly_values(column: Iterable[str | None], share: float = 0.6) -> bool:
    cells = [cell for cell in column if cell and not is_missing(cell)]
    return bool(cells) and sum(map(is_value, cells)) >= len(cells) * share


def only_values(column: Iterable[str | None]) -> bool:
    return mostly_values(column, 1)
