"""Finds the cows and days for which an export may have had more milkings than could be read.

Each becomes a *gap*: a record of `dairy.skips` that withholds the sum of that cow's day, or with no cow of every cow's.
"""

import csv
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

import polars as pl

from intakt import InputError
from intakt.packs.dairy.mapping.heads import heads_of
from intakt.packs.dairy.mapping.spec import Mapping, columns_in
from intakt.packs.dairy.mapping.tables import Table
from intakt.packs.dairy.mapping.values import Values
from intakt.packs.dairy.publishing.publisher import KEY, POSITION
from intakt.packs.dairy.publishing.times import place_in_time, timed
from intakt.plugin import Reading

UNREAD = "unread/"
"""Starts a gap's key, after the name of its table."""
CUT_SHORT = "cut_short"
NO_RECORDS = ("units_row", "second_header", "totals_row", "footnote", "repeated_header")
NEXT_MILKING = timedelta(hours=4)
NEARLY_ALL = 0.9
MOST_PLACED = 200
"""With more unread rows than this, their days are withheld for all cows."""
col = pl.col


class Gap(NamedTuple):
    position: int
    reason: str
    subject: str | None
    day: str
    instant: str | None = None
    id: str | None = None
    """The key that its row would have had, where only that is known of it."""


def gaps_frame(gaps: list[Gap], table: str | None) -> pl.DataFrame:
    schema = {POSITION: pl.Int64, **dict.fromkeys(Gap._fields[1:], pl.String)}
    name = pl.concat_str(col("day"), "subject", "instant", "id", separator="/", ignore_nulls=True)
    frame = pl.DataFrame(gaps, schema=schema, orient="row")
    frame = frame.with_columns(pl.concat_str(pl.lit(f"{table}/" if table else ""), pl.lit(UNREAD), name).alias(KEY))
    return frame.unique(KEY, keep="first", maintain_order=True)


