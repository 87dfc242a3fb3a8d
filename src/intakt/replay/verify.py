"""Checks that the tables, the books and the archive agree. It changes nothing and stops no writer."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg import sql

from intakt.archive.archive import RAW, Archive, chunks_of, hash_in, is_raw_file, unswept
from intakt.archive.store import Store
from intakt.db.statements import Connection, Statements, names
from intakt.errors import IntaktError, OutdatedError
from intakt.ledger import catalog, derived, guard, journal, revisions
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.comparison import Comparison
from intakt.ledger.producer import replay
from intakt.parse.contributions import Contributions
from intakt.parse.fold import Fold
from intakt.queue.progress import Progress, counted, silent
from intakt.replay.advice import read_otherwise
from intakt.replay.batch_audit import batch_problems
from intakt.transform.pipelines import producer as pipelines
from intakt.transform.steps import producer as steps

SQL = Statements(__file__)
Found = tuple[str, dict[str, Any] | None, str]
"""The check, the record's key, and what is wrong."""


@dataclass(frozen=True, kw_only=True)
class Problem:
    check: str
    """table, reference, counts, books, archive, revision or record."""
    detail: str
    dataset: str | None = None
    tenant: str | None = None
    key: dict[str, Any] | None = None


@dataclass(frozen=True)
class Share:
    """One of several parts into which the deep checks fall, the same from day to day."""

    number: int = 1
    of: int = 1

    def holds(self, *name: str) -> bool:
        return zlib.crc32("\0".join(name).encode()) % self.of == self.number - 1


@dataclass
class Checked:
    files: int = 0
    rehashed: int = 0
    records: int = 0
    replayed: int = 0
    notices: list[str] = field(default_factory=list)


