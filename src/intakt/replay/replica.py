"""Writes a replica's delivery, once its datasets have taken the names, types and keys that the source now has.

A new name or a wider type leaves every record as it is, and commits ahead of the write. Any other type, or another key,
commits with the copy that comes with it. That copy restates every record, so that a replay can start there.
"""

import re
from typing import NamedTuple

import psycopg
from msgspec.structs import replace
from psycopg import sql

from intakt.archive.archive import Archive
from intakt.db.statements import Connection, Statements
from intakt.errors import FORCE, HeldError, InputError
from intakt.formats.replica.file import Section
from intakt.formats.replica.file import Table as SourceTable
from intakt.ledger import catalog, journal, publications, tables, tenant_lock
from intakt.ledger.catalog import Table
from intakt.ledger.conversion import stage_unchanged
from intakt.ledger.entries import SchemaEntry
from intakt.ledger.exchange import Exchange
from intakt.ledger.producer import commit, filled
from intakt.ledger.write import columns_added, lock_dataset
from intakt.parse.replica.producer import ReplicaParse, sections_of
from intakt.parse.replica.shape import Shaper, column_names
from intakt.queue import jobs
from intakt.queue.jobs import Job
from intakt.queue.outcome import Outcome
from intakt.queue.progress import Progress
from intakt.replay import schema_changes
from intakt.schema.dataset import Dataset, StoredColumn, renamed_dataset
from intakt.schema.names import NAME_BYTES, shortened

SQL = Statements(__file__)
_WIDER = (("smallint", "integer", "bigint", "numeric"), ("character varying", "text"))


class _Difference(NamedTuple):
    renames: dict[str, str]
    stored: Dataset
    """With the renames made."""
    wanted: Dataset

    @property
    def retyped(self) -> list[tuple[StoredColumn, StoredColumn]]:
        pairs = zip(self.stored.columns, self.wanted.columns, strict=False)
        return [(old, new) for old, new in pairs if old.sql_type != new.sql_type]

    @property
    def restates(self) -> bool:
        is_wider = all(_is_wider(old.sql_type, new.sql_type) for old, new in self.retyped)
        return self.stored.key != self.wanted.key or not is_wider


def write_delivery(db: Connection, archive: Archive, job: Job, progress: Progress, *, numbered: bool) -> Outcome:
    sections, tenant, restated = sections_of(archive, job), job.feed.tenant, []
    reshaper = _Reshaper(db, job, numbered)
    for name, section in sections.items():
        if found := reshaper.difference(name, section.table):
            reshaper.check_subscribers(name, found)
            restated += [name] * found.restates
            # A renaming locks readers out until it commits, so it does not wait for a conversion.
            for step in [reshaper.rename] * bool(found.renames) + [reshaper.convert] * (not found.restates):
                with db.transaction():
                    step(name, section)
                    jobs.hold(db, job)
    producer = ReplicaParse(db, archive, job, sections, progress, restated=restated)
    if not restated:
        return commit(db, tenant, producer, numbered=numbered)
    others = {name: shape for name, shape in producer.shapes().items() if numbered and name not in restated}
    with columns_added(db, others), db.transaction():
        exchange = Exchange(db)
        for name in restated:
            reshaper.convert(name, sections[name], exchange)
        with filled(db, tenant, producer, numbered=numbered) as seal:
            exchange.complete()
            return seal()


