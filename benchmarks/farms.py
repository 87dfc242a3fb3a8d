"""Times a day of many farms against `psql \\copy` of as many observations: one server, one run, medians.

Each farm's report of robot milkings is archived and queued in a feed of its own, and read by the DelPro adapter. The
clock starts before the worker processes do. It is read twice: when the last report is written ("stored"), and when the
last step has followed ("derived"). A step that a worker takes before the last report is inside both figures.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psycopg

from intakt import Intakt
from intakt.db.launcher import packaged_programs

FIRST_DAY = date(2025, 7, 1)  # so that the last case writes the last days of a full month
QUARTERS = ("LF", "RF", "LR", "RR")
MEASURES = {"Yield": (1, 5), "Mean Flow": (0.4, 1.2), "Peak Flow": (1.2, 2), "Conductivity": (4, 6), "Blood": (0, 9)}
HEADER = [
    *("Animal Number", "Group Number", "Lactation Number", "Days In Milk", "Device Name", "Begin Time", "End Time"),
    *("Milk duration (mm:ss)", "Yield", "Incomplete", "Teats Not Found"),
    *(f"{measure} {quarter}" for measure in (*MEASURES, "Kickoff") for quarter in QUARTERS),
]
OBSERVATIONS_A_MILKING = 34
CALVING_INTERVAL = 400
OPTIONS = {"milk_unit": "kg", "blood_unit": "ppm", "timezone": "Europe/Amsterdam"}
PLAIN_KEY = "_tenant, source, source_record_key, part, type, context, body_site"
OPEN_JOBS = "select min(state) from intakt_ledger.jobs where state in ('dead', 'held', 'queued', 'running')"
FINISHED = """select extract(epoch from max(finished_at) filter (where kind = 'parse'))::float8,
                     extract(epoch from max(finished_at))::float8 from intakt_ledger.jobs"""
OBSERVATION_BYTES = "select sum(pg_total_relation_size(relid)) from pg_partition_tree('dairy.observations')"


def report(farm: int, days: Sequence[int], milkings: int) -> bytes:
    """Each cow is milked three times a day. The herd's calvings are spread over the year."""
    lines = [",".join(HEADER)]
    for day in days:
        chance, midnight = random.Random(f"{farm} {day}"), datetime.fromordinal(FIRST_DAY.toordinal() + day)
        for milking in range(milkings):
            cow, turn = divmod(milking, 3)
            calvings, in_milk = divmod(CALVING_INTERVAL * (cow % 4 + 2) + 4 * cow + farm + day, CALVING_INTERVAL)
            start = midnight + timedelta(hours=4 + 6 * turn, minutes=chance.randrange(300))
            values = [f"{chance.uniform(*limits):.2f}" for limits in MEASURES.values() for _ in QUARTERS]
            total = f"{sum(map(float, values[:4])):.2f}"
            row = [cow + 1, cow % 4 + 1, calvings, in_milk, f"robot {cow % 2}", start]
            row += [start + timedelta(minutes=7), "07:00", total, "", "", *values, *["Unchecked"] * 4]
            lines.append(",".join(map(str, row)))
    return "\n".join(lines).encode()


def peak_megabytes(process: subprocess.Popen) -> float:
    """From Linux's /proc, since the peak that `wait4` gives starts from that of the parent."""
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1e3


class Seconds(NamedTuple):
    stored: float
    derived: float
    copy: float
    bare_copy: float


