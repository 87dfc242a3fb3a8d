"""Gives a dataset's tables other types, another key or fewer columns, with all their rows and their history.

ALTER COLUMN TYPE would show an empty table to a reader whose snapshot is older. So the rows are converted beforehand,
and loaded with COPY FREEZE: into a replacement for a large table, and otherwise into the emptied table itself.
"""

from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, partial

from psycopg import sql

from intakt.db.locks import lock_out_readers
from intakt.db.statements import Connection, Statements, names
from intakt.errors import SchemaError
from intakt.ledger import catalog, guard, tables
from intakt.ledger.catalog import Table
from intakt.ledger.converted_rows import ConvertedRows
from intakt.ledger.dependents import Dependents, refusing
from intakt.ledger.entries import SchemaEntry
from intakt.ledger.replacement import Replacement, StagedTable
from intakt.schema.spec import FEED

SQL = Statements(__file__)


class Conversion:
    """Make it with the dataset locked, and `apply` it in the same transaction.

    Each tenant's next write must be its refill, which ends the records that the new key cannot tell apart.
    """

    def __init__(self, db: Connection, table: Table, change: SchemaEntry, files: ExitStack) -> None:
        assert change.definition
        dataset, self._keeps_history = change.definition, change.action != "tear_down"
        native = {name: type_ for name, type_ in table.native_types.items() if name in change.native_types}
        self._db, self._old, self.table = db, table, replace(table, dataset=dataset, native_types=native)
        before, after = table.sql_types, self.table.sql_types
        self._touched = [name for name in before if after.get(name) != before[name]]
        self._key_changes = table.identity != self.table.identity
        _settle_snapshots(db, table, self.table)
        tables.fit_columns(db, table, table.dataset)
        SQL.run(db, "keep_writers_out", current=table.current)
        rewrites = self._touched or table.own_columns != self.table.own_columns
        self._is_emptied = bool(rewrites) or not self._keeps_history
        # A view of all columns names Intakt's own too. Those then stay, as columns of the user's.
        unused = [name for name in self._touched if name in table.own_columns]
        self._staying = [name for name in unused if Dependents(db, table, [name], key_changes=False).views]
        self._users_columns: list[str] = []
        self._read_rows = cache(partial(ConvertedRows, db, table, self.table, change, files))
        self._replacement: Replacement | None = None
        if rewrites and self._keeps_history:
            self._read_rows()

    def stage(self) -> Table | None:
        """Before `apply`: make a replacement where that spares readers a wait, and return it with its rows."""
        db, old, replacement = self._db, self._old, Replacement(self._db, self._old)
        if not (self._keeps_history and (self._is_emptied or self._key_changes)):
            return None
        views = set(self._dependents(whole=True).views) - set(self._dependents().views)
        if not replacement.is_possible(sorted(views)):
            return None
        self._read_rows()
        with suppress(SchemaError), db.transaction(), refusing(old.name):
            replacement.create()
            self._convert(StagedTable.of(old), StagedTable.of(self.table), loads=True)
            replacement.analyze()
            self._replacement = replacement
        return StagedTable.of(self.table) if self._replacement else None

    def apply(self) -> None:
        db, old, new = self._db, self._old, self.table
        catalog.save_definition(db, new)
        if not (self._is_emptied or self._key_changes):
            tables.fit_columns(db, old, new.dataset)
            return
        guard.admit(db)
        if not (self._replacement and self._replace(self._replacement)):
            self._convert_in_place()
        SQL.run(db, "forget_versions", id=old.id, is_rekeyed=self._key_changes or "_hash" in new.identity)
        if not self._keeps_history:
            SQL.run(db, "forget_writes", id=old.id)

    def restore_users_columns(self) -> None:
        """After the refill: a record that was set aside and came back has the values in the user's columns again."""
        db, new, columns = self._db, self.table, self._users_columns
        if columns:
            pieces = {f"{alias}_identity": names(new.identity, alias) for alias in "cs"}
            SQL.run(db, "check_now")
            with tables.users_triggers_off(db, new):
                SQL.run(
                    db, "restore", current=new.current, columns=names(columns), identity=names(new.identity), **pieces
                )
                SQL.run(db, "check_now")

    def _dependents(self, *, whole: bool = False) -> Dependents:
        touched = sorted(set(self._touched) - set(self._staying))
        return Dependents(self._db, self._old, touched, key_changes=self._key_changes, whole=whole)

    def _replace(self, replacement: Replacement) -> bool:
        """False if something is in the way, such as another owner's view, that may not mind a conversion in place."""
        db, old, dependents = self._db, self._old, self._dependents(whole=True)

        def exchange() -> None:
            dependents.drop()
            with guard.lifted(db, self.table):
                replacement.exchange()
                tables.define_read_at(db, self.table)

        with suppress(SchemaError), db.transaction(), refusing(old.name):
            lock_out_readers(db, [old.current, old.history], then=exchange, also=dependents.views)
            dependents.make_anew()
            return True
        replacement.discard()
        return False

    def _convert_in_place(self) -> None:
        db, old, new, dependents = self._db, self._old, self.table, self._dependents()
        lock_out_readers(db, [old.current, old.history], then=dependents.drop, also=dependents.views)
        with tables.users_triggers_off(db, old), guard.lifted(db, new):
            with refusing(f"{old.name} cannot change"):
                if self._is_emptied:
                    SQL.run(db, "empty", current=old.current, history=old.history)
                self._convert(old, new, loads=self._is_emptied and self._keeps_history)
            tables.define_read_at(db, new)
        dependents.make_anew()

    def _convert(self, old: Table, new: Table, *, loads: bool) -> None:
        self._alter(old, new)
        if loads:
            self._read_rows().load(new)
        SQL.run(self._db, "check_now")
        if self._key_changes:
            self._add_key(new)

    def _alter(self, old: Table, new: Table) -> None:
        db = self._db
        if self._key_changes:
            tables.drop_key(db, old)
        before, after = old.sql_types, new.sql_types
        for name in [*self._touched, *(name for name in after if name not in before)]:
            statement = "drop_column" if name not in after else "retype" if name in before else "add_column"
            for target in [old.history] if name in self._staying else [old.current, old.history]:
                SQL.run(db, statement, table=target, column=sql.Identifier(name), type=sql.SQL(after.get(name, "")))

    def _add_key(self, new: Table) -> None:
        db = self._db
        pieces = {"current": new.current, "history": new.history, "identity": names(new.identity)}
        settable = SQL.value(db, "settable_columns", table=new.current.as_string(db))
        self._users_columns = [name for name in settable if name not in new.columns]
        with tables.identified_by_values(db, new):
            SQL.run(db, "set_aside", columns=names(new.columns), **pieces)
            SQL.run(db, "check_now")
        tables.add_primary_key(db, new)
        tables.free_identity_columns(db, new)
        tables.index_history(db, new)


def _settle_snapshots(db: Connection, old: Table, new: Table) -> None:
    """A new mode holds for every delivery so far, and the rule of one feed for snapshots holds for it too."""
    has_new_mode = new.dataset.spec.mode != old.dataset.spec.mode
    if has_new_mode:
        SQL.run(db, "set_snapshots", id=old.id, snapshots=new.dataset.spec.mode == "snapshot")
    is_as_it_was = not has_new_mode and FEED not in old.dataset.key
    if FEED not in new.dataset.key and not is_as_it_was and (rivals := SQL.value(db, "rival_feeds", id=old.id)):
        raise SchemaError(
            f"{old.name} is written by the feeds {rivals}, and a snapshot from one would remove what another still "
            f"states. Include {FEED} in the key, or use --mode upsert."
        )
