"""Read-only queries, now or at an earlier write."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, time
from decimal import Decimal
from functools import partial
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader

from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UsageError
from intakt.ledger.as_of import Shadows, tokens_of
from intakt.schema.names import field_names, storable

SQL = Statements(__file__)
At = int | str | datetime
Parameters = Sequence[Any] | Mapping[str, Any] | None
_QUERY_WORDS = ("select", "with", "values", "table", "explain", "show", "(")
_BEYOND_PYTHON = ("date", "time", "timetz", "timestamp", "timestamptz", "interval", "bytea", "uuid")


class TimeLoader(Loader):
    """Python's time has no 24:00, so that one stays text."""

    def load(self, data: Buffer) -> time | str:
        text = bytes(data).decode()
        return text if text.startswith("24") else time.fromisoformat(text)


def with_exact_json(db: Connection) -> Connection:
    set_json_loads(partial(json.loads, parse_float=Decimal), db)
    return db


def write_number(db: Connection, at: At | None) -> int:
    """A write's number from a number or a time. A time with no zone is this computer's. None means the latest."""
    latest = int(SQL.value(db, "latest"))
    if isinstance(at, str):
        try:
            text = at.strip()
            at = int(text) if text.lstrip("-").isdecimal() else datetime.fromisoformat(text).astimezone()
        except (ValueError, OverflowError):
            raise UsageError(f"{at!r} is neither a write's number nor a time such as 2025-04-25T13:00.") from None
    if isinstance(at, datetime):
        return int(SQL.value(db, "write_at", moment=at.astimezone()))
    if at is not None and not 0 <= at <= latest:
        raise UsageError(f"there is no write {at}; the latest is {latest}. `intakt log` lists them.")
    return latest if at is None else at


def select(
    db: Connection, query: str, parameters: Parameters, at: At | None, *, times_as_text: bool
) -> Iterator[dict[str, Any]]:
    """Stream the rows of one statement."""
    _check_is_one_query(query)
    with db.transaction(force_rollback=True), db.cursor() as cursor:
        if at is not None:
            query = Shadows(db, write_number(db, at)).rewrite(query)
        SQL.run(db, "read_only")
        cursor.adapters.register_loader("time", TimeLoader)
        for type_ in _BEYOND_PYTHON * times_as_text:
            cursor.adapters.register_loader(type_, TextLoader)
        names: list[str] | None = None
        try:
            for row in cursor.stream(query, parameters, size=1000 if psycopg.capabilities.has_stream_chunked() else 1):
                names = names or field_names(column.name for column in cursor.description or [])
                yield dict(zip(names, row, strict=True))
        except psycopg.errors.ReadOnlySqlTransaction as error:
            raise _only_reads(str(error.diag.message_primary)) from None
        except (psycopg.ProgrammingError, psycopg.DataError) as error:
            raise IntaktError(_complaint(error, query)) from error


def _check_is_one_query(query: str) -> None:
    """A read-only transaction alone would let COPY write files and run programs."""
    if storable(query) != query:
        raise UsageError("the query holds a NUL or bytes that are not UTF-8. Save it as UTF-8.")
    words = [token[0].lower() for token in tokens_of(query)]
    while words[-1:] == [";"]:
        words.pop()
    if not words or words[0] not in _QUERY_WORDS:
        raise _only_reads(f"a query begins with SELECT, WITH or the like, not {words[0]!r}" if words else "it is empty")
    if ";" in words:
        raise IntaktError("`sql` takes one statement at a time. Run each on its own.")


def _only_reads(cause: str) -> IntaktError:
    return IntaktError(f"`sql` only reads: {cause}. For other statements, open psql at `intakt db url`.")


def _complaint(error: psycopg.Error, query: str) -> str:
    cause = error.diag.message_primary or str(error).strip().split("\n")[0]
    if error.diag.statement_position and "\n" in query.strip():
        line = query.count("\n", 0, int(error.diag.statement_position) - 1) + 1
        cause += f", in line {line}"
    missing = "`intakt log` shows the datasets." if isinstance(error, psycopg.errors.UndefinedTable) else ""
    return f"the query failed: {cause}. {error.diag.message_hint or missing}".strip()
