"""Rows that stand among a table's data without being records: units, more headers, totals and footnotes.

Each becomes a skip, and only on strong evidence: taking a record for one of these would be the worse mistake.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, starmap

import polars as pl

from intakt import limits
from intakt.formats.header import SAMPLE_ROWS, is_missing, is_value, mostly_values
from intakt.schema.batch import Batch, first_filled
from intakt.schema.names import is_unnamed
from intakt.schema.reading import Reading

SUMMED_BYTES = 4 * limits.MIB  # a larger table's totals row is known by its shape alone
FOOTER_ROWS = 10
_ONE_UNIT = (
    r"(?:[kmcdhµμunM]?(?:g|l|m|s|w|wh|v|a|pa|hz|j|mol|bar)[23²³]?|t|h|d|k|%|‰|°\s?[cf]?|deg(?:rees?)?\.?\s?[cf]?"
    r"|lbs?|oz|ft|in|mi|gal|ha|mph|kph|kn|rpm|pp[mb]|db|psi|pcs|cells|head|pct|percent|prozent|count|units?|n[or]\.?"
    r"|(?:sec|second|min|minute|hr|hour|day|week|month|yr|year|lit(?:re|er)|met(?:re|er)|ton|tonne|volt|knot)s?"
    r"|[$€£¥]|eur|usd|gbp|chf|aud|cad|nzd|utc|[ymd]{2,4}[-/.][ymd]{2}[-/.][ymd]{2,4}|hh:mm(?::ss)?)"
)
_UNIT = re.compile(rf"\[[^\[\]]{{1,20}}\]|\(?(?:x?10+ ?)?{_ONE_UNIT}?(?: ?/ ?{_ONE_UNIT}){{0,2}}\)?", re.IGNORECASE)
_TOTAL = re.compile(
    r"(?:grand |overall )?(?:totals?|totaal|total[et]|totaux|total général|sum|summ[ae]|som|suma|gesamt|gesamtsumme"
    r"|gesamtergebnis|insgesamt|eindtotaal|yhteensä|razem|итого|合計|合计|总计) ?:?",
    re.IGNORECASE,
)
_NOTE_OPENING = re.compile(r"[*†©]+ ?\w+ |(?:sources?|notes?|quellen?|bron|fonte|fuente) ?: ", re.IGNORECASE)
_PHRASE = re.compile(r"[^\W\d]{2}\W* \W*[^\W\d]{2}")

Cells = dict[str, str]
Original = Callable[[int], str | None]


def without_extra_rows(batches: Iterable[Batch], reading: Reading, original: Original | None = None) -> Iterator[Batch]:
    """The batches of a table's data, less those rows. `original` gives a skip its text, from its position."""
    remaining = (_without_repeated_header(batch, reading) for batch in batches)
    held, is_whole = _opening(remaining)

    def without(batches: list[Batch], reasons: dict[int, str], option: str) -> Iterator[Batch]:
        for batch in batches:
            is_extra = batch.positions.is_in(list(reasons))
            if is_extra.any():
                extra = batch.filter(is_extra)
                for position, cells in zip(extra.positions, extra.as_json(), strict=True):
                    reason = reasons[position]
                    reading.skip_row(position, reason, original(position) if original else cells)
                    taken_for = reason.replace("_", " ")
                    reading.notice(f"line {position} is taken for a {taken_for}; {option} {position} makes it data")
            yield batch.filter(~is_extra) if is_extra.any() else batch

    if reading.options.first_data_line is None and (reason := _extra_first_row(_texts(held, SAMPLE_ROWS))):
        first = next(batch.positions[0] for batch in held if len(batch))
        held = list(without(held, {first: reason}, "--first-data-line"))
    opening = _texts(held, None if is_whole else SAMPLE_ROWS)
    ending: list[Batch] = []
    for batch in chain(held, remaining):
        if not len(batch):
            yield batch
            continue
        ending.append(batch)
        while sum(map(len, ending[1:])) > FOOTER_ROWS:
            yield ending.pop(0)
    is_open_ended = reading.options.last_data_line is None
    yield from without(ending, _footer(ending, opening, is_whole) if is_open_ended else {}, "--last-data-line")


def may_end_in_footer(batch: Batch) -> bool:
    """If not, a table that ends in this batch has no totals or footnotes, whatever its other rows."""
    texts = batch.texts()
    cells = _cells(texts, -1)
    return _is_few_words(cells, texts.width) or any(map(_TOTAL.fullmatch, cells.values()))


def _opening(batches: Iterator[Batch]) -> tuple[list[Batch], bool]:
    """The first batches, and whether they are all."""
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        size += sum(int(values.texts.estimated_size()) + len(batch) for values in batch.columns)
        if size > SUMMED_BYTES:
            return held, False
    return held, True


def _texts(batches: list[Batch], rows: int | None) -> pl.DataFrame:
    frames = [batch.texts()[:rows] for batch in batches if len(batch)]
    return pl.concat(frames, how="diagonal")[:rows] if frames else pl.DataFrame()


def _cells(rows: pl.DataFrame, index: int) -> Cells:
    cells = rows.row(index, named=True) if rows.height else {}
    return {field: cell.strip() for field, cell in cells.items() if cell and not is_missing(cell)}


def _without_repeated_header(batch: Batch, reading: Reading) -> Batch:
    """Files that were joined end to end repeat it."""
    named = [(field, kinds) for field, kinds in batch.by_field().items() if not is_unnamed(field)]
    if len(named) < 2:
        return batch
    repeats = pl.repeat(True, len(batch), eager=True)
    for field, kinds in reversed(named):
        texts = first_filled([values.texts for values in kinds])
        repeats &= texts.eq_missing(field) | texts.eq_missing("\ufeff" + field)
        if not repeats.any():
            return batch
    headers = batch.filter(repeats)
    reading.skip_rows(headers.positions, "repeated_header", headers.as_json())
    return batch.filter(~repeats)


