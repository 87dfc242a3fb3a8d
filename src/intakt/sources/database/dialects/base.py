"""The contract of a dialect, and how any database is read that has none of its own."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import exc

from intakt.schema.types import own_type
from intakt.sources.database.relation import Relation
from intakt.sources.database.values import Stated, as_declared, stated

FETCHED_ROWS = 1000
Rows = Iterator[Sequence[Any]]
Kept = Callable[[str], str | None]
"""The type that a dataset already has for a field."""

_PORTABLE_TYPES = {
    sa.SmallInteger: "smallint", sa.BigInteger: "bigint", sa.Integer: "integer", sa.Boolean: "boolean",
    sa.Float: "double precision", sa.String: "text", sa.Date: "date", sa.Time: "time", sa.Uuid: "uuid",
    sa.LargeBinary: "bytea",
}  # fmt: skip


class Column(NamedTuple):
    name: str
    type: str | None = None
    """What the source declares, in Intakt's words. Without one, the values decide."""
    state: Callable[[Any], Stated] = stated
    """Gives the kind and the text of a value that is not NULL."""
    fetched_as: str | None = None
    """SQL around `{}`, where the server would round or shift the plain value."""


def declared(name: str, type_: str | None, kept: Kept) -> Column:
    """A dataset that has another type for the column gets its values with no word on theirs."""
    return Column(name, type_, as_declared(type_)) if type_ and kept(name) in (None, type_) else Column(name)


class Dialect:
    def engine_settings(self, url: sa.URL, *, snapshot: bool) -> tuple[sa.URL, dict[str, Any]]:
        return url, {}

    def begin(self, db: sa.Connection, *, snapshot: bool) -> None:
        """Forbid writing."""

    def columns(self, db: sa.Connection, relation: Relation, kept: Kept) -> list[Column] | None:
        """None if only running the query tells."""
        if not (relation.table or relation.is_filtered):
            return None
        types = {}
        with suppress(exc.NoSuchTableError, NotImplementedError):
            for each in sa.inspect(db).get_columns(relation.table, relation.schema) if relation.table else ():
                types[each["name"]] = _portable(each["type"])
        return [declared(name, types.get(name), kept) for name in relation.names(db)]

    def undeclared(self, name: str) -> Column:
        return Column(name)

    def rows(self, db: sa.Connection, statement: sa.Executable) -> tuple[list[str], Rows]:
        result = db.execute(statement, execution_options={"yield_per": FETCHED_ROWS})
        return list(result.keys()), iter(result)

    def open_transactions(self, db: sa.Connection) -> set[str] | None:
        """A name for each one that may yet commit rows, or None if the database does not tell."""
        return None


def _portable(type_: Any) -> str | None:
    if found := next((name for kind, name in _PORTABLE_TYPES.items() if isinstance(type_, kind)), None):
        return found
    if isinstance(type_, sa.Numeric):
        return own_type(f"numeric({type_.precision},{type_.scale})") or "numeric"
    if isinstance(type_, sa.DateTime):
        return "timestamptz" if type_.timezone else "timestamp"
    return None
