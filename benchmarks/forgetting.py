"""Times forgetting one person after few and after many deliveries, and what masks and forgotten people cost a load."""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from intakt import Intakt

FEW, ROWS, ROUNDS = 100, 10, 5
MASKS = "datasets: {masked: {columns: {mail: {mask: hash}, street: {mask: drop}}}}"


def people(path: Path, first: int, count: int) -> Path:
    rows = (f"{n},person{n}@example.org,{n} Elm Street,{n % 90}\n" for n in range(first, first + count))
    path.write_text("id,mail,street,age\n" + "".join(rows))
    return path


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def forget(intakt: Intakt, dataset: str, column: str, number: int, tenant: str) -> None:
    value = number if column == "id" else f"person{number}@example.org"
    if len(intakt.forget(dataset, {column: value}, tenant=tenant).files) != 1:
        raise SystemExit(f"{value} should have been in one file")


def after_many_deliveries(intakt: Intakt, folder: Path, many: int) -> None:
    taken = {}
    for count in (FEW, many):
        files = [people(folder / f"{count}-{number}.csv", number * ROWS, ROWS) for number in range(count)]
        intakt.load(files, name := f"people_{count}", key="id", tenant=name)
        for first, column in enumerate(("id", "mail")):
            numbers = ((first * ROUNDS + each) * ROWS for each in range(ROUNDS))
            taken[count, column] = statistics.mean(  # a median would hide one bad query plan
                seconds(partial(forget, intakt, name, column, number, name)) for number in numbers
            )
    for column in ("id", "mail"):
        few, more = taken[FEW, column], taken[many, column]
        print(
            f"by {column}, after {many:,} deliveries against {FEW}: {more / few:.1f} ({few:.2f} s, then {more:.2f} s)"
        )


def against_a_plain_load(intakt: Intakt, folder: Path, rows: int) -> None:
    first, second = (people(folder / f"{start}.csv", start, rows) for start in (0, rows))
    load = {name: partial(intakt.load, into=name, key="id", tenant=name) for name in ("plain", "masked", "screened")}
    load["screened"](first)
    plain = seconds(partial(load["plain"], first))
    print(f"{rows:,} rows, against their plain load ({plain:.1f} s)")
    print(f"  a load with two masks: {seconds(partial(load['masked'], first)) / plain:.1f}")
    print(
        f"  forgetting one of them: {seconds(partial(forget, intakt, 'screened', 'mail', 7, 'screened')) / plain:.1f}"
    )
    if intakt.sql("select 1 as found from masked where mail ~ '@' or street is not null limit 1"):
        raise SystemExit("the masks were not applied")
    screened, unscreened = (seconds(partial(load[name], second)) for name in ("screened", "plain"))
    print(f"a further load once somebody is forgotten, against the same with nobody: {screened / unscreened:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deliveries", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=500_000)
    arguments = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("INTAKT_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch)).chmod(0o755)
        os.chdir(folder)
        (folder / "intakt.yaml").write_text(MASKS)
        intakt = Intakt(folder / "home")
        try:
            after_many_deliveries(intakt, folder, arguments.deliveries)
            against_a_plain_load(intakt, folder, arguments.rows)
        finally:
            intakt.stop_database()


if __name__ == "__main__":
    main()
