"""All that a replica keeps in its source: a slot and two publications under one name, and the guard of `guard.sql`."""

import secrets
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psycopg
from psycopg import sql

from intakt.db.statements import Connection, Statements
from intakt.errors import UnavailableError, UsageError
from intakt.schema.names import snake_case
from intakt.sources.replica.postgres.catalog import ALL, INSERTS, SENDS_GENERATED_COLUMNS, Catalog, Leaf
from intakt.sources.replica.postgres.session import lsn

SQL = Statements(__file__)
RELEASE_SECONDS = 5
GUARD = Path(__file__).with_name("guard.sql")


def new_name(feed: str) -> str:
    return f"intakt_{snake_case(feed).encode('ascii', 'ignore').decode()[:30]}_{secrets.token_hex(4)}"


@dataclass(frozen=True)
class Slot:
    db: Connection
    name: str

    @property
    def publications(self) -> dict[str, str]:
        return {ALL: self.name, INSERTS: f"{self.name}_{INSERTS}"}

    def obstacles(self) -> Iterator[str]:
        """The settings and rights that logical replication needs, and that the source or the role lacks."""
        for (obstacle,) in SQL.run(self.db, "obstacles", name=self.name):
            yield obstacle
        if not (self.is_guarded() or SQL.value(self.db, "is_superuser")):
            yield self._unguarded()

    def is_guarded(self) -> bool:
        return bool(SQL.value(self.db, "is_guarded"))

    def is_in_use(self) -> bool:
        return self.retained_bytes() is not None or bool(SQL.value(self.db, "publications", names=[self.name]))

    def guard(self) -> None:
        """Install the guard if it is missing. Where that cannot be done, no update stays published."""
        if not self.is_guarded() and SQL.value(self.db, "is_superuser"):
            try:
                self.db.execute(GUARD.read_bytes())
            except (psycopg.errors.UniqueViolation, psycopg.errors.DuplicateSchema):  # another feed has just done so
                self.db.rollback()
        if not self.is_guarded():
            self.withdraw(Catalog())
            raise UsageError(self._unguarded())

    def _unguarded(self) -> str:
        return (
            "a published table that loses its key would refuse updates, and only an event trigger prevents that. "
            f"Have a superuser run `psql -d {shlex.quote(self.db.info.dbname)} -f {shlex.quote(str(GUARD))}` at the "
            "source, or give the feed a superuser's role."
        )

    def remarks(self) -> list[str]:
        return [remark for (remark,) in SQL.run(self.db, "remarks", name=self.name)]

    def origin(self) -> str:
        """Which log this is, and which publications. A position means nothing in another."""
        return str(SQL.value(self.db, "origin", names=list(self.publications.values())))

    def confirmed_before(self, position: int) -> int | None:
        """Where the slot stands. None unless it has the changes from this position on."""
        confirmed = SQL.value(self.db, "confirmed", name=self.name)
        has_changes = confirmed is not None and lsn(confirmed) <= position <= lsn(SQL.value(self.db, "flushed"))
        return lsn(confirmed) if has_changes else None

    def retained_bytes(self) -> int | None:
        retained: int | None = SQL.value(self.db, "retained", name=self.name)
        return retained

    def oldest_transaction(self) -> str:
        """In words. No slot can be made until it has ended."""
        return str(SQL.value(self.db, "oldest_transaction") or "a transaction of its source")

    def await_release(self) -> None:
        """The server needs a moment to notice that a reader has gone."""
        deadline = time.monotonic() + RELEASE_SECONDS
        while reader := SQL.value(self.db, "reader", name=self.name):
            if time.monotonic() > deadline:
                raise UnavailableError(
                    f"the source's process {reader} serves the slot {self.name}. Stop the `intakt run` that reads it."
                )
            time.sleep(0.02)

    def drop(self) -> bool:
        self.await_release()
        return bool(SQL.run(self.db, "drop", name=self.name).rowcount)

    def keep(self, temporary: str) -> None:
        """Make the slot, at the position of a temporary one."""
        SQL.run(self.db, "keep", name=self.name, temporary=temporary)

    def remove(self) -> list[str]:
        """Return what there was."""
        removed = [f"the slot {self.name}"] * self.drop()
        for name in SQL.value(self.db, "publications", names=list(self.publications.values())):
            SQL.run(self.db, "drop_publication", publication=sql.Identifier(name))
            removed.append(f"the publication {name}")
        if removed and SQL.value(self.db, "is_guard_idle"):
            SQL.run(self.db, "drop_guard")
            removed.append("the schema intakt_guard with its event triggers")
        return removed

    def create_publications(self) -> None:
        """They start empty, and must be older than the slot."""
        self.guard()
        present = SQL.value(self.db, "publications", names=list(self.publications.values()))
        has_option = self.db.info.server_version >= SENDS_GENERATED_COLUMNS
        for sends, name in self.publications.items():
            publication, more = sql.Identifier(name), sql.SQL(", publish_generated_columns = stored" * has_option)
            actions = sql.Literal("insert, update, delete, truncate" if sends == ALL else "insert, truncate")
            if name in present and not SQL.value(self.db, "is_as_made", name=name, sends_all=sends == ALL):
                SQL.run(self.db, "drop_publication", publication=publication)
                present.remove(name)
            if name not in present:
                SQL.run(self.db, "create_publication", publication=publication, actions=actions, more=more)

    def withdraw(self, catalog: Catalog) -> None:
        """Take out what does not belong where it is, such as a table that has lost its key."""
        wanted = {(self.publications[t.sends], leaf.oid) for t in catalog.tables.values() for leaf in t.leaves}
        for publication, oid, *name in SQL.run(self.db, "members", names=list(self.publications.values())).fetchall():
            if (publication, oid) not in wanted:
                with suppress(psycopg.errors.UndefinedTable, psycopg.errors.UndefinedObject):
                    SQL.run(self.db, "drop_table", publication=sql.Identifier(publication), table=sql.Identifier(*name))

    def publish(self, catalog: Catalog, read_again: Callable[[], Catalog]) -> None:
        """Each table has a transaction of its own, so that no session of the source can wait for ours in a circle."""
        self.guard()
        self.withdraw(catalog)
        for table in catalog.tables.values():
            for leaf in (leaf for leaf in table.leaves if table.sends not in leaf.published):
                with suppress(psycopg.errors.UndefinedTable, psycopg.errors.InvalidSchemaName):
                    self._add(leaf, table.sends)
        self.withdraw(read_again())

    def _add(self, leaf: Leaf, sends: str) -> None:
        publication, table = sql.Identifier(self.publications[sends]), sql.Identifier(leaf.schema, leaf.name)
        with self.db.transaction():
            SQL.run(self.db, "add_table", publication=publication, table=table)
            # Only now is the table locked, and it may have lost its key since the catalog was read.
            if sends == ALL and not SQL.value(self.db, "has_identity", table=table.as_string(self.db)):
                raise psycopg.Rollback