def _extra_first_row(rows: pl.DataFrame) -> str | None:
    if _starts_with_units(rows):
        return "units_row"
    return "second_header" if _starts_with_names(rows) else None


def _starts_with_names(rows: pl.DataFrame) -> bool:
    """Whether the first row has a different word in every column, though several have only values below it."""
    cells = _cells(rows, 0)
    if rows.height < 4 or len(set(cells.values())) < rows.width or any(map(is_value, cells.values())):
        return False
    below = {column.name: [cell for cell in column[1:] if cell and not is_missing(cell)] for column in rows}
    of_values = [field for field, column in below.items() if column and all(map(is_value, column))]
    # Two words may be a record's excuses for two numbers, but hardly in the first column, which tends to identify it.
    return len(of_values) >= (2 if rows.columns[0] in of_values else 3)


def _starts_with_units(rows: pl.DataFrame) -> bool:
    """Whether the first row has no number or date, is mostly units, and has one above a column of values."""
    cells = _cells(rows, 0)
    if not cells and rows.height > 1:  # a dash stands for "no unit", but for "no value" too if records have them
        dashed = [column[1:] for column in rows if column[0] == "-"]
        return any(map(mostly_values, dashed)) and not any((column == "-").any() for column in dashed)
    if any(map(is_value, cells.values())):
        return False
    units = [field for field, cell in cells.items() if len(cell) < 32 and not cell.isdigit() and _UNIT.fullmatch(cell)]
    return len(units) * 2 > len(cells) - (len(cells) > 2) and any(mostly_values(rows[field][1:]) for field in units)


def _footer(ending: list[Batch], opening: pl.DataFrame, is_whole: bool) -> dict[int, str]:
    """The positions of the last rows that are totals or footnotes, each with its reason."""
    rows = [
        (position, _cells(texts, index))
        for batch in ending
        for texts in [batch.texts().tail(FOOTER_ROWS + 1)]
        for index, position in enumerate(batch.positions.tail(FOOTER_ROWS + 1))
    ][-FOOTER_ROWS - 1 :]
    sparse: list[tuple[int, Cells]] = []
    while len(rows) > 1 and _is_few_words(rows[-1][1], opening.width):
        sparse.insert(0, rows.pop())
    for count in (len(sparse) - 1, len(sparse)):  # a totals row may be a bare label, and so among the sparse ones
        if 0 <= count < len(last := rows + sparse):
            position, cells = last[-count - 1]
            if _is_totals(cells, opening[: -count - 1], is_whole):
                return {position: "totals_row"} | {after: "footnote" for after, _ in sparse if after > position}
    return dict.fromkeys(_footnotes(sparse, opening[: -len(sparse)].head(SAMPLE_ROWS)), "footnote")


def _is_few_words(cells: Cells, width: int) -> bool:
    return 0 < len(cells) * 2 <= width and not any(map(is_value, cells.values()))


def _footnotes(sparse: list[tuple[int, Cells]], records: pl.DataFrame) -> list[int]:
    """Those from the first that no record could be, such as a phrase in a column of numbers."""

    def is_note(field: str, cell: str) -> bool:
        is_of_values = field in records.columns and mostly_values(records[field])
        return bool(_NOTE_OPENING.match(cell) or (is_of_values and _PHRASE.search(cell)))

    positions = [position for position, _ in sparse]
    notes = (index for index, (_, cells) in enumerate(sparse) if any(starmap(is_note, cells.items())))
    first = next(notes, None)
    if first is None or any(_is_few_words(_cells(records, row), records.width) for row in range(records.height)):
        return []
    # Rows of a few words that touch it are part of it, where enough records show that none is like them.
    while first and records.height >= 10 and positions[first - 1] == positions[first] - 1:
        first -= 1
    return positions[first:]


def _is_totals(cells: Cells, above: pl.DataFrame, is_whole: bool) -> bool:
    """Whether a row has a label such as Total, otherwise only numbers, and something more that no record would have."""
    words = [field for field, cell in cells.items() if not is_value(cell)]
    if len(words) != 1 or not _TOTAL.fullmatch(cells[words[0]]) or above.is_empty():
        return False
    label, sample = words[0], above.head(SAMPLE_ROWS)
    if label not in above.columns or mostly_values(sample[label]):
        return True
    if (above[label] == cells[label]).any():  # a category like any other
        return False
    lacks_usual_cell = any(sample[field].null_count() == 0 for field in sample.columns if field not in cells)
    if lacks_usual_cell and len(cells) > 1 and (sample.height >= 10 or sample[label].null_count() == sample.height):
        return True
    summed = [field for field in cells if field != label and field in above.columns]
    sums = sum(_adds_up(above[field], cells[field]) for field in summed) if is_whole else 0
    return sums > (len(summed) / 2 if above.height < 10 else 0)  # in a few rows, one sum may be chance: 1 + 2 = 3


def _adds_up(column: pl.Series, total: str) -> bool:
    for grouping, mark in ((",", "."), (".", ",")):
        plain = pl.concat([pl.Series([total]), column]).str.replace_many([grouping, mark], ["", "."])
        numbers = plain.cast(pl.Float64, strict=False)
        stated, parts = numbers[0], numbers[1:]
        if stated and (parts != 0).sum() > 1 and abs(parts.sum() - stated) <= abs(stated) * 1e-9:
            return True
    return False