class Bench:
    def __init__(self, folder: Path, farms: int, observations: int, workers: int) -> None:
        self.folder, self.farms, self.workers = folder, farms, workers
        self.milkings = -(-observations // OBSERVATIONS_A_MILKING)
        self.rows = farms * self.milkings * OBSERVATIONS_A_MILKING
        self.days = 0
        """Those from FIRST_DAY on that are stored."""
        self.megabytes = 0.0
        """The largest worker's peak in the last delivery."""
        self.intakt = Intakt(folder / "home")
        self.db = psycopg.connect(self.intakt.database_url(), autocommit=True)
        self.psql = [str(packaged_programs() / "psql"), "-Xq", "-v", "ON_ERROR_STOP=1", self.intakt.database_url()]

    def next_day(self) -> Seconds:
        """Time a day and its plain copies, and check that all of it is stored and derived."""
        seconds = self.deliver([self.days])
        day, self.days = FIRST_DAY + timedelta(self.days), self.days + 1
        counted = ("observations where true", "derivations where type = 'daily_yield'")
        found = [self.value(f"select count(*) from dairy.{rows} and day = '{day}'") for rows in counted]
        expected = [self.rows, self.farms * (self.milkings // 3)]  # a cow with one milking gets no daily yield
        if found != expected:
            sys.exit(f"expected {expected} observations and daily yields, and found {found}")
        return Seconds(*seconds, *self.copies(day))

    def store(self, days: int, earlier_months: int) -> None:
        """Whole days up to that number, and a tenth of a day in each earlier month, so that it has its partitions."""
        for start in range(self.days, days, 5):
            self.deliver(range(start, min(start + 5, days)))
        self.days = max(self.days, days)
        if earlier_months:
            self.deliver([round(-30.5 * month) for month in range(earlier_months, 0, -1)], self.milkings // 10 + 1)

    def deliver(self, days: Sequence[int], milkings: int | None = None) -> tuple[float, float]:
        reports = {f"farm-{farm}": report(farm, days, milkings or self.milkings) for farm in range(self.farms)}
        command, started = [sys.executable, "-m", "intakt", "worker"], self.settle()
        env = {**os.environ, "INTAKT_HOME": str(self.folder / "home")}
        workers = [subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) for _ in range(self.workers)]
        try:
            for farm, content in reports.items():
                name = f"{FIRST_DAY + timedelta(days[0])}.csv"
                self.intakt.load(
                    content, adapter="dairy.delpro_report", tenant=farm, name=name, options=OPTIONS, queue=True
                )
            while state := self.value(OPEN_JOBS):
                if state in ("dead", "held") or any(worker.poll() is not None for worker in workers):
                    sys.exit(f"a job or worker failed: {self.value('select min(error) from intakt_ledger.jobs')}")
                time.sleep(0.25)
            self.megabytes = max(map(peak_megabytes, workers))
        finally:
            for worker in workers:
                worker.terminate()
                worker.wait()
        stored, derived = self.db.execute(FINISHED).fetchone()
        return stored - started, derived - started

    def copies(self, day: date) -> list[float]:
        """The same observations in the reports' order, into an empty plain table with its key, and into one without."""
        columns = ", ".join(["_tenant", *(column.name for column in self.intakt.schema("dairy.observations").columns)])
        rows, file, seconds = f"select {columns} from dairy.observations", self.folder / "plain.csv", []
        self.run_psql(f"\\copy ({rows} where day = '{day}' order by _write_id, _position, {PLAIN_KEY}) to '{file}' csv")
        for keyed in (True, False):
            self.db.execute(f"create table plain as {rows} with no data")
            if keyed:
                self.db.execute(f"alter table plain add primary key ({PLAIN_KEY})")
            started = self.settle(vacuum=False)
            self.run_psql(f"\\copy plain from '{file}' csv")
            seconds.append(time.time() - started)
            self.db.execute("drop table plain")
        return seconds

    def settle(self, *, vacuum: bool = True) -> float:
        """Do what autovacuum and the checkpointer would have done since yesterday, and start the clock."""
        if vacuum:
            self.db.execute("vacuum analyze")
        self.db.execute("checkpoint")
        os.sync()
        return time.time()

    def run_psql(self, command: str) -> None:
        subprocess.run([*self.psql, "-c", command], check=True)

    def value(self, query: str):
        return self.db.execute(query).fetchone()[0]

    def print_case(self, case: str, rounds: int) -> Seconds:
        times = Seconds(*map(median, zip(*(self.next_day() for _ in range(rounds)), strict=True)))
        cells = [f"{s:.1f} s, {s / times.copy:.1f} ({s / times.bare_copy:.1f})" for s in (times.stored, times.derived)]
        peak = f"{self.megabytes:.0f}"
        print("|", " | ".join([case, f"{times.copy:.1f} s ({times.bare_copy:.1f} s)", *cells, peak]), "|", flush=True)
        return times

    def print_capacity(self, last: Seconds) -> None:
        observations = self.value("select count(*) from dairy.observations")
        sizes = {
            "in their table and its indexes": self.value(OBSERVATION_BYTES),
            "in the whole database": self.value("select pg_database_size(current_database())"),
            "in the archive": sum(path.stat().st_size for path in (self.folder / "home/archive").rglob("*.*")),
        }
        print(f"\nBytes for each of {observations:,} observations:")
        print(*(f"  {size / observations:.1f} {where}" for where, size in sizes.items()), sep="\n")
        core_seconds = last.derived * os.cpu_count() / self.farms
        print(f"A farm's day took {core_seconds:.2f} s of a core, database and steps included.")
        print(f"So a core that is always busy serves {86_400 / core_seconds:,.0f} farms that deliver once a day.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--farms", type=int, default=100)
    parser.add_argument("--observations", type=int, default=10_000, help="of one farm on one day")
    parser.add_argument("--rounds", type=int, default=3, help="days that are timed for each case but the first")
    parser.add_argument("--stored-days", type=int, default=28, help="each day needs 0.45 GB of disk")
    parser.add_argument("--earlier-months", type=int, default=12, help="that have partitions in the last case")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("INTAKT_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="intakt-benchmark-") as name:
        try:
            bench = Bench(Path(name), arguments.farms, arguments.observations, arguments.workers)
            print(f"{bench.rows:,} observations a day from {bench.farms} farms.")
            print(f"{bench.workers} workers and the database share {os.cpu_count()} cores.")
            print("Ratios are to \\copy into a table with the primary key (and to one with no index).\n")
            print("| | \\copy | stored | derived | a worker's peak MB |\n|---|---|---|---|---|")
            bench.print_case("new farms, in an empty database", 1)
            last = bench.print_case("the next days", arguments.rounds)
            if (months := arguments.earlier_months) or arguments.stored_days > bench.days:
                bench.store(arguments.stored_days, months)
                last = bench.print_case(f"{bench.days} days stored, and {months} earlier months", arguments.rounds)
            bench.print_capacity(last)
        finally:
            Intakt(Path(name) / "home").stop_database()


if __name__ == "__main__":
    main()
