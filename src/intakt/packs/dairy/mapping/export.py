"""Publishes all tables of one export, notes the milkings that it could not read, and removes what was deleted."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from intakt.packs.dairy import model
from intakt.packs.dairy.mapping.ending import Ending
from intakt.packs.dairy.mapping.gaps import FILLED, KNOWN, Gaps, unfinished
from intakt.packs.dairy.mapping.publication import STATED, Publication
from intakt.packs.dairy.mapping.restating import MISSING, OUTDATED, Restatement, is_declared, restates, with_companions
from intakt.packs.dairy.mapping.spec import Mapping
from intakt.packs.dairy.mapping.tables import Table, Tables
from intakt.packs.dairy.mapping.unread import UnreadRows, gaps_frame
from intakt.packs.dairy.publishing import first_edition
from intakt.packs.dairy.publishing.publisher import KEY, POSITION, Publisher
from intakt.plugin import Batch, Reading, Records


def published(mapping: Mapping, batches: Iterator[Batch], reading: Reading) -> Iterator[Records]:
    tables, verdict = Tables(mapping, reading), reading.options.verdict or {}
    outdated = with_companions(verdict.get(OUTDATED, ()), mapping)
    stated: dict[Table, list[pl.DataFrame]] = defaultdict(list)
    for table, rows in tables.read(batches):
        found = stated[table] if restates(table.layout) else []
        if table.layout.subject is None:
            reading.unused(rows[POSITION])
        elif rows.height:
            publication = Publication(mapping, table.layout, rows, reading, outdated)
            yield from publication.records()
            found += publication.stated
    if first_edition.applies(reading):
        return
    publisher = Publisher(reading, mapping.source, model.datasets(*mapping.datasets))
    read = {table: pl.concat([pl.DataFrame(schema=STATED), *each], how="diagonal") for table, each in stated.items()}
    if reading.lacks_line_end and not reading.is_page:
        reading.chose(lacks_line_end=True)
        if (last_column := tables.last_column()) is not None:
            reading.compare(Ending(last_column, publisher.source, _last_yield(read)))
    for table, rows in read.items():
        _compare(table, rows, tables, mapping, publisher, reading)
    if missing := verdict.get(MISSING):
        reading.notice(
            f"its source no longer has {len(missing):,} stored records, such as {missing[0]!r}; they are removed"
        )
    if older := verdict.get(OUTDATED):
        reading.notice(f"{len(older):,} of its rows lie in the span of a newer export, and are left out")
    if gone := with_companions([*(missing or ()), *verdict.get(FILLED, ())], mapping):
        position = min((table.first for table in stated), default=0)
        publisher.replace(pl.DataFrame({KEY: gone}).with_columns(pl.lit(position).alias(POSITION)))
    yield from publisher.records()


def _last_yield(read: dict[Table, pl.DataFrame]) -> tuple[str, str] | None:
    """The key and kg of the file's last row, if its yield is its last field."""
    for table, rows in read.items():
        is_last = rows.height and rows[POSITION][-1] == max(each.last for each in read)
        if is_last and any(
            each.value == table.fields[-1] and each.type == "milk_yield" for each in table.layout.observations
        ):
            return next(iter(rows.tail(1).select(KEY, "number").drop_nulls().rows()), None)
    return None


def _compare(
    table: Table, rows: pl.DataFrame, tables: Tables, mapping: Mapping, publisher: Publisher, reading: Reading
) -> None:
    layout, verdict = table.layout, reading.options.verdict or {}
    if not rows["instant"].count() and not (is_declared(reading) and rows.is_empty()):
        return
    restatement = Restatement(layout, publisher.source, rows, model.datasets(*mapping.datasets), reading)
    if not reading.is_page:
        reading.compare(restatement)
    if not layout.has_milkings:
        return
    may_be_cut = not (reading.is_page or restatement.is_declared)
    gaps = list(UnreadRows(table, rows, mapping, reading).gaps(tables.skipped(table), may_be_cut=may_be_cut))
    reading.compare(Gaps(restatement, rows, gaps_frame(gaps, layout.table), publisher.source))
    if gaps := [*gaps, *unfinished(verdict, table.first)]:
        standing = gaps_frame(gaps, layout.table).filter(~pl.col(KEY).is_in(list(verdict.get(KNOWN, ()))))
        if standing.height and not reading.options.older_export:
            publisher.add_gaps(standing)
            days = standing["day"].unique().sort()
            reading.notice(
                f"milkings may be missing on {len(days):,} of its days, from {days[0]}; "
                "the daily yields that may lack them are withheld until an export has those days whole"
            )
