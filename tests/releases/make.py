"""Makes a small home with a little of all that Intakt stores, and keeps it for later releases to open.

PYTHONPATH=tests .venv/bin/python -m releases.make [--replace]
"""

import argparse
import gzip
import json
import os
import shutil
import socket
import sqlite3
import tarfile
import tempfile
from contextlib import chdir, closing
from pathlib import Path
from unittest.mock import patch

from releases.stored import FOLDER, SyncClient, accounts, columns, postgres, reads
from support.needs import ROOT
from support.place import Place
from support.server import answer, serving
from support.sync_client import events, export
from support.vendor import TOKEN

from intakt.ledger import journal_packs
from intakt.release import VERSION
from intakt.zstd import ZstdFile

CONFIG = """
datasets:
  cows: {key: [cow], mode: snapshot, columns: {cow: bigint, kg: 'numeric(5,1)'}}
  milk:
    key: [cow, day]
    shared: true
    partition: {month: day, tenant_buckets: 2}
    columns: {day: date}
  readings:
    key: [sensor, at]
    batch_id_field: at
    round_batch_id_field: true
    time_index_interval: 5
    time_index_unit: minutes
    batch_close_timeout_mode: "off"
    columns: {at: timestamptz}
  people: {key: [id], partial: true, children: {pets: pets}, columns: {pin: {mask: drop}, mail: {mask: hash}}}
feeds:
  shop: {source: {type: replica, url: "sqlite:///shop.db"}, into: shop}
  drops: {source: {type: directory, path: incoming}, into: drops}
pipelines:
  SITES:
    steps:
      raw: {source: {type: directory, path: sites}}
      clean: {needs: [raw], sql: sites.sql, into: sites, ids: {column: id, from: [site]}}
vendors:
  recording: {type: dairy.icar_ade, title: Lab, url: "http://127.0.0.1:9", location_scheme: farm}
"""
SCRIPT = "select site, initcap(name) as name, _delivery, _position, case when name is null then 'no_name' end as _skip"
MILKINGS = """Animal Number,Lactation Number,Days In Milk,Begin Time,End Time,Yield
51,2,40,2025-05-20 05:10:00,2025-05-20 05:17:00,14.2
51,2,40,2025-05-20 16:40:00,2025-05-20 16:46:00,12.9
52,1,95,2025-05-20 06:00:00,2025-05-20 06:08:00,9.5
"""
ROME, ORDER = {"timezone": "Europe/Rome"}, {"date_order": "mdy"}
HOME = ("home/archive", "home/credential.key", "home/mask.key")
KEPT = ("roles.sql", "database.sql", "expected.json", *HOME, "client", "exports")
PROJECT = ("intakt.yaml", "sites.sql", "sites", "incoming", "shop.db")


def fill_datasets(place):
    def load(into, name, text, **arguments):
        place.api.load(text.encode(), into, name=name, **arguments)

    load("cows", "monday.csv", "Cow,Name,kg\n1,Bella,610.5\n2,Größe,heavy\n3,Dora,580\nx,,1\n", force=True)
    load("cows", "tuesday.csv", "Cow,Name,kg,Born\n1,Bella,612,2021-03-04\n2,Größe,a lot,\n4,Erna,500,2023-01-09\n")
    load("cows", "cut.csv", "Cow,Name,kg,Born\n4,Erna,501,2023-01-09\n", force=True)
    place.api.withdraw("cut.csv")
    load("raw.gates", "gates.jsonl", '{"gate": 1, "tag": {"id": "a"}}\n' * 2)
    load("raw.gates", "gates.jsonl", '{"gate": 1, "tag": {"id": "a"}}\n' * 2 + '{"gate": 2, "tag": null}\n')
    load("stock", "first.csv", "item,count\nhay,3\nhay,3\nsalt,1\n", mode="snapshot")
    load("stock", "second.csv", "item,count\nhay,3\nsalt,1\nstraw,8\n")
    place.api.rename_column("stock", "count", "bales")
    for tenant in ("hill", "vale"):
        load("milk", "spring.csv", "cow,day,kg\n1,03/04/2025,30.5\n1,04/04/2025,31\n", tenant=tenant, options=ORDER)
    place.api.reparse("spring.csv", tenant="hill", options={"date_order": "dmy"})
    load("readings", "early.csv", "sensor,at,celsius\na,2025-05-20T09:01:00Z,4.5\na,2025-05-20T09:06:00Z,4.6\n")
    load("readings", "late.csv", "sensor,at,celsius\nb,2025-05-20T09:02:00Z,4.7\nb,2025-05-20T09:07:00Z,4.8\n")
    load(None, "robot.csv", MILKINGS, adapter="dairy.delpro_report", tenant="hill", options=ROME | {"milk_unit": "kg"})
    weighing = {"id": "w1", "animal": 51, "time": "2025-05-20", "type": "body_weight", "value": 640, "unit": "kg"}
    place.api.enter(weighing, by="north", adapter="dairy.entries", tenant="hill", options=ROME)
    place.file("sites.sql", f"{SCRIPT} from raw\n")
    for sites in ("101,mill lane\n102,\n103,high street\n", "101,mill road\n103,high street\n104,the green\n"):
        export(place.folder / "sites", "sites.csv", f"site,name\n{sites}")
        place.api.run_pipeline("SITES")
    export(place.folder / "incoming", "one.csv", "a,b\n1,2\n")
    for change in ("create table item (id integer primary key, price real)", "insert into item values (1, 2.5)"):
        with closing(sqlite3.connect(place.folder / "shop.db", isolation_level=None)) as shop:
            shop.execute(change)
        assert place.api.run(once=True).healthy