class Verification:
    def __init__(self, db: Connection, store: Store, deep: Share | None, progress: Progress = silent) -> None:
        self._db, self._store, self._deep, self._progress = db, store, deep, progress
        self.checked = Checked()

    def problems(self) -> Iterator[Problem]:
        db = self._db
        for tenant, detail in SQL.run(db, "books").fetchall():
            yield Problem(check="books", tenant=tenant, detail=detail)
        tenants = [Tenant(*row) for row in SQL.run(db, "tenants")]
        for mismatch in Comparison(db, self._store).mismatches(read_all=self._deep == Share()):
            yield Problem(check="archive", detail=str(mismatch))
        for tenant in tenants:
            yield from self._archive_problems(tenant)
        for name in catalog.dataset_names(db):
            try:
                if table := catalog.find_table(db, name):
                    yield from (Problem(check="table", dataset=name, detail=each) for each in guard.faults(db, table))
            except IntaktError as error:
                yield Problem(check="table", dataset=name, detail=str(error))
                continue
            for tenant in tenants:
                if table and table.tenant_id in (None, tenant.id):
                    yield from self._in_one_snapshot(table, tenant)
            if table and table.shared:
                for (stranger,) in SQL.run(db, "strangers", current=table.current).fetchall():
                    yield Problem(check="reference", dataset=name, detail=f"it has rows of no known tenant: {stranger}")
        yield from self._uncopied()
        if differing := SQL.value(db, "differing"):
            listed = ", ".join(map(str, differing))
            self.checked.notices.append(f"a rebuild gave other values than the first time at these writes: {listed}")

    def _uncopied(self) -> Iterator[Problem]:
        if ids := journal.overdue_entries(self._db):
            yield Problem(
                check="archive",
                detail=f"{len(ids):,} of the journal's entries, from {ids[0]} on, are not yet copied to the archive, "
                "so a rebuild would lack them. `intakt worker --drain` copies them, and so does the next load",
            )

    def _archive_problems(self, tenant: Tenant) -> Iterator[Problem]:
        db, archive = self._db, Archive(self._store, tenant.name)
        # The database is asked first: whatever it names was stored before.
        raw = SQL.run(db, "raw_files", tenant=tenant.id).fetchall()
        lists = SQL.run(db, "skip_lists", tenant=tenant.id).fetchall()
        present = {unswept(key) for key in self._store.keys(archive.key(RAW))}
        missing = [f"the skip list {key} is missing" for (key,) in lists if key not in present]
        stored = {hash_in(key) for key in present if is_raw_file(key)}
        for sha256, name in raw:
            self.checked.files += 1
            if sha256 not in stored:
                missing.append(f"{archive.raw_key(sha256)} is missing; it held {name}")
            elif self._deep and self._deep.holds(sha256) and (damage := self._rehash(archive, sha256)):
                missing.append(f"{damage} It held {name}")
        yield from (Problem(check="archive", tenant=tenant.name, detail=detail) for detail in missing)

    def _rehash(self, archive: Archive, sha256: str) -> str | None:
        self.checked.rehashed += 1
        try:
            with archive.open(sha256) as stream:
                for _ in chunks_of(stream):
                    pass
        except IntaktError as error:
            if error.retryable:
                raise
            return str(error)
        return None

    def _in_one_snapshot(self, table: Table, tenant: Tenant) -> Iterator[Problem]:
        where = {"dataset": table.name, "tenant": tenant.name}
        try:
            with self._db.transaction(force_rollback=True):
                SQL.run(self._db, "snapshot", current=table.current)
                table = catalog.existing_table(self._db, table.name)
                for check, key, detail in self._dataset_problems(table, tenant):
                    yield Problem(check=check, key=key, detail=detail, **where)
        except OutdatedError as error:
            self.checked.notices += [str(error)] * (str(error) not in self.checked.notices)
        except (IntaktError, psycopg.ProgrammingError) as error:
            if isinstance(error, IntaktError) and error.retryable:
                raise
            yield Problem(
                check="table", detail=f"it cannot be checked: {str(error).splitlines()[0]}", key=None, **where
            )

    def _dataset_problems(self, table: Table, tenant: Tenant) -> Iterator[Found]:
        db, parts = self._db, _parts(table, tenant)
        self.checked.records += catalog.record_count(db, table, tenant)
        yield from self._rows("reference", **parts)
        yield from self._rows("counts", totals=revisions.totals(table, tenant), **parts)
        if self._deep and self._deep.holds(table.name, tenant.name):
            yield from self._rows("revision", is_sealed=table.is_sealed("r"), **parts)
            yield from (("books", None, detail) for detail in batch_problems(db, table, tenant))
            if step := derived.step_of(db, table.name):
                yield from self._computed_problems(table, tenant, step, parts)
            else:
                yield from self._replay_problems(table, tenant, parts)

    def _computed_problems(
        self, table: Table, tenant: Tenant, step: str, parts: dict[str, sql.Composable]
    ) -> Iterator[Found]:
        db = self._db
        if step == derived.PIPELINES:
            producers, deliveries = pipelines.in_full(db, Archive(self._store, tenant.name), tenant, table)
            self.checked.replayed += deliveries
        elif not (producers := steps.in_full(db, tenant, table, step)):
            return
        with replay(db, tenant, {table.name: table}, producers) as scratch:
            found = self._rows("computed", replayed=scratch[table.name].current, **parts)
            yield from (("record", key, detail) for _, key, detail in found)

    def _replay_problems(self, table: Table, tenant: Tenant, parts: dict[str, sql.Composable]) -> Iterator[Found]:
        standing = Contributions(self._db, tenant, [table.name])
        fold = Fold(self._db, Archive(self._store, tenant.name), tenant)
        with fold.replay({table.name: table}, counted(standing, "replaying", self._progress)) as scratch:
            yield from self._rows("record", replayed=scratch[table.name].current, **parts)
        self.checked.replayed += fold.deliveries
        self.checked.notices += read_otherwise(fold, table.name, standing) if fold.has_old_readings else []
        if fold.outdated:
            self.checked.notices.append(
                f"{len(fold.outdated):,} deliveries of {table.name} were written by another version of their "
                f"adapter; `intakt reparse --dataset {table.name}` brings them up to date"
            )

    def _rows(self, check: str, **parts: sql.Composable) -> Iterator[Found]:
        with self._db.cursor(name="problems") as cursor:
            cursor.itersize = 1000
            yield from ((check, key, detail) for key, detail in cursor.execute(SQL.compose(check, **parts)))


def _parts(table: Table, tenant: Tenant) -> dict[str, sql.Composable]:
    batch = ["_batch"] * table.dataset.spec.batched
    return {
        "current": table.current,
        "history": table.history,
        "dataset": sql.Literal(table.id),
        "tenant": sql.Literal(tenant.id),
        "identity": names(table.identity),
        "key": SQL.compose("key", identity=names(table.identity, "r")),
        "columns": names(table.columns),
        # A record keeps its key as first spelled, and 1.5 is the same key as 1.50.
        "values": names([*(name for name in table.dataset.types if name not in table.identity), "_hash", *batch]),
        "mine": table.rows_of(tenant),
        "live": sql.SQL("not _retired" if table.retires else "true"),
    }
