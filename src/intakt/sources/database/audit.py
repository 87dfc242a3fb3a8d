"""Compares a pull of all rows with the feed's dataset. The rows are cast exactly as a job would cast them."""

from collections.abc import Iterator
from typing import Any, cast

import polars as pl

from intakt.archive.archive import Archive
from intakt.errors import UsageError
from intakt.formats import sql_rows
from intakt.formats.base import Content
from intakt.formats.choose import choose_format
from intakt.intake.instructions import DEFAULT_ADAPTER
from intakt.ledger.catalog import Table
from intakt.parse import memory
from intakt.parse.extract import Extract, Stream
from intakt.privacy.source_rows import SourceRows
from intakt.queue.jobs import Delivery
from intakt.queue.outcome import several
from intakt.schema.batch import DELETED, POSITION, Batch
from intakt.schema.conform import Conformer
from intakt.schema.names import field_names
from intakt.schema.plan import Plan, Planner
from intakt.schema.reading import Reading
from intakt.schema.types import base_type
from intakt.sources.comparison.datasets import Datasets
from intakt.sources.comparison.differences import SKIPPED, Differences, compare
from intakt.sources.database.dialects.base import Kept
from intakt.sources.database.pull import Pull


def dataset_of(datasets: Datasets | None) -> Table | None:
    """None before the first write, and where an adapter stands between the rows and the records."""
    if datasets is None or datasets.instructions.adapter != DEFAULT_ADAPTER:
        return None
    return datasets.table(datasets.instructions.datasets[0])


def obstacle(datasets: Datasets | None) -> str | None:
    """Why the rows cannot be compared with the records."""
    if datasets is None:
        return "a pipeline's steps make other records of the rows"
    if datasets.instructions.adapter != DEFAULT_ADAPTER:
        return "its adapter makes other records of the rows"
    return (
        "its dataset has `children`, which hold a part of each row" if len(datasets.instructions.targets) > 1 else None
    )


def kept_types(datasets: Datasets | None) -> Kept:
    table = dataset_of(datasets)
    declared = next(iter(datasets.instructions.targets.values())).spec.columns if datasets else {}

    def kept(field: str) -> str | None:
        if table and table.dataset.has_column(field):
            column = table.dataset.column(table.dataset.column_named(field))
            return column.type if column.settled else None
        return next((each.type for name, each in declared.items() if field in (each.sources or [name])), None)

    return kept


class Audit:
    def __init__(self, datasets: Datasets, table: Table, pull: Pull) -> None:
        self._table, self._fields = table, field_names(pull.names)
        extract = _Unarchived(datasets, table, pull)
        extract.read(Delivery(0, pull.name, "", 0, 0), datasets.instructions.options)
        stream, reading = extract.stream_for(table.name), extract.parsed[0].reading
        assert stream.survey
        known = memory.recall(datasets.db, datasets.feed)
        planner = Planner(table.name, stream.target.spec, stream.survey, reading.options, known)
        self._plan = plan = planner.plan(table.dataset)
        stored = table.dataset.types
        self.new_columns = [name for name, type_ in plan.dataset.types.items() if stored.get(name) != type_]
        stated = plan.routes if plan.dataset.spec.partial else stored
        columns = [name for name in stored if name in (*stated, *table.dataset.key) and name not in self.new_columns]
        self.differences: Differences = compare(datasets, table, columns, _records(stream, plan), pull.tick)
        self.differences.faults += [f"{table.name} lacks the source's column {name}" for name in self.new_columns]
        self._note_skips(reading.take_skips())

    def deletions(self) -> Iterator[bytes]:
        """A line for each record that the source no longer has."""
        dataset, routes = self._table.dataset, self._plan.routes
        for name in dataset.key_columns:
            if dataset.declared(name).path:
                raise UsageError(
                    f"deleted rows cannot be removed, since the key column {name} comes from a `path`. "
                    "Select that value in a `query`, or set `deleted_rows: keep`."
                )
        columns = {route.field: name for name, route in routes.items()}
        for frame in self.differences.gone():
            for record in frame.to_dicts():
                yield sql_rows.deletion_line([self._value(record, columns.get(field)) for field in self._fields])

    def _value(self, record: dict[str, Any], column: str | None) -> tuple[str, str] | None:
        if column is None or record.get(column) is None:
            return None
        return base_type(self._table.dataset.types[column]), record[column]

    def _note_skips(self, skips: Iterator[pl.DataFrame]) -> None:
        count, first = 0, None
        for frame in skips:
            count, first = count + frame.height, first or frame.row(0, named=True)
        if first:
            self.differences.faults.append(
                f"{self._table.name} cannot hold {several(count, 'value')} of the source, such as "
                f"{(first['text'] or '')[:80]!r} in {first['field']} ({first['reason']}). "
                "Correct the source, or change the column with `intakt schema`"
            )


class _Unarchived(Extract):
    """Reads the rows from the source, as they would be read from the archive."""

    def __init__(self, datasets: Datasets, table: Table, pull: Pull) -> None:
        super().__init__(cast(Archive, None), datasets.instructions, lambda *_: pull.tick())
        self._pull, self._rows = pull, SourceRows(datasets.db, datasets.feed.tenant, table)

    def _formatted(self, delivery: Delivery, reading: Reading) -> Iterator[Batch]:
        content = Content(self._pull.open)
        return map(self._rows.masked_fields, choose_format(content, reading).read(content, reading))


def _records(stream: Stream, plan: Plan) -> Iterator[pl.DataFrame]:
    conformer = Conformer(plan)
    for origin, batch, deleted, proofs in stream.drain():
        conformed = conformer.conform(batch, deleted, origin.reading, proofs)
        kept = conformed.kept.with_columns(pl.lit(0, pl.Int64).alias(POSITION), pl.lit(True).alias(SKIPPED))
        frames = [conformed.records, kept] if conformed.kept.height else [conformed.records]
        yield pl.concat(frames, how="diagonal").with_columns(pl.col(DELETED).fill_null(False))