class _Reshaper:
    def __init__(self, db: Connection, job: Job, numbered: bool) -> None:
        self._db, self._job, self._numbered, self._shaper = db, job, numbered, Shaper(db, job.feed.first_name)

    def difference(self, name: str, source: SourceTable) -> _Difference | None:
        """None if a write can make it by itself, as it does with a new column."""
        table = catalog.find_table(self._db, name)
        if not table or table.tenant_id != self._job.feed.tenant.id:  # the write refuses another tenant's
            return None
        stored, renames = table.dataset, dict[str, str]()
        stated = {column.name for column in source.columns}
        left = {each.source_id: each.name for each in stored.columns if each.source and each.source not in stated}
        known = {column.source for column in stored.columns}
        for column in source.columns:
            if column.name not in known and (old := left.get(column.id)):
                new = column_names([column.name], stored.types.keys() - {old})[column.name]
                stored = renamed_dataset(stored, old, new)
                stored = stored.with_column(replace(stored.column(new), source=column.name))
                renames |= {old: new} if new != old else {}
        found = _Difference(renames, stored, self._shaper.dataset(name, source, stored))
        return found if stored != table.dataset or found.retyped or found.restates else None

    def check_subscribers(self, name: str, found: _Difference) -> None:
        """A value that is too wide for a subscriber stops it. One of another type could change there unnoticed."""
        changed = [(old, new) for old, new in found.retyped if not _is_wider(old.sql_type, new.sql_type)]
        if not changed or self._job.instructions.force:
            return
        if publication := publications.with_subscribers(self._db, catalog.existing_table(self._db, name)):
            old, new = changed[0]
            cause = (
                f"the source changed {name}.{old.name} from {old.sql_type} to {new.sql_type}, and subscribers of the "
                f"publication {publication} would cast the new values to the old type."
            )
            raise HeldError(cause, {FORCE: "Once their column is changed"})

    def rename(self, name: str, section: Section) -> None:
        found = self._claim(name, section)
        for old, new in found.renames.items() if found else ():
            self._make(SchemaEntry(dataset=name, action="rename", column=old, to=new))

    def convert(self, name: str, section: Section, exchange: Exchange | None = None) -> None:
        """After `rename`. A change that restates the records needs the `exchange` of their write."""
        if not (found := self._claim(name, section)):
            return
        table, stored = catalog.existing_table(self._db, name), found.stored
        unfit = [old.name for old, new in found.retyped if not self._keeps_values(table, old, new)]
        if unfit and exchange:
            stage_unchanged(self._db, table, exchange)
        for column in unfit:
            stored = self._set_aside(stored, column)
        wanted = self._shaper.dataset(name, section.table, stored)
        self._make(SchemaEntry(dataset=name, action="convert", definition=wanted), exchange)

    def _claim(self, name: str, section: Section) -> _Difference | None:
        db = self._db
        tenant_lock.enter_write(db, self._job.feed.tenant)
        lock_dataset(db, name)
        found = self.difference(name, section.table)
        if found and found.restates and not section.is_whole:
            raise InputError(f"it gives {name} another key or type, but no copy of the table. Report this bug.")
        if found and not self._numbered:
            tables.copy_for_preview(db, catalog.existing_table(db, name))
        return found

    def _keeps_values(self, table: Table, old: StoredColumn, new: StoredColumn) -> bool:
        """Whether every value that the column has ever held can be shown in the new type, and turned back."""
        if _is_wider(old.sql_type, new.sql_type):
            return True
        pieces = {"column": sql.Identifier(old.name), "old": sql.SQL(old.sql_type), "new": sql.SQL(new.sql_type)}
        try:
            with self._db.transaction():
                return not SQL.value(self._db, "any_altered", current=table.current, history=table.history, **pieces)
        except (psycopg.DataError, psycopg.ProgrammingError):
            return False

    def _set_aside(self, stored: Dataset, name: str) -> Dataset:
        """The column keeps its type and its history under another name, and a new one takes its place."""
        suffix = f"_until_{SQL.value(self._db, 'latest_write')}"
        aside = shortened(name, NAME_BYTES - len(suffix)) + suffix
        aside = column_names([aside], stored.types)[aside]
        self._make(SchemaEntry(dataset=stored.name, action="rename", column=name, to=aside))
        stored = renamed_dataset(stored, name, aside)
        return stored.with_column(replace(stored.column(aside), source=None, source_id=None))

    def _make(self, change: SchemaEntry, exchange: Exchange | None = None) -> None:
        journal.record(self._db, self._job.feed.tenant, change, [change.dataset])
        schema_changes.repeat(self._db, change, exchange)


def _is_wider(old: str, new: str) -> bool:
    """Whether the new type takes every value of the old, and prints it alike."""
    (old_base, *old_size), (new_base, *new_size) = (re.split(r"[(,)]", each.removesuffix(")")) for each in (old, new))
    if old_base == new_base and old_base in ("numeric", "character varying") and not (old + new).count("["):
        return not new_size or (
            old_size[1:] == new_size[1:] and bool(old_size) and int(old_size[0]) <= int(new_size[0])
        )
    return "[" not in old and any(old_base in types and new in types[types.index(old_base) + 1 :] for types in _WIDER)
