"""Times changes of schema and an adoption, and the longest that a reader waits meanwhile, against COPY of the rows."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psycopg
from workload import COLUMNS, milkings
from writers import WRITERS

from intakt import Intakt

DEPENDENTS = """
create table notes as select id from milkings; alter table notes add foreign key (id) references milkings;
create materialized view kept as select id, calved from milkings"""
KEYLESS = "alter table plain drop constraint plain_pkey, alter id drop not null"
PUBLISHED = "drop table notes; drop materialized view kept; create publication everything for all tables"


def beside_a_reader(url: str, table: str, change: Callable[[], object]) -> tuple[float, float]:
    """The seconds of the change, and of the slowest read."""
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as db, ThreadPoolExecutor(1) as thread:
        started, longest, running = time.perf_counter(), 0.0, thread.submit(change)
        while not running.done():
            asked = time.perf_counter()
            db.execute(f"select from {table} limit 1")
            longest = max(longest, time.perf_counter() - asked)
            time.sleep(0.05)
        running.result()
        return time.perf_counter() - started, longest


def measure(intakt: Intakt, file: Path) -> None:
    url = intakt.database_url()
    with psycopg.connect(url, autocommit=True) as db:
        db.execute(f"create table plain ({', '.join(f'{name} {type_}' for name, type_ in COLUMNS.items())})")
        started = time.perf_counter()
        with db.cursor().copy("copy plain from stdin csv header") as copy, file.open("rb") as content:
            while chunk := content.read(1 << 20):
                copy.write(chunk)
        baseline = time.perf_counter() - started
    intakt.load(file, "milkings", key="id")
    print(f"COPY: {baseline:.1f} s\n\n| | whole | a reader's longest wait |\n|---|---|---|")
    retype, rekey = partial(intakt.retype_column, "milkings", "calved"), partial(intakt.change_key, "milkings")
    for case, table, before, change in (
        ("a date becomes a timestamp", "milkings", "", partial(retype, "timestamp")),
        ("a key that many records share", "milkings", "", partial(rekey, "farm,calved")),
        ("a key under which they come back", "milkings", "", partial(rekey, "id")),
        ("a new type, under a foreign key and a materialized view", "milkings", DEPENDENTS, partial(retype, "date")),
        ("a new type, in a published table", "milkings", PUBLISHED, partial(retype, "timestamp")),
        ("adopting a published table that has no key", "plain", KEYLESS, partial(intakt.adopt, "plain", key="id")),
    ):
        with psycopg.connect(url, autocommit=True) as db:
            db.execute(before.encode())
        whole, waited = beside_a_reader(url, table, change)
        print(f"| {case} | {whole / baseline:.1f} | {waited / baseline:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    for name in [name for name in os.environ if name.startswith("INTAKT_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        WRITERS["csv"](milkings(rows), file := Path(scratch, "milkings.csv"))
        intakt = Intakt(Path(scratch, "home"))
        try:
            measure(intakt, file)
        finally:
            intakt.stop_database()


if __name__ == "__main__":
    main()
