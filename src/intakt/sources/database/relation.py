"""What a pull reads: a table, or a query."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa


class Relation(NamedTuple):
    table: str | None = None
    schema: str | None = None
    query: str | None = None
    is_filtered: bool = False
    """Whether a cursor picks among its rows. Otherwise a query runs as it stands, since not every one can be nested."""

    @classmethod
    def quoted(cls, table: str) -> "Relation":
        """For a name from the catalog, which may be a keyword that SQLAlchemy does not know."""
        return cls(sa.quoted_name(table, True))

    @property
    def sql(self) -> str:
        """The query. The line break keeps a last comment from swallowing what follows."""
        return re.sub(r"[;\s]+$", "", self.query or "") + "\n"

    @property
    def rows(self) -> sa.FromClause:
        if self.table:
            return sa.table(self.table, schema=self.schema).alias("pulled")
        return self._text.columns().subquery("pulled")

    @property
    def _text(self) -> sa.TextClause:
        return sa.text(self.sql.replace(":", r"\:"))  # a colon would start a parameter

    def select(self, columns: Sequence[sa.ColumnElement[Any]] = ()) -> sa.Select[Any]:
        # As a column and not as text, the star would give its own name to a table's only one.
        return (sa.select(*columns) if columns else sa.select(sa.text("pulled.*"))).select_from(self.rows)

    def whole(self) -> sa.Executable:
        return self.select() if self.table else self._text

    def names(self, db: sa.Connection) -> list[str]:
        return list(db.execute(self.select().where(sa.false())).keys())
