"""Times loading dicts from a generator against the same rows as JSON Lines: whole processes, one server, medians."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = """
import json, resource, sys
from collections import deque
from datetime import date, datetime, timedelta
from decimal import Decimal
from intakt import Intakt

def milkings(count):
    for n in range(count):
        yield {
            "id": n, "farm": n % 300, "tag": f"NL{n * 7919 % 10**9:09}",
            "milked_at": datetime(2025, 1, 1) + timedelta(seconds=n * 29), "calved": date(2020, 1 + n % 12, 1 + n % 28),
            "kg": Decimal(n % 5000).scaleb(-2), "fat": Decimal(n % 9000).scaleb(-3), "complete": n % 2 == 0,
            "device": ("robot a", "parlour", "hand")[n % 3], "cells": n % 999,
        }

case, count, dataset = sys.argv[1], int(sys.argv[2]), sys.argv[3]
if case == "write":
    from intakt.plugin import to_json
    with open("rows.jsonl", "wb") as file:
        file.writelines(to_json(row) + b"\\n" for row in milkings(count))
elif case == "making them":
    deque(milkings(count), 0)
else:
    (report,) = Intakt().load("rows.jsonl" if case == "JSON Lines" else milkings(count), dataset, key="id")
    assert (report.new, report.skipped_values) == (count, 0), report
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
"""


def run(case: str, rows: int, dataset: str = "") -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    for raw in Path(".intakt/archive").rglob("*.zst"):  # so that no load finds its bytes stored
        raw.unlink()
    started = time.perf_counter()
    megabytes = float(subprocess.check_output([sys.executable, "-c", PROGRAM, case, str(rows), dataset]))
    return time.perf_counter() - started, megabytes


def measure(rows: int, rounds: int) -> None:
    run("write", rows)
    run("dicts", 10, "first")
    cases = ("JSON Lines", "making them", "dicts")
    found = [[run(case, rows, f"t{round_}_{n}") for n, case in enumerate(cases)] for round_ in range(rounds)]
    lines, making, dicts = (statistics.median(each[n][0] for each in found) for n in range(len(cases)))
    making -= run("making them", 0)[0]
    print(f"JSON Lines {lines:.1f} s, making the dicts {making:.1f} s, loading them {dicts:.1f} s")
    print(f"dicts, less the time to make them: {(dicts - making) / lines:.2f} times JSON Lines")
    print(f"peak MB: {found[0][2][1]:.0f}, and {run('dicts', 4 * rows, 'large')[1]:.0f} for four times the rows")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("INTAKT_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        os.chdir(scratch)
        try:
            measure(arguments.rows, arguments.rounds)
        finally:
            subprocess.run([sys.executable, "-m", "intakt", "db", "stop"], check=False)


if __name__ == "__main__":
    main()
