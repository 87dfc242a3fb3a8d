"""A replica beside PostgreSQL's own tools, between the same two servers in one run. For Linux."""

import argparse
import io
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
from workload import COLUMNS, milkings

from intakt.db.launcher import packaged_programs

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support.postgres import external_server, program

INTAKT = [sys.executable, "-m", "intakt"]
PSQL = [str(packaged_programs() / "psql"), "-XqAt", "-v", "ON_ERROR_STOP=1"]
PGBENCH_TABLES = ", ".join(f"pgbench_{name}" for name in ("accounts", "tellers", "branches", "history"))
TICK_SECONDS = 0.01
# In a process of its own: a child's peak memory starts from that of its parent.
MEASURE = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stderr=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss / 1024)
sys.exit(bool(status))
"""


def sql(url: str, *statements: str) -> object:
    """The first value that the last statement gives."""
    with psycopg.connect(url, autocommit=True) as db:
        cursor = [db.execute(statement.encode()) for statement in statements][-1]
        return cursor.fetchall()[0][0] if cursor.description else None


def await_value(url: str, query: str, wanted: object) -> None:
    with psycopg.connect(url, autocommit=True) as db:
        while db.execute(query.encode()).fetchall() != [(wanted,)]:
            time.sleep(5 * TICK_SECONDS)


class Bench:
    """Each case has a new database on both servers."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder, self._made = folder, 0
        self._servers = [
            stack.enter_context(external_server(settings=settings, programs=packaged_programs(), is_durable=True))
            for settings in ({"wal_level": "logical"}, {})
        ]

    def new_databases(self, *, source: bool = True) -> None:
        self._made += 1
        urls = []
        for server in self._servers:
            sql(server.socket_url(), f"create database case_{self._made}")
            urls.append(server.socket_url().replace("/postgres?", f"/case_{self._made}?"))
        self.source, self.target = urls[0] if source else self.source, urls[1]
        feed = {"source": {"type": "replica", "url": self.source}, "into": "shop"}
        (self.folder / "intakt.yaml").write_text(json.dumps({"feeds": {"shop": feed}}))
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("INTAKT_")}
        self.env |= {"INTAKT_HOME": str(self.folder / f"home-{self._made}"), "INTAKT_DATABASE_URL": self.target}
        self.intakt("jobs")  # the first command makes the ledger's tables

    def intakt(self, *arguments: str) -> None:
        subprocess.run([*INTAKT, *arguments], cwd=self.folder, env=self.env, check=True, capture_output=True)

    def measure(self, *command: str) -> tuple[float, float]:
        """Seconds and peak megabytes."""
        self.settle()
        said = subprocess.check_output([sys.executable, "-c", MEASURE, *command], cwd=self.folder, env=self.env)
        seconds, megabytes = map(float, said.split())
        return seconds, megabytes

    def settle(self) -> None:
        for url in (self.source, self.target):
            sql(url, "checkpoint")
        os.sync()

    def first_copy(self, rows: int, rounds: int) -> str:
        self.new_databases()
        table = f"create table milkings ({', '.join(f'{name} {type_}' for name, type_ in COLUMNS.items())})"
        with psycopg.connect(self.source, autocommit=True) as db:
            db.execute(table.encode())
            with db.cursor().copy("copy milkings from stdin (format csv)") as copy:
                for frame in milkings(rows):
                    frame.write_csv(text := io.BytesIO(), include_header=False)
                    copy.write(text.getvalue())
            db.execute("vacuum analyze milkings")
        piped, own, peaks = [], [], []
        for _ in range(rounds):
            self.new_databases(source=False)
            sql(self.target, table)
            pipe = '"${@:3}" "$1" -c "copy milkings to stdout" | "${@:3}" "$2" -c "copy milkings from stdin"'
            piped.append(self.measure("bash", "-o", "pipefail", "-c", pipe, "-", self.source, self.target, *PSQL)[0])
            seconds, peak = self.measure(*INTAKT, "run", "--once")
            own, peaks = [*own, seconds], [*peaks, peak]
            self.expect_equal("select sum(hashtext(row({})::text)) from {}milkings", ", ".join(COLUMNS))
            self.intakt("release", "shop")
            sql(self.target, "drop table milkings", "drop schema shop cascade")
        ratio = statistics.median(ours / theirs for ours, theirs in zip(own, piped, strict=True))
        return (
            f"first copy of {rows:,} rows: {ratio:.2f} times the pipe "
            f"({statistics.median(own):.1f} s and {statistics.median(piped):.1f} s), at most {max(peaks):.0f} MB"
        )

    def backlog(self, scale: int, transactions: int) -> tuple[str, float]:
        """With the replica's transactions a second."""
        self.new_databases()
        for url, steps in ((self.source, "dtgvp"), (self.target, "dtp")):
            self.pgbench("-i", "-q", "-s", str(scale), "-I", steps, url=url)
        sql(self.source, f"create publication own for table {PGBENCH_TABLES}")
        sql(self.target, f"create subscription own connection '{self.source}' publication own")
        await_value(self.target, "select count(*) from pg_subscription_rel where srsubstate <> 'r'", 0)
        sql(self.target, "alter subscription own disable")
        self.intakt("run", "--once")
        self.pgbench("-n", "-c", "2", "-M", "prepared", "-t", str(transactions // 2))
        sql(self.target, "vacuum analyze")
        self.settle()

        is_running = "select count(*) from pg_stat_subscription where pid is not null"
        sql(self.target, "alter subscription own enable")
        await_value(self.target, is_running, 1)
        started = time.perf_counter()
        await_value(self.target, "select count(*) from pgbench_history", transactions // 2 * 2)
        theirs = time.perf_counter() - started
        sql(self.target, "drop subscription own")
        ours = self.measure(*INTAKT, "run", "--once")[0]
        self.expect_equal("select sum(hashtext(row({})::text)) from {}pgbench_accounts", "aid, abalance")
        said = (
            f"a backlog of {transactions:,} transactions: {theirs / ours:.2f} of the subscription's rate "
            f"({transactions / ours:,.0f} and {transactions / theirs:,.0f} a second)"
        )
        return said, transactions / ours

    def latency(self, rate: float, seconds: int) -> str:
        """A transaction counts from its start, which pgbench stores, until a query finds it."""
        newest = "select max(_write_id), count(*) from shop.pgbench_history where _write_id > %s"
        delays = """select array_agg(extract(epoch from %s - mtime)::float8) from shop.pgbench_history
                    where _write_id > %s and _write_id <= %s"""
        sql(self.target, "create index on shop.pgbench_history (_write_id)")
        with self._running(), psycopg.connect(self.target, autocommit=True) as db:
            before, sightings, found = sql(self.source, "select count(*) from pgbench_history"), [], 0
            seen = sql(self.target, "select max(_write_id) from shop.pgbench_history")
            load = self.pgbench("-n", "-c", "2", "-M", "prepared", "-R", str(rate), "-T", str(seconds), waits=False)
            total = None
            while total is None or found < total:
                latest, count = db.execute(newest, [seen]).fetchall()[0]
                if count:
                    sightings.append((db.execute("select localtimestamp").fetchall()[0][0], seen, latest))
                    seen, found = latest, found + count
                if total is None and load.poll() is not None:
                    total = sql(self.source, f"select count(*) - {before} from pgbench_history")
                time.sleep(TICK_SECONDS)
            late = sorted(each for sighting in sightings for each in db.execute(delays, sighting).fetchall()[0][0])
        return (
            f"at {len(late) / seconds:,.0f} transactions a second: half within {late[len(late) // 2]:.2f} s, "
            f"99% within {late[len(late) * 99 // 100]:.2f} s, all within {late[-1]:.2f} s"
        )

    def pgbench(self, *arguments: str, url: str | None = None, waits: bool = True) -> subprocess.Popen[bytes]:
        env = self.env | {"PGOPTIONS": "-c synchronous_commit=off" if waits else ""}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([program("pgbench"), *arguments, url or self.source], env=env, **quiet)
        if waits and process.wait():
            sys.exit(f"pgbench {' '.join(arguments)} failed")
        return process

    def expect_equal(self, query: str, columns: str) -> None:
        if sql(self.source, query.format(columns, "")) != sql(self.target, query.format(columns, "shop.")):
            sys.exit("the replica differs from its source")

    @contextmanager
    def _running(self) -> Iterator[None]:
        log = self.folder / "run.log"
        with log.open("w") as file:
            process = subprocess.Popen([*INTAKT, "run", "--port", "0"], cwd=self.folder, env=self.env, stderr=file)
        try:
            while not re.search('"state": ?"flowing"', log.read_text()):
                if process.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(TICK_SECONDS)
            yield
        finally:
            process.terminate()
            process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, default=1_000_000, help="of the first copy; 0 leaves it out")
    add("--rounds", type=int, default=5, help="of the first copy")
    add("--transactions", type=int, default=300_000, help="in the backlog; 0 leaves that and the latency out")
    add("--scale", type=int, default=10, help="pgbench's: 100,000 accounts each")
    add("--seconds", type=int, default=60, help="for how long the latency is measured")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="intakt-bench-") as folder, ExitStack() as stack:
        bench = Bench(Path(folder), stack)
        if arguments.rows:
            print(bench.first_copy(arguments.rows, arguments.rounds), flush=True)
        if arguments.transactions:
            said, rate = bench.backlog(arguments.scale, arguments.transactions)
            print(said, flush=True)
            print(bench.latency(rate / 10, arguments.seconds))


if __name__ == "__main__":
    main()