class UnreadRows:
    def __init__(self, table: Table, rows: pl.DataFrame, mapping: Mapping, reading: Reading) -> None:
        """`rows` are those of the table that were read, as `Publication.stated` has them."""
        self._table, self._all, self._mapping, self._reading = table, rows, mapping, reading
        self._rows = rows = timed(rows).drop_nulls(["day", "subject"])
        self._cows = set(rows["subject"])
        self._is_by_day = _is_sorted(rows["day"]) and rows["day"].n_unique() > 1
        self._is_by_cow = _is_by_cow(rows) and not self._is_by_day

    def gaps(self, skipped: pl.DataFrame, *, may_be_cut: bool) -> Iterator[Gap]:
        """`skipped` are the table's rows that were skipped whole."""
        layout = self._table.layout
        if self._rows.is_empty() or not (layout.id or layout.key or (self._rows["time_known"] == "true").any()):
            return  # with a row for each cow and day, a lost row leaves no sum behind
        for row in self._all.filter(col(KEY).is_null()).iter_rows(named=True):
            days = [row["day"]] if row["day"] else self._days_beside(row[POSITION])
            yield from (Gap(row[POSITION], "missing_key", row["subject"], day, row["instant"]) for day in days)
        skipped = skipped.filter(~col("reason").is_in([*NO_RECORDS, "missing_key"]))
        if skipped.height > MOST_PLACED:
            positions = skipped["position"] if self._is_by_day else skipped["position"].head(1)
            by_day = {day: position for position in positions for day in self._days_beside(position)}
            yield from (Gap(position, "unread_rows", None, day) for day, position in by_day.items())
            skipped = skipped.clear()
        for position, reason, text in skipped.iter_rows():
            cells = self._cells(text or "")
            if reason == "missing_companion":
                id_ = self._table.unjoined.get(position)
                yield from (Gap(position, reason, None, day, id=id_) for day in self._days_beside(position))
            elif not self._is_note(cells):
                is_cut = self._reading.lacks_line_end and reason != "too_many_fields" and position > self._table.last
                yield from self._of_lost_end(position) if is_cut else self._of_damaged(position, reason, cells)
        if may_be_cut:
            yield from self._of_last_cow()

    def _cells(self, text: str) -> list[str]:
        delimiter = self._reading.options.delimiter or ""
        delimiter = delimiter if len(delimiter) == 1 and delimiter in text else max(",;\t|", key=text.count)
        with suppress(csv.Error):
            return [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter), [])]
        return [text]

    def _is_note(self, cells: list[str]) -> bool:
        """Such as "Page 2", in a table whose rows start with a digit."""
        has_digit = any(character.isdigit() for cell in cells for character in cell)
        return not has_digit or (len(cells) < 3 and cells[0][:1].isalpha() and self._table.starts_with_digit)

    def _of_damaged(self, position: int, reason: str, cells: list[str]) -> Iterator[Gap]:
        subject, place = self._anchored(cells)
        if place:
            yield Gap(position, reason, subject, place["day"], place["instant"] if subject else None)
            return
        beside = self._beside(position)
        if self._is_by_cow:  # a cow with only this row has no sum that could be low
            for cow in dict.fromkeys(beside["subject"]):
                yield from (Gap(position, reason, cow, day) for day in self._her_days_beside(cow, position))
        else:
            yield from (Gap(position, reason, None, day) for day in self._days_beside(position))

    def _anchored(self, cells: list[str]) -> tuple[str | None, dict[str, Any] | None]:
        """The cow and time of a row with too many or too few fields.

        If its time stands in its own column, no field before that is out of place. Its last field may be cut.
        """
        layout, fields = self._table.layout, self._table.fields
        times, names = columns_in(layout.time), columns_in(layout.subject)
        if not set(times) <= set(fields[: len(cells) - 1]) or len(cells) >= 2 * len(fields) - 1:
            return None, None
        sound = zip(fields[: max(map(fields.index, times)) + 1], cells, strict=False)
        row = pl.DataFrame({name: [cell] for name, cell in sound if name in (*times, *names)})
        with suppress(InputError):
            values = Values(row.with_columns(pl.lit(0).alias(POSITION)), self._mapping, self._reading)
            head = heads_of(layout, values, self._reading.options.extra.get("source", self._mapping.source))
            place = place_in_time(head["time"], head[POSITION], self._reading).row(0, named=True)
            if place["time_known"] == "true" and place["day"] in _days(self._rows):
                return head["subject"][0] if head["subject"][0] in self._cows else None, place
        return None, None

    def _of_lost_end(self, position: int) -> Iterator[Gap]:
        """Any rows may have followed the one that is cut."""
        if self._is_by_cow:
            cow = self._rows["subject"][-1]
            yield from (Gap(position, CUT_SHORT, cow, day) for day in self._her_days_beside(cow, position))
        else:
            yield from (Gap(position, CUT_SHORT, None, day) for day in self._days_beside(position))

    def _of_last_cow(self) -> Iterator[Gap]:
        """A file in the order of the cows that is cut between two lines lacks the rest of its last cow's day."""
        last = self._rows.row(-1, named=True)
        rows = self._rows.filter(day=last["day"]) if self._is_by_day else self._rows
        if not _is_by_cow(rows):
            return
        steps = rows.select(col("at").diff().over("subject")).to_series().drop_nulls().dt.total_seconds()
        if not last["at"] or not ((is_rising := (steps >= 0).all()) or (steps <= 0).all()):
            return
        beyond = col("at") - last["at"] if is_rising else last["at"] - col("at")
        others = rows.filter(col("subject") != last["subject"], day=last["day"])
        go_on = others.group_by("subject").agg(goes_on=(beyond >= NEXT_MILKING).any())["goes_on"]
        if len(go_on) > 1 and go_on.sum() >= NEARLY_ALL * len(go_on):
            yield Gap(last[POSITION], CUT_SHORT, last["subject"], last["day"])

    def _beside(self, position: int, rows: pl.DataFrame | None = None) -> pl.DataFrame:
        rows = self._rows if rows is None else rows
        after = rows[POSITION].search_sorted(position)
        return rows[max(after - 1, 0) : after + 1]

    def _days_beside(self, position: int) -> list[str]:
        return _days(self._beside(position) if self._is_by_day else self._rows)

    def _her_days_beside(self, cow: str, position: int) -> list[str]:
        hers = self._rows.filter(subject=cow)
        return _days(self._beside(position, hers) if _is_sorted(hers["day"]) else hers)


def _is_by_cow(rows: pl.DataFrame) -> bool:
    return 1 < rows["subject"].n_unique() == rows["subject"].rle().len() < rows.height


def _is_sorted(values: pl.Series) -> bool:
    return values.is_sorted() or values.is_sorted(descending=True)


def _days(rows: pl.DataFrame) -> list[str]:
    return rows["day"].unique().sort().to_list()
