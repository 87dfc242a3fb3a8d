"""A database, an archive and a folder of one test's own."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress

import psycopg

from intakt import Intakt, LoadError
from intakt.archive.store import DiskStore
from intakt.db.connection import Database
from intakt.zstd import ZstdFile

COMMAND = [sys.executable, "-m", "intakt"]


class Place:
    def __init__(self, folder, url, home="home"):
        self.folder, self.url, self.home = folder, url, folder / home
        self.store = DiskStore(self.home / "archive")
        self._sessions = []

    @property
    def api(self):
        return Intakt(self.home, database_url=self.url)

    def file(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def declare(self, yaml):
        """Write intakt.yaml, in which `yaml` is the declaration of the dataset `t`."""
        self.file("intakt.yaml", "datasets:\n  t: " + yaml.strip().replace("\n", "\n    "))

    def load(self, content, into="t", *, name="data.csv", **arguments):
        """Load `content` as a file, and return its report, whether it was written or not."""
        try:
            return self.api.load(self.file(name, content), into, **arguments)[0]
        except LoadError as error:
            return error.reports[0]

    def rows(self, query, at=None):
        """The rows as tuples, in a fixed order."""
        return sorted((tuple(row.values()) for row in self.api.sql(query, at=at)), key=repr)

    def texts(self, *columns, dataset="t"):
        """The columns as PostgreSQL prints them, in the order of delivery. One column gives a flat list."""
        listed = ", ".join(f'"{column}"::text' for column in columns)
        rows = [
            tuple(row.values()) for row in self.api.sql(f"select {listed} from {dataset} order by _delivery, _position")
        ]
        return [row[0] for row in rows] if len(columns) == 1 else rows

    def types(self, dataset="t"):
        query = """select attname, format_type(atttypid, atttypmod) as type from pg_attribute
                   where attrelid = %s::regclass and attnum > 0 and not attisdropped and attname !~ '^_'
                   order by attnum"""
        short = {"timestamp without time zone": "timestamp", "timestamp with time zone": "timestamptz"}
        short["time without time zone"] = "time"
        return {row["attname"]: short.get(row["type"], row["type"]) for row in self.api.sql(query, [dataset])}

    def skips(self, dataset="t"):
        return sorted(((s.position, s.field, s.text, s.reason) for s in self.api.skips(dataset)), key=repr)

    def stored_text(self):
        """All that is in the archive and in the books."""
        parts = []
        for path in filter(lambda path: path.is_file(), (self.home / "archive").rglob("*")):
            with ZstdFile(path) if path.suffix == ".zst" else path.open("rb") as file:
                parts.append(file.read().decode(errors="replace"))
        for (table,) in self.execute("select tablename from pg_tables where schemaname = 'intakt_ledger'"):
            parts.append(str(self.execute(f"select t::text from intakt_ledger.{table} t")))
        return "".join(parts)

    def session(self):
        """A connection as Intakt makes them, closed when the test ends."""
        self._sessions.append(Database(self.home, self.url, lambda: self.store).connect())
        return self._sessions[-1]

    def execute(self, statement):
        """Run SQL as a user would in psql."""
        with psycopg.connect(self.url, autocommit=True) as db:
            cursor = db.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def tamper(self, statement, *parameters):
        """Run SQL past the triggers that guard datasets, as an administrator can."""
        with psycopg.connect(self.url, autocommit=True, options="-c session_replication_role=replica") as db:
            db.execute(statement, parameters or None)

    @property
    def env(self):
        return {**os.environ, "INTAKT_HOME": str(self.home), "INTAKT_DATABASE_URL": self.url or ""}

    def start(self, *arguments, env=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [*COMMAND, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=self.env | (env or {}), text=True, **pipes | options)

    def cli(self, *arguments, status=0, stdin=None, **options):
        """Run the command in a process of its own, and check its exit status."""
        process = self.start(*arguments, stdin=subprocess.PIPE, **options)
        out, err = process.communicate(stdin, timeout=180)
        assert "Traceback" not in err and "unexpected" not in err, err
        assert process.returncode == status, err
        return subprocess.CompletedProcess(arguments, status, out, err)

    def json(self, *arguments, **options):
        return [json.loads(line) for line in self.cli(*arguments, "--json", **options).stdout.splitlines()]

    def close(self):
        for session in self._sessions:
            with suppress(psycopg.Error):
                session.close()


def wait_until(condition, what, seconds=60):
    """Poll for something that another process brings about. The limit only ends a test that has already failed."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return found
