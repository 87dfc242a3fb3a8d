"""Runs the named statements of a `.sql` file."""

import re
from collections import deque
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql
from psycopg.types.json import Json

from intakt.archive.store import Store

PREPARED_AFTER = 2  # runs in one session
_COMMENT = re.compile(r"\n[ \t]*--(?! name: \w+\n).*")


class Connection(psycopg.Connection[Any]):
    archive: Callable[[], Store]
    """Gives the archive that this session writes beside. A command that only reads never asks."""
    home: Path
    role: str
    """The one that it acts as, which need not be the one that logged in."""
    is_paired = False
    """Whether this session has found that the database and that archive match."""
    journal_copies: deque[float] | None = None
    """When it last copied the journal, if it has taken on that duty."""


class Statements:
    """The statements in the `.sql` file beside a module, each under a `-- name:` line.

    An argument that is a piece of SQL fills `{name}`; any other is sent as the parameter `%(name)s`.
    """

    def __init__(self, module_file: str) -> None:
        self._module_file = module_file

    @cached_property
    def _texts(self) -> dict[str, str]:
        """Read on first use, since a command imports many more of these than it runs."""
        text = Path(self._module_file).with_suffix(".sql").read_text(encoding="utf-8")
        _, *parts = re.split(r"^-- name: (\w+)\n", _COMMENT.sub("", text), flags=re.MULTILINE)
        return {name: body.strip().removesuffix(";") for name, body in zip(parts[::2], parts[1::2], strict=True)}

    def compose(self, statement: str, /, **pieces: sql.Composable) -> sql.Composed:
        return sql.SQL(self._texts[statement]).format(**pieces)

    def run(self, db: Connection, statement: str, /, **arguments: Any) -> psycopg.Cursor[Any]:
        pieces = {name: value for name, value in arguments.items() if isinstance(value, sql.Composable)}
        values = {
            name: Json(value) if isinstance(value, dict) else value
            for name, value in arguments.items()
            if name not in pieces
        }
        text = self._texts[statement]
        # Planning the ledger's small statements costs more than running them. Nothing else is prepared, since a
        # user's table may change its columns under a plan.
        db.prepare_threshold = PREPARED_AFTER if not pieces and "intakt_ledger." in text else None
        try:
            return db.execute(self.compose(statement, **pieces), values if "%(" in text else None)
        finally:
            db.prepare_threshold = None

    def value(self, db: Connection, statement: str, /, **arguments: Any) -> Any:
        """The first column of the first row, or None without a row."""
        row = self.run(db, statement, **arguments).fetchone()
        return None if row is None else row[0]


def names(columns: Iterable[str], table: str | None = None) -> sql.Composed:
    prefix = [table] if table else []
    return sql.SQL(", ").join(sql.Identifier(*prefix, column) for column in columns)


def all_of(conditions: Iterable[sql.Composable]) -> sql.Composed:
    return sql.SQL(" and ").join(list(conditions) or [sql.SQL("true")])
