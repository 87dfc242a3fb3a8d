"""Shows and mends a dataset's schema."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

from intakt.api.dry_run import rehearsing
from intakt.api.site import AtSite
from intakt.db.statements import Statements
from intakt.ledger import catalog, journal
from intakt.ledger.catalog import Table
from intakt.queue.outcome import SkipCount
from intakt.schema.dataset import Dataset
from intakt.schema.spec import Mode

SQL = Statements(__file__)


@dataclass(frozen=True, kw_only=True)
class ColumnSchema:
    name: str
    type: str
    field: str | None
    """The source's name for it."""
    declared: bool


@dataclass(frozen=True, kw_only=True)
class Schema:
    dataset: str
    mode: Mode | None
    key: list[str]
    version: str | None
    shared: bool
    records: int
    columns: list[ColumnSchema]


@dataclass(kw_only=True)
class TeardownReport:
    """What a change of schema gives up, and what stands afterwards."""

    records_before: int
    revisions_lost: int
    records_after: int = 0
    writes: list[int] = field(default_factory=list)
    skips: list[SkipCount] = field(default_factory=list)


class SchemasApi(AtSite):
    def schemas(self) -> list[Schema]:
        with self._site.session() as db:
            names = catalog.dataset_names(db)
        return [self.schema(name) for name in names]

    def schema(self, dataset: str) -> Schema:
        with self._site.session() as db:
            table = catalog.existing_table(db, dataset)
            return schema_of(table, SQL.value(db, "records", id=table.id))

    def schema_yaml(self, dataset: str) -> str:
        """The dataset as `intakt.yaml` would declare it."""
        from intakt.config.declaration import declaration_yaml

        with self._site.session() as db:
            return declaration_yaml(catalog.existing_table(db, dataset).dataset)

    def rename_column(self, dataset: str, column: str, new_name: str) -> None:
        """The history stays, and the column goes on taking the same field."""
        from intakt.replay import schema_changes

        with self._site.session() as db:
            with db.transaction():
                schema_changes.rename(db, schema_changes.claim(db, dataset), column, new_name)
            journal.copy_after_commit(db)

    def retype_column(self, dataset: str, column: str, type: str, *, dry_run: bool = False) -> TeardownReport:
        """Read the dataset anew from the archive with this type. Its earlier revisions are given up."""
        from intakt.replay.schema_changes import with_type

        return self._refill(dataset, lambda stored: with_type(stored, column, type), dry_run)

    def change_key(
        self, dataset: str, key: str | Sequence[str], *, mode: Mode | None = None, dry_run: bool = False
    ) -> TeardownReport:
        """Read the dataset anew from the archive with this key, or none. Its earlier revisions are given up."""
        from intakt.replay.schema_changes import with_key

        names = tuple(filter(None, map(str.strip, key.split(","))) if isinstance(key, str) else key)
        return self._refill(dataset, lambda stored: with_key(stored, names, mode), dry_run)

    def drop_dataset(self, dataset: str, *, dry_run: bool = False) -> TeardownReport:
        """Drop its table and history. Its raw files stay in the archive, and count as duplicates no longer."""
        return self._refill(dataset, None, dry_run)

    def _refill(self, dataset: str, redefine: Callable[[Dataset], Dataset] | None, dry_run: bool) -> TeardownReport:
        from intakt.replay import schema_changes

        with self._site.session() as db:
            store = self._site.store
            with rehearsing(db, store) if dry_run else nullcontext(store) as store, db.transaction():
                table = schema_changes.claim(db, dataset, must_stand=redefine is not None)
                report = TeardownReport(
                    records_before=SQL.value(db, "records", id=table.id),
                    revisions_lost=SQL.value(db, "revisions", history=table.history),
                )
                if redefine is None:
                    schema_changes.drop(db, table)
                else:
                    outcomes = schema_changes.refill(db, store, table, redefine(table.dataset), numbered=not dry_run)
                    report.records_after = sum(outcome.datasets[table.name].read for outcome in outcomes)
                    report.writes = [outcome.write for outcome in outcomes if outcome.write]
                    report.skips = [skip for outcome in outcomes for skip in outcome.skips]
            if not dry_run:
                journal.copy_after_commit(db)
        return report


def schema_of(table: Table, records: int) -> Schema:
    dataset = table.dataset
    columns = [
        ColumnSchema(
            name=column.name,
            type=column.type,
            field=next(iter(dataset.declared(column.name).sources), column.source),
            declared=column.name in dataset.spec.columns,
        )
        for column in dataset.columns
    ]
    spec = dataset.spec
    return Schema(
        dataset=table.name,
        mode=spec.mode,
        key=list(dataset.key),
        version=spec.version,
        shared=table.shared,
        records=records,
        columns=columns,
    )
