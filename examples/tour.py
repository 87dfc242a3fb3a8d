"""Loads three small exports and reads them back, in a scratch home that is removed afterwards."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from intakt import Intakt

QUERY = '"select site, name, speed_limit from sites order by site"'
STEPS = [
    ("A first export makes the table.", "load sites-monday.csv --into sites --key site --mode snapshot"),
    ("The same bytes again, under another name, change nothing.", "load sites-tuesday.csv --into sites"),
    ("A corrected export is written as its difference.", "load sites-corrected.csv --into sites"),
    ("This is the difference.", "diff sites 1 2"),
    ("The table now.", f"sql {QUERY}"),
    ("The table as it stood after the first write.", f"sql {QUERY} --at 1"),
    ("Where the wrong speed limit came from.", "why sites 102 --at 1"),
]


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="intakt-tour-") as home:
        # The tour must not reach the database or the archive of whoever runs it.
        env = {name: value for name, value in os.environ.items() if not name.startswith("INTAKT_")}
        try:
            for remark, command in STEPS:
                print(f"\n# {remark}\n$ intakt {command}", flush=True)
                program = [sys.executable, "-m", "intakt", *shlex.split(command)]
                if status := subprocess.call(program, cwd=Path(__file__).parent, env=env | {"INTAKT_HOME": home}):
                    sys.exit(status)
        finally:
            Intakt(home).stop_database()
    print("\nTo load your own files, run `. .venv/bin/activate` and see docs/tutorial/start.md.")


if __name__ == "__main__":
    main()
