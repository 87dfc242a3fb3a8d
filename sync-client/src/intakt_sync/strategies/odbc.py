"""Reading a vendor's database through ODBC: only SELECT statements, in a transaction that is never committed."""

import csv
import io
import re
import struct
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from importlib.resources import files
from typing import Any

from intakt_sync.plugin import Field, File, SourceError

ROWS_AT_ONCE = 2000
SQL_REAL = 7
CONNECT_SECONDS = 15
FIELDS_AT_FAULT = {"28000": "password", "IM002": "driver", "HYT00": "server"}  # by SQLSTATE
FIRST, LAST = datetime(1970, 1, 1), datetime(2200, 1, 1)
"""A time outside these is junk, or missing. Such rows are sent too, in a file of their own."""
SAMPLE_SPAN = timedelta(hours=2)
LOOK_BACK = Field("look_back_days", "Days to read again", default="14", hint="Corrections this far back are picked up.")


def fields(server: str, database: str, hint: str) -> tuple[Field, ...]:
    return (
        Field("server", "Database server", default=server, hint="The computer, and after \\ the SQL Server instance."),
        Field("database", "Database", default=database, hint=hint),
        Field("user", "User", required=False, hint="Leave it empty to use this Windows account."),
        Field("password", "Password", required=False, secret=True),
        Field("driver", "ODBC driver", required=False, hint="By default the newest for SQL Server."),
        Field("odbc_options", "More ODBC settings", required=False, hint="Such as TrustServerCertificate=yes"),
    )


class Database:
    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def columns(self, table: str) -> dict[str, int]:
        """Each column's ODBC type; none if there is no such table."""
        return {row[3]: row[4] for row in self._connection.cursor().columns(table=table).fetchall()}

    def row(self, query: str, *values: object) -> Any:
        return self._connection.cursor().execute(query, *values).fetchall()[0]

    def as_csv(self, table: str, query: str, *values: object) -> Iterator[bytes]:
        """The rows of a query for the columns of `table`. With no rows there is no header either."""
        types = self.columns(table)
        cursor = self._connection.cursor().execute(query, *values)
        names = [column[0] for column in cursor.description]
        writers, header = [_single if types.get(name) == SQL_REAL else _text for name in names], [names]
        while rows := cursor.fetchmany(ROWS_AT_ONCE):
            texts = ([write(value) for write, value in zip(writers, row, strict=True)] for row in rows)
            csv.writer(lines := io.StringIO()).writerows([*header, *texts])
            header = []
            yield lines.getvalue().encode()

    def packed(self, queries: Mapping[str, str], *values: object, lists_empty: bool = False) -> bytes | None:
        """A zip archive of each table's rows, for tables that belong together. The same rows give the same bytes."""
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for table in filter(self.columns, queries):
                if rows := b"".join(self.as_csv(table, queries[table], *values)):
                    archive.writestr(zipfile.ZipInfo(f"{table}.csv"), rows)
                elif lists_empty:
                    archive.writestr(zipfile.ZipInfo(f"{table}.csv"), self._header(table))
        return packed.getvalue() if archive.namelist() else None

    def emptied(self, tables: Iterable[str], name: str) -> File:
        """Says that a week has no rows in these tables. Its name is in its bytes too, so it is no other week's copy."""
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.comment = name.encode()
            for table in tables:
                archive.writestr(zipfile.ZipInfo(f"{table}.csv"), self._header(table))
        return File(name, [packed.getvalue()])

    def _header(self, table: str) -> str:
        csv.writer(line := io.StringIO()).writerow(self.columns(table))
        return line.getvalue()


def queries(name: str) -> dict[str, str]:
    """Those of a file in this package, by their `-- name:` lines."""
    text = files("intakt_sync.strategies").joinpath(name).read_text("utf-8")
    return dict(re.findall(r"-- name: (\w+)\n(?:--.*\n)*([^;]+);", text))


def look_back(answers: Mapping[str, str]) -> timedelta:
    if not re.fullmatch(r"[0-9]{1,4}", days := answers[LOOK_BACK.name]):
        raise SourceError("the days to read again must be a whole number, at most 9999.", field=LOOK_BACK.name)
    return timedelta(int(days))


def up_to(newest: datetime) -> tuple[datetime, datetime]:
    """The span of a sample."""
    return max(newest - SAMPLE_SPAN, FIRST), newest + timedelta(seconds=1)


def week_of(day: date) -> tuple[datetime, datetime]:
    monday = datetime.combine(day - timedelta(day.weekday()), time())
    return max(monday, FIRST), monday + timedelta(7)


def week_name(start: datetime) -> str:
    return f"{start:%G-W%V}"


def weeks_since(names: Iterable[str], since: datetime) -> list[tuple[datetime, datetime]]:
    """The spans of those of the named weeks that end after this time."""
    spans = (week_of(date.fromisoformat(f"{name}-1")) for name in sorted(names))
    return [(start, end) for start, end in spans if end > since]


@contextmanager
def connected(answers: Mapping[str, str]) -> Iterator[Database]:
    try:
        import pyodbc
    except ImportError as error:
        raise SourceError(f"ODBC does not load ({error}). On Linux, install unixodbc.") from None
    settings = connection_string(answers, pyodbc.drivers())
    try:
        connection = pyodbc.connect(settings, readonly=True, timeout=CONNECT_SECONDS)
    except pyodbc.Error as error:
        advice, field = "Check that it is running, and its name, user and password.", FIELDS_AT_FAULT.get(error.args[0])
        raise SourceError(f"cannot open the database: {error.args[-1]} {advice}", field=field) from None
    try:
        yield Database(connection)
    except pyodbc.Error as error:
        raise SourceError(f"cannot read the database: {error.args[-1]} Check that the user may read it.") from None
    finally:
        connection.close()


def connection_string(answers: Mapping[str, str], installed: list[str]) -> str:
    if re.search(r"(?i)(^|;)\s*(pwd|password)\s*=", answers["odbc_options"]):
        raise SourceError(
            "the ODBC settings are saved in a file. Give the password in its own field.", field="odbc_options"
        )
    driver = answers["driver"] or max((name for name in installed if "SQL Server" in name), key=_newness, default="")
    if not driver:
        raise SourceError(
            "no ODBC driver for SQL Server is installed. Install Microsoft's, or name another driver.", field="driver"
        )
    account = {"UID": answers["user"], "PWD": answers["password"]} if answers["user"] else {"Trusted_Connection": "yes"}
    settings = {"DRIVER": driver, "SERVER": answers["server"], "DATABASE": answers["database"], **account}
    return "".join(f"{name}={_quoted(value)};" for name, value in settings.items()) + answers["odbc_options"]


def _newness(driver: str) -> float:
    """In falling order: `ODBC Driver 18 for SQL Server`, `SQL Server Native Client 11.0`, `SQL Server`."""
    return int(number[0]) if (number := re.search(r"\d+", driver)) else 0


def _quoted(value: str) -> str:
    """Only where needed, since some drivers take braces off nothing but a password."""
    return value if re.fullmatch(r"[^;{}=\s]([^;{}=]*[^;{}=\s])?", value) else "{" + value.replace("}", "}}") + "}"


def _text(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    return value.hex() if isinstance(value, bytes) else value


def _single(value: float | None) -> object:
    """A 32-bit number arrives widened, 10.47 as 10.470000267028809. Give the shortest text that means the same."""
    if value is None:
        return None
    stored = struct.pack("f", value)
    shorter = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return next((each for each in shorter if abs(each) < 3.4e38 and struct.pack("f", each) == stored), value)
