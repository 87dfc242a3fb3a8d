"""The dataset that a source's table needs. Its columns only accumulate, so that earlier writes read as they did."""

import re
from collections.abc import Collection, Iterable

import psycopg
from msgspec.structs import replace
from psycopg import sql

from intakt import limits
from intakt.db.statements import Connection, Statements
from intakt.errors import SchemaError
from intakt.formats.replica.file import Table as SourceTable
from intakt.schema.dataset import Dataset, StoredColumn
from intakt.schema.names import is_column_name, new_column_names
from intakt.schema.spec import Column, DatasetSpec, Mode
from intakt.schema.types import own_type

SQL = Statements(__file__)
_TYPE = re.compile(r'"?[a-z][a-z0-9_ ]*"?(?:\(-?[0-9]+(?:, ?-?[0-9]+)?\))?[a-z ]*(?:\[\])?', re.IGNORECASE)


class Shaper:
    def __init__(self, db: Connection, feed: str) -> None:
        self._db, self._feed = db, feed
        self._types: dict[str, tuple[str, str | None]] = {}

    def dataset(self, name: str, table: SourceTable, stored: Dataset | None) -> Dataset:
        """Columns are matched by their names at the source, and take the types that the source declares."""
        if stored and stored.replica_of != self._feed:
            other = f"the replica {stored.replica_of} writes it" if stored.replica_of else "it takes loads"
            raise SchemaError(
                f"the dataset {name} exists, and {other}. Give the feed another `into`, leave the table out with "
                f"`exclude`, or run `intakt schema {name} --drop`."
            )
        if stored and not table.columns:
            return stored
        columns = {column.name: column for column in stored.columns} if stored else {}
        names = {column.source: name for name, column in columns.items() if column.source}
        names |= column_names([each.name for each in table.columns if each.name not in names], columns)
        for each in table.columns:
            before = columns.get(names[each.name])
            if stored and stored.declared(names[each.name]).mask == "hash":
                each = replace(each, type="text")
            is_same = before and each.type == before.sql_type
            type_, native = (before.type, before.native) if before and is_same else self._type(each.type)
            columns[names[each.name]] = StoredColumn(
                names[each.name], type_, each.name, is_chosen=True, native=native, source_id=each.id or None
            )
        limits.check_columns(len(columns))
        key = tuple(names[each] for each in table.key)
        masked = stored.spec.columns if stored else {}
        masked = masked | {names[each.name]: Column(mask=each.mask) for each in table.columns if each.mask}
        mode: Mode = "upsert" if key else "snapshot"
        spec = DatasetSpec(key=key, mode=mode, columns=masked, shared=False, on_remove="delete")
        return Dataset(name=name, spec=spec, columns=tuple(columns.values()), replica_of=self._feed)

    def _type(self, declared: str) -> tuple[str, str | None]:
        """Intakt's type, and the table's own where that is another."""
        if declared not in self._types:
            exact, base = self._as_known_here(declared)
            type_ = own_type(exact) or own_type(base) or "text"
            self._types[declared] = type_, None if own_type(exact) == type_ and exact != "json" else exact
        return self._types[declared]

    def _as_known_here(self, declared: str) -> tuple[str, str]:
        """As this server spells it, with and without its modifier. One that the server cannot take is text."""
        db = self._db
        try:
            with db.transaction():
                if _TYPE.fullmatch(declared) and SQL.value(db, "is_built_in", type=declared):
                    found = SQL.run(db, "describe", type=sql.SQL(declared)).pgresult
                    assert found
                    if (base := declared.removesuffix("[]")) in ("xml", "money"):
                        SQL.run(db, f"try_{base}")
                    return SQL.run(db, "spell", type=found.ftype(0), modifier=found.fmod(0)).fetchall()[0]  # type: ignore[no-any-return]
        except (psycopg.NotSupportedError, psycopg.ProgrammingError, psycopg.DataError):
            pass
        return ("text[]", "text[]") if declared.endswith("[]") else ("text", "text")


def column_names(fields: Collection[str], taken: Iterable[str]) -> dict[str, str]:
    """A name that needs no quotes in SQL stays as it is."""
    plain = {field: field for field in set(fields).difference(taken) if is_column_name(field)}
    return plain | new_column_names([field for field in fields if field not in plain], {*taken, *plain})
