"""Times the console's pages on a large installation: for staff, and for a member who has three farms."""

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
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import httpx
import polars as pl
import psycopg
from workload import milkings

from intakt import Intakt
from intakt.access import tokens
from intakt.demo import roads

ISSUER = "http://127.0.0.1:9"  # never called, since the sessions are made here
PEOPLE = ("staff@farm.test", "member@farm.test")
FARM, COWS, ROADS = "farm 4", 100, range(50_000)


def fill(intakt: Intakt, farms: int, rows: int, runs: int) -> None:
    """Each farm loads its share of one dataset, and then a correction of 1% that also has a skip."""
    first, second = (pl.concat(milkings(rows // farms, revision=revision)) for revision in (0, 1))
    corrections = second.filter(pl.col("id") % 100 == 1).cast({"fat": pl.String})
    corrections[0, "fat"] = "high"
    for frame in (first, corrections):
        content = io.BytesIO()
        frame.write_csv(content)
        for farm in range(farms):
            intakt.load(content.getvalue(), "milkings", key="id", tenant=f"farm {farm}", name=f"{len(frame)}.csv")
    for farm in range(farms):
        intakt.set_owner(f"farm {farm}", f"organisation {farm // 3}")
    intakt.grant(PEOPLE[0], "staff")
    intakt.grant(PEOPLE[1], ["records.read", "jobs.operate", "sources.manage"], organisation="organisation 1")
    with psycopg.connect(intakt.database_url(), autocommit=True, cursor_factory=psycopg.ClientCursor) as db:
        db.execute(Path(__file__).with_suffix(".sql").read_text(), {"runs": runs})
        db.execute("vacuum analyze")


def fill_packs(intakt: Intakt, home: Path) -> None:
    """The member's farm gets a year of a herd, a map of many roads, and the demo's pipelines with a page of runs."""
    starts = pl.datetime_range(datetime(2025, 1, 1, 5), datetime(2025, 12, 31, 23), "12h", eager=True)
    herd = pl.DataFrame({"Begin Time": starts}).join(pl.DataFrame({"Animal Number": range(1, COWS + 1)}), how="cross")
    report = herd.with_columns(Yield=10 + pl.int_range(pl.len()) % 7).write_csv(datetime_format="%F %T")
    options = {"timezone": "UTC", "milk_unit": "kg"}
    intakt.load(report.encode(), adapter="dairy.delpro_report", tenant=FARM, name="year.csv", options=options)
    corners = ((145 + n % 200 / 500, n // 200 / 500 - 38) for n in ROADS)
    lines = (", ".join(f"{east + k / 4000:.6f} {north:.6f}" for k in range(9)) for east, north in corners)
    streets = pl.DataFrame({"id": ROADS, "wkt": [f"LINESTRING ({line})" for line in lines]})
    intakt.load(streets.write_csv().encode(), "streets", key="id", tenant=FARM, name="streets.csv")
    roads.fill(intakt, home)
    for _ in range(50):
        intakt.run_pipeline("LUMS")
    with psycopg.connect(intakt.database_url(), autocommit=True) as db:
        db.execute("vacuum analyze")


def pages(farms: int, rows: int) -> dict[str, str]:
    data, tenant, last = "/datasets/milkings", "tenant=farm+4", rows // farms - 1
    return {
        "overview": "/overview",
        "farms": "/farms",
        "a farm": f"/farm?{tenant}",
        "a feed": "/feeds/5",
        "runs": "/runs",
        "runs of a feed": f"/runs?{tenant}&feed=milkings",
        "held runs, of which there are none": "/runs?state=held",
        "a run": "/runs/5",
        "deliveries": "/deliveries",
        "jobs": "/jobs",
        "failed jobs, of which there are none": "/jobs?state=failed",
        "a job": "/jobs/5",
        "skips by reason": "/skips",
        "each skip": "/skips/each?dataset=milkings&column=fat",
        "datasets": "/datasets",
        "schema, size and writes": data,
        "records": f"{data}/records",
        "records at an earlier write": f"{data}/records?at={farms}",
        "a record by its key": f"{data}/records?column=id&value={last}",
        "a range, counted": f"{data}/records?column=kg&test=is+above&value=10",
        "any column, with no match": f"{data}/records?value=nowhere",
        "records sorted by a value": f"{data}/records?sort=kg",
        "what every write changed": f"{data}/changes?start=0",
        "what a correction changed": f"{data}/changes?end={farms + 5}",
        "what a first load added": f"{data}/changes?end=5",
        "a record's history": f"{data}/record?key=farm+4&key=1",
        "a value's raw line": f"{data}/origin?key=farm+4&key={last}&column=kg",
        "a herd": f"/animals?{tenant}",
        "a cow": f"/animals?{tenant}&animal=number:51",
        "a cow's day": f"/animals?{tenant}&animal=number:51&day=2025-06-01",
        "a map of 2,000 roads": "/datasets/streets/map",
        "a map of signs and their ways": "/datasets/roads.lums_ways/map",
        "pipelines": "/pipelines",
        "a pipeline": "/pipelines/LUMS",
    }


def median_ms(http: httpx.Client, address: str, rounds: int) -> float | None:
    """None for a page that the person may not see. The first request is not counted."""
    times = []
    for _ in range(rounds + 1):
        start = time.perf_counter()
        if (reply := http.get(address)).status_code == 403:
            return None
        reply.raise_for_status()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def measure(intakt: Intakt, home: Path, addresses: dict[str, str], rounds: int) -> None:
    settings = {"INTAKT_HOME": str(home), "INTAKT_OIDC_ISSUER": ISSUER, "INTAKT_OIDC_CLIENT_ID": "pages"}
    command, env = [sys.executable, "-m", "intakt", "serve", "--port", "0"], {**os.environ, **settings}
    with ExitStack() as stack:
        server = stack.enter_context(subprocess.Popen(command, env=env, cwd=home, stderr=subprocess.PIPE, text=True))
        stack.callback(server.terminate)
        url = next(found[1] for line in server.stderr if (found := re.search(r"Serving at (\S+)", line)))
        with psycopg.connect(intakt.database_url(), autocommit=True) as db:
            sessions = [tokens.open_session(db, tokens.Identity(ISSUER, [name], None)) for name in PEOPLE]
        people = [httpx.Client(base_url=url, cookies={"intakt_session": each}, timeout=120) for each in sessions]
        print(f"{'milliseconds':40}{'staff':>8}{'member':>8}")
        for name, address in addresses.items():
            times = (median_ms(http, address, rounds) for http in people)
            print(f"{name:40}" + "".join(" " * 8 if ms is None else f"{ms:8.0f}" for ms in times), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"farms": 300, "rows": 10_000_000, "runs": 100_000, "rounds": 7}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--home", type=Path, help="keep the installation here, and fill it only once")
    arguments = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("INTAKT_")]:
        del os.environ[name]
    with ExitStack() as stack:
        home = (arguments.home or Path(stack.enter_context(tempfile.TemporaryDirectory()))).absolute()
        home.mkdir(parents=True, exist_ok=True)
        pipelines = {name: settings | {"tenant": FARM} for name, settings in roads.settings().items()}
        (home / "intakt.yaml").write_text(json.dumps({"pipelines": pipelines}))
        intakt = Intakt(home, config=home / "intakt.yaml")
        stack.callback(intakt.stop_database)
        if not (filled := {schema.dataset for schema in intakt.schemas()}):
            fill(intakt, arguments.farms, arguments.rows, arguments.runs)
        if "streets" not in filled:
            fill_packs(intakt, home)
        measure(intakt, home, pages(arguments.farms, arguments.rows), arguments.rounds)


if __name__ == "__main__":
    main()
