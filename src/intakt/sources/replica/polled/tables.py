"""Captures a source of any kind, and compares its tables with their datasets."""

from collections.abc import Iterator
from importlib import import_module

import polars as pl

from intakt.errors import UsageError, missing_extra
from intakt.formats.replica import copy_text
from intakt.ledger.catalog import Table
from intakt.schema.batch import POSITION
from intakt.sources.comparison.datasets import Datasets
from intakt.sources.comparison.differences import Differences, compare
from intakt.sources.replica.polled import postgres
from intakt.sources.replica.polled.capture import Capture
from intakt.sources.replica.postgres.session import is_postgres


def capture(into: str, result: Capture, slot: str | None = None) -> None:
    if is_postgres(source := result.source):
        postgres.capture(source, into, result, slot)
    else:
        try:
            from intakt.sources.database.connection import Link
        except ModuleNotFoundError:
            raise missing_extra("a replica of MySQL, MariaDB or SQLite", "databases") from None
        link = Link(source, snapshot=True)
        if link.kind not in ("mysql", "sqlite"):
            raise UsageError(
                f"a replica reads PostgreSQL, MySQL, MariaDB and SQLite, and no {link.kind}. "
                "Give each table a feed with a source of the type `database`."
            )
        import_module(f"{__package__}.{link.kind}").capture(source, link, result)
    if not result.present:  # that is more likely a wrong address than a database whose tables were all dropped
        raise UsageError("its source has no table that the feed chooses. Check its address, and `tables`.")


def columns_of(captured: Capture, name: str, table: Table) -> list[str]:
    """The dataset's name for each of the source's columns."""
    names = {column.source: column.name for column in table.dataset.columns}
    return [names[column.name] for column in captured.tables[name].known.table.columns]


def differences(captured: Capture, name: str, datasets: Datasets, table: Table) -> Differences:
    """A row's position is its number, counted from 0."""
    columns = columns_of(captured, name, table)

    def rows() -> Iterator[pl.DataFrame]:
        start = 0
        for frame in copy_text.frames(captured.chunks(name), columns):
            yield frame.with_columns(pl.int_range(start, start + frame.height).alias(POSITION))
            start += frame.height

    return compare(datasets, table, columns, rows(), captured.tick)
