"""Times `intakt load` against `psql \\copy` of the same rows: whole processes, one server, one run, medians."""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import psycopg

import intakt
from intakt import Intakt
from intakt.db.launcher import packaged_programs

INTAKT = [sys.executable, "-m", "intakt"]
BASELINE = "psql \\copy"
FEW, FEW_INTO_SMALL = "CSV, 1,000 rows into that table", "CSV, 1,000 rows into a table of 10,000"
SCAN, OLD_SCAN = "a scan of the current table", "a scan at the first write"
COMPARED = {FEW: FEW_INTO_SMALL, OLD_SCAN: SCAN}
DLT = ["dlt[postgres,parquet]==1.31.0", "pandas"]
CORRECTIONS = 20
SCANS = 9

# In a process of its own: a child's peak memory starts from that of its parent.
GENERATE = """
import json, sys
from pathlib import Path
from workload import COLUMNS, corrections, milkings, recounted
from writers import WRITERS
folder, rows, wanted = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3].split(",")
WRITERS["csv"](milkings(rows, revision=1), folder / "corrected.csv")
WRITERS["csv"](recounted(rows), folder / "recounted.csv")
WRITERS["csv"](milkings(rows, first=rows), folder / "further.csv")
WRITERS["csv"](milkings(1_000, revision=2), folder / "few.csv")
WRITERS["csv"](milkings(10_000, revision=1), folder / "small.csv")
for revision in range(1, int(sys.argv[4]) + 1):
    WRITERS["csv"](corrections(rows, revision), folder / f"correction-{revision}.csv")
formats = WRITERS if wanted == ["all"] else dict.fromkeys(["csv", *wanted])
options = {name: WRITERS[name](milkings(rows), folder / f"first.{name}") or [] for name in formats}
if "parquet" in formats:
    WRITERS["parquet"](milkings(rows, revision=1), folder / "corrected.parquet")
print(json.dumps([COLUMNS, options]))
"""


class Measure(NamedTuple):
    seconds: float
    megabytes: float = 0


