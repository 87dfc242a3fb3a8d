"""Keeps the version at which each record was removed, so that an older row does not bring it back."""

from psycopg import sql

from intakt.db.statements import Connection, Statements, names
from intakt.ledger.catalog import ScratchTable, Table, Tenant
from intakt.schema.spec import FEED

SQL = Statements(__file__)
LEDGER = sql.Identifier("intakt_ledger", "removed_versions")


class RemovedVersions:
    """Those of one tenant's records in a dataset that has a version column."""

    def __init__(self, db: Connection, table: Table, tenant: Tenant) -> None:
        version, types = table.dataset.spec.version or "", table.dataset.types
        self._db = db
        self._pieces: dict[str, sql.Composable] = {
            **_place(db, table, tenant),
            "column_number": sql.Literal(list(types).index(version)),
            "version": sql.Identifier(version),
            "type": sql.SQL(types[version]),
            "s_key": names(table.identity, "s"),
        }

    def exist(self) -> bool:
        return bool(SQL.run(self._db, "any", **self._pieces).rowcount)

    def outdated(self) -> sql.Composed:
        """The condition that the row `s` is older than the removal of its record."""
        return SQL.compose("outdated", **self._pieces)

    def keep(self, rows: sql.Composable) -> None:
        SQL.run(self._db, "keep", rows=rows, **self._pieces)


def take_over(
    db: Connection, table: Table, replayed: Table, tenant: Tenant, touched: sql.Identifier | None, feed: str | None
) -> None:
    """Make the dataset's those of its replay: all, or those with the keys in `touched`."""
    place, among = _place(db, table, tenant), sql.SQL("true").format()
    if touched:
        own = {"_tenant": tenant.name, FEED: feed}
        key = (
            sql.SQL("{}::text").format(own[name]) if name in own else sql.Identifier(name) for name in table.identity
        )
        among = SQL.compose("among", key=sql.SQL(", ").join(key), touched=touched)
    SQL.run(db, "take_over", replayed=_place(db, replayed, tenant)["removed"], among=among, **place)


def _place(db: Connection, table: Table, tenant: Tenant) -> dict[str, sql.Composable]:
    if isinstance(table, ScratchTable):
        SQL.run(db, "create_scratch", removed=table.removed_versions)
    removed = table.removed_versions if isinstance(table, ScratchTable) else LEDGER
    return {"removed": removed, "dataset": sql.Literal(abs(table.id)), "tenant": sql.Literal(tenant.id)}
