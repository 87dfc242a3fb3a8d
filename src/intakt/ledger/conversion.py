"""Gives a dataset's tables other types, another key or fewer columns, with all their rows and their history.

ALTER COLUMN TYPE would lock readers out while it rewrites a table, and then show it empty to an older snapshot. So the
rows are converted into files, and loaded into staged tables that an `Exchange` puts in the place of the old ones.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial

from psycopg import sql

from intakt.db.statements import Connection, Statements, names
from intakt.errors import SchemaError
from intakt.ledger import catalog, guard, tables
from intakt.ledger.catalog import StagedTable, Table, WorkingCopy
from intakt.ledger.converted_rows import ConvertedRows
from intakt.ledger.dependents import is_in_a_view
from intakt.ledger.entries import SchemaEntry
from intakt.ledger.exchange import Exchange
from intakt.ledger.users_sql import refusing
from intakt.schema.spec import FEED

SQL = Statements(__file__)
Step = Callable[[Table], None]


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
        SQL.run(db, "keep_writers_out", current=table.current, history=table.history)
        is_masking = bool(dataset.spec.masks.items() - table.dataset.spec.masks.items())
        rewrites = bool(self._touched) or is_masking or table.own_columns != self.table.own_columns
        self._changes_rows = rewrites or self._key_changes or not self._keeps_history
        # A view of all columns names Intakt's own too. Those then stay, as columns of the user's.
        unused = [name for name in self._touched if name in table.own_columns]
        self._staying = [name for name in unused if is_in_a_view(db, Table(**vars(table)).current, name)]
        self._users_columns: list[str] = []
        self._read_rows = cache(partial(ConvertedRows, db, table, self.table, change, files))
        if rewrites and self._keeps_history:
            self._read_rows()

    def apply(self, exchange: Exchange, *, writes_follow: bool) -> None:
        """Afterwards `table` is the one that the transaction works on.

        A mere new column is added where the table stands, unless readers would then wait while `writes_follow`.
        """
        db, old = self._db, self._old
        if self._changes_rows or (writes_follow and not tables.has_columns_for(db, old, self.table.dataset)):
            self.restage(exchange)
        else:
            tables.fit_columns(db, old, self.table.dataset)
        catalog.save_definition(db, self.table)
        if self._changes_rows:
            SQL.run(db, "forget_versions", id=old.id, is_rekeyed=self._key_changes or "_hash" in self.table.identity)
        if not self._keeps_history:
            SQL.run(db, "forget_writes", id=old.id)

    def restage(self, exchange: Exchange, extend: Step = lambda _: None) -> None:
        """Load the converted rows into staged tables, or into the same again if no reader can see those."""
        db, old = self._db, self._old
        steps = [extend, self._read_rows().load] if self._keeps_history else [extend]
        guard.admit(db)
        if isinstance(old, WorkingCopy):
            with tables.users_triggers_off(db, old):
                SQL.run(db, "empty", current=old.current, history=old.history)
                self._convert(old, steps)
        else:
            replacement = exchange.stage(old)
            self.table = StagedTable(**vars(self.table))
            self._convert(replacement.staged, steps)
            replacement.open_for_writes()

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

    def _convert(self, empty: Table, steps: list[Step]) -> None:
        db, new = self._db, self.table
        with refusing(f"{new.name} cannot change"):
            tables.fit_columns(db, empty, empty.dataset)
            self._alter(empty, new)
            tables.define_read_at(db, new)
            for step in steps:
                step(new)
            SQL.run(db, "check_now")
            if self._key_changes:
                self._add_key(new)
        SQL.run(db, "analyze", current=new.current, identity=names(new.identity))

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


def stage_unchanged(db: Connection, table: Table, exchange: Exchange, extend: Step = lambda _: None) -> Table:
    """For a change that must not lock the dataset's own tables: give a copy of them, with their rows.

    `extend` is called while the copy is still empty.
    """
    same = SchemaEntry(dataset=table.name, action="convert", definition=table.dataset, native_types=table.native_types)
    with ExitStack() as files:
        conversion = Conversion(db, table, same, files)
        conversion.restage(exchange, extend)
    return conversion.table
