"""Turns a delivery's batches into tables of a known layout, with the tables that they join."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import polars as pl

from intakt import InputError
from intakt.packs.dairy.mapping.heads import key_in
from intakt.packs.dairy.mapping.layouts import POSITION, Fit, fitting, under_split_header
from intakt.packs.dairy.mapping.spec import Layout, Mapping, columns_in
from intakt.plugin import Batch, Reading

ROWS_AT_ONCE = 20_000
_TYPED_NUMBERS = ("numeric", "real", "double precision")
_WITH_POINT = r"^([0-9]+)[.,]0$"
_IN_THOUSANDS = r"^[1-9][0-9]{0,2}(?:[,.\s][0-9]{3})+$"


@dataclass(eq=False)
class Table:
    """What a delivery has of one layout."""

    layout: Layout
    fields: list[str | None] = field(default_factory=list)
    """In the file's order, the layout's name for each field that it reads."""
    starts_with_digit: bool = False
    spans: list[tuple[int, int]] = field(default_factory=list)
    """The first and last position of each of its pieces."""
    unjoined: dict[int, str | None] = field(default_factory=dict)
    """By position, the key of each row that has no partner in a joined table."""

    @property
    def first(self) -> int:
        return self.spans[0][0] if self.spans else 0

    @property
    def last(self) -> int:
        return self.spans[-1][1] if self.spans else 0


class Tables:
    def __init__(self, mapping: Mapping, reading: Reading) -> None:
        self._mapping, self._reading = mapping, reading
        self._tables: list[Table] = []
        self._last_piece = pl.DataFrame()

    def read(self, batches: Iterator[Batch]) -> Iterator[tuple[Table, pl.DataFrame]]:
        """Rows under the layout's names for their columns, trimmed, and null where a value is missing."""
        frames: Iterable[pl.DataFrame] = map(self._texts, batches)
        if self._mapping.header_rows == 2:
            self._reading.chose(header_line=0)
            frames = self._below_split_header(frames)
        for piece in self._gathered(frames):
            fit = self._one_of(fitting(piece, self._mapping, self._reading.options))
            table = self._noted(fit, piece)
            yield table, self._joined(table, _codes_respelled(fit.layout, self._tidy(fit.rows(piece))))

    def skipped(self, table: Table) -> pl.DataFrame:
        """Once all is read: the rows that were skipped whole and lie nearer to this table's than to another's."""
        skipped, position = self._reading.rows_skipped(), pl.col("position")
        if skipped.is_empty() or not table.spans:
            return skipped.clear()

        def distance(tables: list[Table]) -> pl.Expr:
            spans = (span for each in tables for span in each.spans)
            return pl.min_horizontal(pl.max_horizontal(first - position, position - last, 0) for first, last in spans)

        return skipped.filter(distance([table]) == distance(self._tables)).sort("position")

    def last_column(self) -> pl.Series | None:
        """Once all is read: the last field of the last rows, unless a row that was skipped follows them."""
        piece = self._last_piece
        if piece.is_empty() or (self._reading.rows_skipped()["position"] > piece[POSITION][-1]).any():
            return None
        return piece[:, -1]

    def _noted(self, fit: Fit, piece: pl.DataFrame) -> Table:
        if not (table := next((each for each in self._tables if each.layout is fit.layout), None)):
            self._tables.append(table := Table(fit.layout))
        if piece.height:
            self._last_piece = piece
            table.fields = [fit.columns.get(name) for name in piece.columns[1:]]
            table.starts_with_digit = piece[:, 1].str.contains(r"^\s*[0-9]").all()
            table.spans.append((piece[POSITION][0], piece[POSITION][-1]))
        return table

    def _texts(self, batch: Batch) -> pl.DataFrame:
        if self._reading.options.decimal == ",":  # a typed number has a point whatever the option says
            columns = [
                v._replace(texts=v.texts.str.replace(".", ",", literal=True))
                if v.kind.startswith(_TYPED_NUMBERS)
                else v
                for v in batch.columns
            ]
            batch = Batch(batch.positions, columns)
        return batch.to_frame()

    def _gathered(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Larger pieces cost less, and show more of how numbers and dates are written."""
        for _, alike in groupby(frames, lambda frame: [name for name in frame.columns if name[:8] != "(column "]):
            held: list[pl.DataFrame] = []
            for frame in alike:
                if sum(map(len, held)) >= ROWS_AT_ONCE and not self._is_read_whole(held[0]):
                    yield pl.concat(held, how="diagonal", rechunk=True)
                    held = []
                held.append(frame)
            if (rest := pl.concat(held, how="diagonal", rechunk=True)).width > 1:
                yield rest

    def _is_read_whole(self, table: pl.DataFrame) -> bool:
        whole = [bool(layout.told_apart_by) for layout in self._mapping.layouts]
        if all(whole) or not any(whole) or self._mapping.header_rows == 2:
            return any(whole)
        return any(fit.layout.told_apart_by for fit in fitting(table, self._mapping, self._reading.options))

    def _below_split_header(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        header = None
        for grid in self._gathered(frames):
            names, last = header = header or under_split_header(grid, self._mapping, self._reading.options)
            self._reading.unused(grid[POSITION].filter(grid[POSITION] <= last))
            yield grid.filter(pl.col(POSITION) > last).rename(names, strict=False)

    def _tidy(self, rows: pl.DataFrame) -> pl.DataFrame:
        # As one long series, since a call for each column of a small file costs more than the work.
        names, height = rows.columns[1:], rows.height
        texts = pl.concat(rows.get_columns()[1:], rechunk=True).str.strip_chars()
        texts = texts.set(texts.is_in(["", *self._mapping.missing]).fill_null(False), None)
        return pl.DataFrame(
            [rows[POSITION], *(texts.slice(n * height, height).alias(name) for n, name in enumerate(names))]
        )

    def _one_of(self, fits: list[Fit]) -> Fit:
        possible = [fit for fit in fits if not self._absent_tables(fit.layout)]
        if not possible:
            needs = " or ".join(dict.fromkeys(" and ".join(self._absent_tables(fit.layout)) for fit in fits))
            raise InputError(
                f"the table {fits[0].layout.table} does not say whose its rows are without the table {needs}. "
                "Load them in one command."
            )
        if len(possible) > 1:
            versions = " or ".join(fit.layout.versions[0] for fit in possible)
            raise InputError(
                "its columns fit several versions of the export, in which they may differ in meaning. "
                f"Give the option export_version: {versions}."
            )
        return possible[0]

    def _absent_tables(self, layout: Layout) -> list[str]:
        return [table for table in (layout.join.tables if layout.join else ()) if not self._companions(layout, table)]

    def _companions(self, layout: Layout, table: str) -> list[pl.DataFrame]:
        return [
            rows
            for other, rows in self._joinable
            if other.table == table and not set(other.versions).isdisjoint(layout.versions)
        ]

    @cached_property
    def _joinable(self) -> list[tuple[Layout, pl.DataFrame]]:
        wanted = {table for layout in self._mapping.layouts if layout.join for table in layout.join.tables}
        return [
            (fit.layout, _codes_respelled(fit.layout, self._tidy(fit.rows(table))))
            for table in self._gathered(map(self._texts, self._reading.companions()))
            for fit in fitting(table, self._mapping, self._reading.options)
            if fit.layout.table in wanted
        ]

    def _joined(self, own: Table, rows: pl.DataFrame) -> pl.DataFrame:
        """A row with no partner is skipped whole, so that it does not replace what a fuller export gave."""
        layout = own.layout
        if not layout.join:
            return rows
        by, used = layout.join.by, columns_in(layout)
        for table in layout.join.tables:
            other = pl.concat(self._companions(layout, table), how="diagonal").unique(by, keep="last")
            alone = rows.join(other, on=by, how="anti", maintain_order="left")
            self._reading.skip_rows(alone[POSITION], "missing_companion", alone[by], field=by)
            if isinstance(layout.id, str) and layout.id in alone:
                own.unjoined.update(alone.select(POSITION, key_in(layout.table, alone[layout.id])).iter_rows())
            taken = {f"{table}.{name}": other[name] for name in other.columns if f"{table}.{name}" in used}
            rows = rows.join(other.select(by, **taken), on=by, maintain_order="left")
        return rows


def _codes_respelled(layout: Layout, rows: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet saves cow 8112 as `8112.0` or `8,112`, which must not become another cow or another record."""
    measured = {each.value for each in layout.observations if isinstance(each.value, str)}
    codes = [rows[name] for name in rows.columns[1:] if name not in measured]
    if not codes or not pl.concat(codes).str.contains(f"{_WITH_POINT}|{_IN_THOUSANDS}").any():
        return rows
    ids = columns_in((layout.id, layout.join, layout.subject and (layout.subject.number, layout.subject.id)))
    plain = (texts.str.replace(_WITH_POINT, "$1") for texts in codes)
    return rows.with_columns(_ungrouped(texts) if texts.name in ids else texts for texts in plain)


def _ungrouped(ids: pl.Series) -> pl.Series:
    return ids.str.replace_all(r"\D", "").zip_with(ids.str.contains(_IN_THOUSANDS).fill_null(False), ids)
