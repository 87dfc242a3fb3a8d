"""A table's rows in a temporary file, on their way into a new or emptied table."""

import tempfile
from contextlib import ExitStack

from psycopg import sql

from intakt.archive.archive import chunks_of
from intakt.db.statements import Connection, Statements, names

SQL = Statements(__file__)


class RowFile:
    def __init__(self, db: Connection, files: ExitStack, rows: sql.Composable, columns: list[str]) -> None:
        """`rows` is a query that gives these columns. The file lasts as long as `files`."""
        self._db, self._columns = db, columns
        self._text = files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with db.cursor().copy(SQL.compose("dump", rows=rows)) as copy:
            self._text.writelines(copy)

    def load(self, relation: sql.Identifier) -> None:
        """Frozen rows are visible to a snapshot that is older than this transaction."""
        self._text.seek(0)
        with self._db.cursor().copy(SQL.compose("load", relation=relation, columns=names(self._columns))) as copy:
            for chunk in chunks_of(self._text):
                copy.write(chunk)
