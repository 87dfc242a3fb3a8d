"""Finds a tenant's rows in the ledger by following foreign keys, so that a new table is erased without being listed."""

from collections import defaultdict
from typing import NamedTuple

from psycopg import sql

from intakt.db.statements import Connection, Statements, names
from intakt.ledger.catalog import Tenant

SQL = Statements(__file__)
TENANTS = "tenants"


class _Reference(NamedTuple):
    columns: list[str]
    parent: str
    parent_columns: list[str]
    required: bool


class Ownership:
    def __init__(self, db: Connection, tenant: Tenant) -> None:
        self._db, self._tenant = db, tenant
        self._references: dict[str, list[_Reference]] = defaultdict(list)
        for table, *reference in SQL.run(db, "foreign_keys"):
            self._references[table].append(_Reference(*reference))
        found = {table: self._condition(table, ()) for table in list(self._references) if table != TENANTS}
        self._conditions = {table: condition for table, condition in found.items() if condition}

    @property
    def tables(self) -> list[str]:
        """The ledger's tables that can hold rows of a tenant."""
        return list(self._conditions)

    def delete_rows(self) -> None:
        """In one statement, so that every condition sees the rows it rests on, and keys are checked at the end."""
        deletions = [
            SQL.compose("deletion", step=sql.Identifier(f"from {table}"), table=sql.Identifier(table), owned=condition)
            for table, condition in self._conditions.items()
        ]
        SQL.run(self._db, "all_at_once", deletions=sql.SQL(", ").join(deletions))

    def _condition(self, table: str, below: tuple[str, ...]) -> sql.Composable | None:
        if table == TENANTS:
            return SQL.compose("is_tenant", tenant=sql.Literal(self._tenant.id))
        references = [each for each in self._references.get(table, []) if each.parent not in (table, *below)]
        # A row that always names its tenant is that tenant's, whatever else it refers to.
        direct = [each for each in references if each.parent == TENANTS and each.required]
        ways = [
            SQL.compose(
                "refers_to_owned",
                columns=names(each.columns),
                parent_columns=names(each.parent_columns),
                parent=sql.Identifier(each.parent),
                owned=owned,
            )
            for each in direct or references
            if (owned := self._condition(each.parent, (*below, table)))
        ]
        return sql.SQL(" or ").join(ways) if ways else None
