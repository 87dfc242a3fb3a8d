"""The settings of the source `replica`, and the tables and columns that they choose."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from enum import Enum
from fnmatch import fnmatchcase
from pathlib import Path
from typing import ClassVar

from intakt.errors import UsageError
from intakt.schema.names import is_column_name, new_column_names
from intakt.secret_values import Secret
from intakt.sources.base import Source
from intakt.sources.files.patterns import Seconds
from intakt.sources.replica.known import Names

Globs = tuple[str, ...]


class Method(Enum):
    """It is no text, so that a change of it leaves the feed's fingerprint as it is."""

    AUTO = "auto"
    FOLLOW = "follow"
    POLL = "poll"


class ReplicaSettings(Source, frozen=True, kw_only=True):
    gives_tables: ClassVar[bool] = True

    url: Secret | str | None = None
    path: Path | None = None
    """An SQLite file."""
    password: Secret | None = None
    tables: Globs = ("*",)
    """Each matches `table` or `schema.table`."""
    exclude_tables: Globs = ()
    columns: Globs = ()
    """Each matches `table.column` or `schema.table.column`. A table that they name keeps only those and its key."""
    exclude_columns: Globs = ()
    method: Method = Method.AUTO
    poll_seconds: Seconds = 60

    def __post_init__(self) -> None:
        if (self.url is None) == (self.path is None):
            raise ValueError("give either `url`, or the `path` of an SQLite file")
        if isinstance(self.url, str) and re.search(r"://[^/@]*:.*@|(?:pass(?:word|wd)|pwd) *(?:=|%3D)", self.url, re.I):
            raise ValueError("`url` holds a password. Take it out and add `password: {env: NAME}`")
        if bare := [glob for glob in (*self.columns, *self.exclude_columns) if "." not in glob]:
            raise ValueError(
                f"name a column with its table, such as customer.{bare[0]}, or *.{bare[0]} for every table"
            )

    def takes_table(self, schema: str, table: str) -> bool:
        return _matches(self.tables, schema, table) and not _matches(self.exclude_tables, schema, table)

    def refuse_idle_table_exclusions(self, tables: Collection[tuple[str, str]]) -> None:
        """Given the schema and name of every table. One that was misspelt or renamed would be fetched."""
        for name in (glob for glob in self.exclude_tables if not re.search(r"[*?[]", glob)):
            if not any(_matches([name], *table) for table in tables):
                raise UsageError(
                    f"`exclude_tables` has {name}, and the source has no such table. If that was renamed, give its new "
                    f"name; if it is gone, remove the entry; if it comes and goes, write {name}*."
                )

    def chosen_columns(self, schema: str, table: str, columns: Sequence[str], key: Collection[str]) -> list[str]:
        only = [glob for glob in self.columns if _matches([glob.rpartition(".")[0]], schema, table)]
        left_out = [name for name in columns if _matches_column(self.exclude_columns, schema, table, name)]
        if needed := [name for name in left_out if name in key]:
            raise UsageError(
                f"`exclude_columns` leaves out {table}.{needed[0]}, which is in that table's key. "
                "Keep the column, or leave out the table."
            )
        return [
            name
            for name in columns
            if name not in left_out and (not only or name in key or _matches_column(only, schema, table, name))
        ]

    def refuse_idle_exclusions(self, columns: Iterable[tuple[str, str, str]]) -> None:
        """Given the schema, table and name of every column. One that was misspelt or renamed would be fetched."""
        idle = set(self.exclude_columns)
        for column in columns if idle else ():
            idle -= {glob for glob in idle if _matches_column([glob], *column)}
        if idle:
            raise UsageError(
                f"`exclude_columns` has {min(idle)}, which matches no column of the chosen tables. "
                "If that was renamed, give its new name; if it is gone, remove the entry."
            )

    def refuse_renamed_exclusion(self, schema: str, table: str, before: Sequence[str], now: Sequence[str]) -> None:
        """Given all its columns at two times. A glob that still matches in another table would hide the renaming."""
        gone = [
            name for name in before if name not in now and _matches_column(self.exclude_columns, schema, table, name)
        ]
        named = [glob for glob in self.columns if not re.search(r"[*?[]", glob.rpartition(".")[2])]
        for name in self.chosen_columns(schema, table, now, ()) if gone else ():
            if name not in before and not _matches_column(named, schema, table, name):
                raise UsageError(
                    f"{table}.{gone[0]}, which is left out, may have been renamed to {name}. Add {table}.{name} to "
                    f"`exclude_columns`; or, to take it, add {table}.* and {table}.{name} to `columns`."
                )


def table_names(tables: Collection[tuple[str, str]], main_schema: str, given: Names) -> dict[tuple[str, str], str]:
    """For each schema and table, its name in a delivery: `customer`, or outside the main schema `sales_customer`.

    A table keeps the name that it was `given`, whatever other tables come.
    """
    kept = {each: given[each] for each in tables if each in given}
    tables = [each for each in tables if each not in kept]
    written = {each: each[1] if each[0] == main_schema else "_".join(each) for each in tables}
    counts = Counter(written.values())
    written |= {each: ".".join(each) for each, name in written.items() if counts[name] > 1 and each[0] != main_schema}
    plain = {name for name in written.values() if is_column_name(name) and name.isidentifier()} - {*kept.values()}
    others = {name: f"t {name}" if name.lstrip("_")[:1].isdigit() else name for name in written.values()}
    names = new_column_names([others[name] for name in others if name not in plain], {*plain, *kept.values()})
    return kept | {each: name if name in plain else names[others[name]] for each, name in written.items()}


def _matches(globs: Iterable[str], schema: str, table: str) -> bool:
    return any(fnmatchcase((f"{schema}.{table}" if "." in glob else table).lower(), glob.lower()) for glob in globs)


def _matches_column(globs: Iterable[str], schema: str, table: str, column: str) -> bool:
    parts = (glob.rpartition(".") for glob in globs)
    return any(
        fnmatchcase(column.lower(), last.lower()) and _matches([first], schema, table) for first, _, last in parts
    )