def fill_with_changes(place):
    """Masks, forgetting, changes of schema, an adopted table, a file that grew and a packed journal."""
    api = place.api
    people = [{"id": n, "mail": f"{n}@example.org", "pin": "1234", "pets": [{"name": f"pet {n}"}]} for n in (1, 2, 3)]
    api.load(people, "people")
    api.load([{"id": 3, "mail": "three@example.org"}], "people")
    api.forget("people", {"id": 2})
    for lines in (40, 50):
        log = "visit,day,tag\n" + "".join(f"{n},2025-05-20,{n % 7}\n" for n in range(lines))
        api.load(log.encode(), "visits", name="visits.csv", key="visit")
    api.load(b"visit,day,tag\n50,2025-05-21 10:30,1\n", "visits", name="wider.csv")
    api.retype_column("visits", "tag", "text")
    api.change_key("visits", "visit,tag")
    database = Place(place.folder, api.database_url())
    database.execute("create table barns (id int primary key, name varchar(9)); insert into barns values (1, 'old')")
    api.adopt("barns")
    with patch.object(journal_packs, "PACK_ENTRIES", 20):
        api.load(b"id,name\n1,new\n", "barns", name="barns.csv")
    assert database.execute("select last_id from intakt_ledger.journal_packs")


def fill_server(place, client):
    """Return the server's address. The client is left with a run that it could not send."""
    place.api.set_owner("hill", "north")
    place.api.grant("owner@example.com", ["sources.manage", "records.read"], organisation="north")
    place.api.create_reader("reports")
    with serving(place) as served:
        staff, schema = served.administrator(), {"key": ["id"], "columns": {"id": "bigint", "ph": "numeric(3,1)"}}
        answer(staff.post("/v1/dms/schema/update", json={"dataset": "samples", "schema": schema}))
        answer(staff.get("/v1/datasets/cows/records"))  # which puts row-level security on it
        cloud = {"tenant": "hill", "vendor": "recording", "options": ROME | {"location": "1"}}
        path = f"/v1/feeds/{answer(staff.post('/v1/feeds', json=cloud), 201)['feed']}"
        answer(staff.patch(path, json={"paused": True}))
        answer(staff.put(f"{path}/credential", json={"credential": {"token": TOKEN}}), 204)

        link = ("--link", place.api.sign_in_link(served.url))
        said = client.run("connect", served.url, "--tenant=hill", "--name=parlour", "--secrets=environment", *link)
        client.token = said.split()[-1]
        export(place.folder / "exports", "first.csv", events((51, "sent")))
        link = ("--link", place.api.sign_in_link(served.url))
        client.run(
            "add", "dairycomp_events", f"--set=folder={place.folder}/exports", "--set=timezone=Europe/Rome", *link
        )
        client.run("sync")
    export(place.folder / "exports", "second.csv", events((52, "spooled")))
    client.run("sync", status=1)
    (place.folder / "exports/second.csv").unlink()  # only the spool has it now
    with closing(sqlite3.connect(place.folder / "client/state.db", isolation_level=None)) as state:
        state.execute("update feed set answers = replace(answers, ?, '')", [str(place.folder)])
        state.execute("vacuum")
    place.api.load(b"id,ph\n1,6.7\n", "samples", name="lab.csv")
    place.api.work(drain=True)
    return served.url


def fill(place, client):
    place.file("intakt.yaml", CONFIG)
    fill_datasets(place)
    fill_with_changes(place)
    server = fill_server(place, client)
    place.api.load(b"id,ph\n2,6.6\n", "samples", name="queued.csv", queue=True)
    names, last_write = columns(place.api), place.api.log(limit=1)[0].write
    expected = {"columns": names, "last_write": last_write, "server": server, "token": client.token}
    expected |= {"reads": reads(place.api, names, last_write), "accounts": accounts(place.api)}
    place.file("expected.json", json.dumps(expected))
    url = place.api.database_url()
    postgres("pg_dumpall", "--roles-only", "--no-role-passwords", "--dbname", url, "--file", "roles.sql")
    postgres("pg_dump", "--file", "database.sql", url)


def anonymous(file):
    return file.replace(uid=0, gid=0, uname="", gname="", deep=False)


def pack(folder, target):
    found = (path for name in (*KEPT, *PROJECT) for path in (folder / name, *(folder / name).rglob("*")))
    with tarfile.open(target, "w:xz") as packed:
        for path in sorted(path for path in found if not path.is_dir()):
            with {".zst": ZstdFile, ".gz": gzip.open}.get(path.suffix, open)(path, "rb") as file:
                plain = file.read()
            local = [line for line in plain.splitlines() if bytes(folder) in line or bytes(ROOT) in line]
            assert not local, f"{path.name} names a path of this machine: {local}"
            packed.add(path, path.relative_to(folder), filter=anonymous)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true", help="only for a version that was never released")
    target = FOLDER / f"{VERSION}.tar.xz"
    if not parser.parse_args().replace and target.exists():
        parser.error(f"{target.name} exists, and a release's home is never made again. Raise the version.")
    for name in [name for name in os.environ if name.startswith(("INTAKT_", "PG"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as name, chdir(name), patch.object(socket, "gethostname", lambda: "host"):
        place = Place(Path(name).resolve(), None)
        try:
            fill(place, SyncClient(place.folder / "tools", place.folder))
        finally:
            place.api.stop_database()
        pack(place.folder, "packed")
        shutil.move("packed", target)
    print(f"{target.name}: {target.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