class Bench:
    def __init__(self, folder: Path, rows: int, formats: str, corrections: int) -> None:
        self.folder, self.rows = folder, rows
        self.measures: dict[str, list[Measure]] = defaultdict(list)
        generated = subprocess.check_output(
            [sys.executable, "-c", GENERATE, folder, str(rows), formats, str(corrections)], cwd=Path(__file__).parent
        )
        self.columns, self.formats = json.loads(generated)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("INTAKT_")}
        self.env["INTAKT_HOME"] = str(folder / "home")
        self.url = subprocess.check_output([*INTAKT, "db", "url"], env=self.env, text=True).strip()
        self.psql = [str(packaged_programs() / "psql"), "-XqAt", "-v", "ON_ERROR_STOP=1", self.url, "-c"]

    def round(self, number: int) -> None:
        columns = ", ".join(f"{name} {type_}" for name, type_ in self.columns.items())
        self.sql(f"create table plain_{number} ({columns})")
        self.time(BASELINE, "first.csv", [*self.psql, f"\\copy plain_{number} from first.csv csv header"])
        further = f"\\copy plain_{number} from further.csv csv header"
        self.time(f"{BASELINE} of new rows into that table", "further.csv", [*self.psql, further])
        self.sql(f"drop table plain_{number}")
        self.load("CSV, first load", "first.csv", f"csv_{number}", new=self.rows)
        self.load("CSV, 1% of rows changed", "corrected.csv", f"csv_{number}", changed=self.rows // 100)
        self.load("CSV, a known file again", "corrected.csv", f"csv_{number}", status="duplicate")
        self.load(FEW, "few.csv", f"csv_{number}", changed=20)
        self.load("CSV, every row changed", "recounted.csv", f"csv_{number}", changed=self.rows)
        self.sql(f"vacuum analyze intakt_history.csv_{number}")
        self.load(None, "first.csv", f"longer_{number}", new=self.rows)
        self.load("CSV, as many new rows", "further.csv", f"longer_{number}", new=self.rows)
        self.load(None, "small.csv", f"small_{number}", new=10_000)
        self.load(FEW_INTO_SMALL, "few.csv", f"small_{number}", changed=20)
        for name, options in self.formats.items():
            if name != "csv":
                self.load(f"{name}, first load", f"first.{name}", f"{name}_{number}", *options, new=self.rows)
        if "parquet" in self.formats:
            self.load("parquet, 1% of rows changed", "corrected.parquet", f"parquet_{number}", changed=self.rows // 100)

    def dlt_round(self, number: int, python: Path) -> None:
        name, script = f"dlt_{number}", str(Path(__file__).resolve().with_name("dlt_load.py"))
        cases = [("first load", "first.csv", 0), ("1% of rows changed", "corrected.csv", self.rows // 100)]
        # Its merge uses NOT IN, which takes quadratic time once the hashes outgrow this.
        self.sql("alter role current_user set work_mem = '1GB'")
        for case, file, ended in cases:
            self.time(f"dlt, {case}", file, [str(python), script, file, name, self.url])
            counts = self.sql(f"select count(*), count(_dlt_valid_to) from {name}.milkings")
            if counts != f"{self.rows + ended}|{ended}":
                sys.exit(f"dlt, {case}: its rows and ended rows are {counts}")
            self.sql(f"vacuum analyze {name}.milkings")
        self.sql("alter role current_user reset work_mem")
        self.sql(f"set client_min_messages = warning; drop schema {name} cascade")

    def scans(self) -> None:
        first = self.load(None, "first.csv", "revised", new=self.rows)
        query, changed = "select count(*), sum(kg) from {}".format, self.rows // 100
        with psycopg.connect(self.url, autocommit=True, prepare_threshold=None) as db:
            at_first = db.execute(query("revised")).fetchall()
            for revision in range(1, CORRECTIONS + 1):
                self.load(None, f"correction-{revision}.csv", "revised", changed=changed)
            db.execute("vacuum analyze intakt_history.revised")
            for case, source in [(SCAN, "revised"), (OLD_SCAN, f"intakt_at.revised({first})")] * SCANS:
                started = time.perf_counter()
                answer = db.execute(query(source)).fetchall()
                self.measures[case].append(Measure(time.perf_counter() - started))
                if (answer == at_first) != (case == OLD_SCAN):
                    sys.exit(f"{case} gave {answer}, and the first write had {at_first}")

    def load(self, case: str | None, file: str, dataset: str, *options: str, **expected: object) -> int | None:
        if file.startswith(("first.", "small.")):  # so that no dataset finds its bytes stored for an earlier one
            for raw in (self.folder / "home/archive").rglob("*.zst"):
                raw.unlink()
        report = json.loads(
            self.time(case, file, [*INTAKT, "load", file, "--into", dataset, "--key=id", "--json", *options])
        )
        if report["skipped_values"] or any(report[name] != value for name, value in expected.items()):
            sys.exit(f"{case}: expected {expected}, got {report}")
        self.sql(f"vacuum analyze {dataset}")  # what autovacuum would do during a later case
        return report["write"]

    def time(self, case: str | None, file: str, command: list[str]) -> bytes:
        self.sql("checkpoint")
        os.sync()
        with (self.folder / file).open("rb") as content:  # so that every case finds its input in the page cache
            while content.read(1 << 20):
                pass
        started = time.perf_counter()
        with subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{case}: {' '.join(command)} failed")
        seconds, megabytes = time.perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        if case:
            self.measures[case].append(Measure(seconds, megabytes))
        return output

    def sql(self, statement: str) -> str:
        return subprocess.check_output([*self.psql, statement], text=True).strip()

    def print_table(self) -> None:
        medians = {case: statistics.median(m.seconds for m in found) for case, found in self.measures.items()}
        size = (self.folder / "first.csv").stat().st_size / 1e6
        print(f"{self.rows:,} rows, {size:.0f} MB of CSV, {os.cpu_count()} cores\n")
        print("| | seconds | least to most | ratio | peak MB |\n|---|---|---|---|---|")
        for case, seconds in medians.items():
            megabytes = max(measure.megabytes for measure in self.measures[case])
            peak = f"{megabytes:.0f}" if megabytes and not case.startswith(BASELINE) else ""
            times = sorted(measure.seconds for measure in self.measures[case])
            spread = f"{times[0]:.2f} to {times[-1]:.2f}"
            print(f"| {case} | {seconds:.2f} | {spread} | {seconds / medians[BASELINE]:.2f} | {peak} |")
        for case, other in COMPARED.items():
            if case in medians:
                print(f"\n{case}: {medians[case] / medians[other]:.2f} times {other}")


def dlt_python(folder: Path) -> Path:
    """The interpreter of dlt's own environment, which is made if it is not there."""
    python = folder.resolve() / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *DLT], check=True)
    return python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="a multiple of 100, from 1,000")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--formats", default="csv", help="suffixes with commas between them, or `all`")
    parser.add_argument(
        "--scans", action="store_true", help=f"also scan, after {CORRECTIONS} loads that each change 1%%"
    )
    parser.add_argument("--dlt", type=Path, metavar="FOLDER", help="also run dlt, from a virtual environment there")
    arguments = parser.parse_args()
    dlt = arguments.dlt and dlt_python(arguments.dlt)
    compileall.compile_dir(Path(intakt.__file__).parent, quiet=1)  # as an installation does
    with tempfile.TemporaryDirectory(prefix="intakt-benchmark-") as name:
        try:
            bench = Bench(Path(name), arguments.rows, arguments.formats, CORRECTIONS * arguments.scans)
            for number in range(arguments.rounds):
                bench.round(number)
                if dlt:
                    bench.dlt_round(number, dlt)
            if arguments.scans:
                bench.scans()
            bench.print_table()
        finally:
            Intakt(Path(name) / "home").stop_database()


if __name__ == "__main__":
    main()
