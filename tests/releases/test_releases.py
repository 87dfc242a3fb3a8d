"""What each release stored opens whole in this one. If this fails, write a migration: the stored homes never change."""

import json
import re
import sqlite3
import tarfile
from contextlib import closing

import psycopg
import pytest
from releases.stored import FOLDER, SyncClient, accounts, columns, postgres, reads
from support.server import answer, serving
from support.sync_client import export
from support.vendor import Vendor, running

from intakt import Intakt
from intakt.release import VERSION

HOMES = sorted(FOLDER.glob("*.tar.xz"))


def test_every_release_is_kept():
    assert {FOLDER / f"{version}.tar.xz" for version in ("0.1.0", "0.2.0", VERSION)} <= set(HOMES)


@pytest.mark.parametrize("home", HOMES, ids=lambda path: path.name)
@pytest.mark.long
def test_a_release_opens_whole(home, embedded, new_database, tmp_path):
    place, api, expected = embedded, embedded.api, restore(home, embedded)

    def check_reads(api):
        assert reads(api, expected["columns"], expected["last_write"]) == expected["reads"]

    assert accounts(api) == expected["accounts"]
    check_reads(api)
    check_sound(api)
    with (
        pytest.raises(psycopg.IntegrityError, match="only Intakt may change"),
        psycopg.connect(api.database_url()) as db,
    ):
        db.execute("delete from milk")
    assert api.owners()["hill"] == "north"
    assert {(grant.person, grant.capability) for grant in api.grants()} >= {("owner@example.com", "records.read")}

    with running(Vendor()) as vendor:
        vendor.collections["milking-visits"] = []
        place.file("intakt.yaml", (place.folder / "intakt.yaml").read_text().replace("http://127.0.0.1:9", vendor.url))
        check_server_and_spool(place, expected, tmp_path / "tools")
        check_going_on(place)
        if "people" in expected["columns"]:
            check_masks_and_forgetting(place)
        assert {authorization for *_, authorization in vendor.requests} == {vendor.authorization}
    check_reads(api)
    check_sound(api)

    rebuilt = Intakt(place.home, database_url=new_database())
    report = rebuilt.rebuild()
    assert not (report.stopped or report.differing or report.left_out or report.beyond), report
    known = "select id, selection from intakt_ledger.deliveries order by id"
    assert rebuilt.sql(known) == api.sql(known)
    assert reads(rebuilt, columns(api), report.write) == reads(api, columns(api), api.log(limit=1)[0].write)


@pytest.mark.long
def test_what_the_first_release_misread_stays_until_it_is_mended(embedded, new_database):
    api, expected = embedded.api, restore(FOLDER / "misread" / "0.1.0.tar.xz", embedded)
    report = api.verify(deep=True)
    advised = {notice.partition(".")[0]: re.search("`intakt (.*)`$", notice)[1] for notice in report.notices}
    assert report.sound and advised.keys() == {*expected["columns"], "later", "year=2024/part"} - {"clean", "folders"}

    rebuilt = Intakt(embedded.home, database_url=new_database())
    assert not rebuilt.rebuild().differing
    api.withdraw("more.csv")
    for each in (api, rebuilt):
        assert reads(each, expected["columns"], expected["last_write"]) == expected["reads"]
    assert embedded.texts("task", dataset="tasks") == ["dig", "pour", "fit"]

    for name in ("births", "totals", "later"):
        embedded.cli(*advised[name].split())
    assert embedded.texts("dob", dataset="births") == ["1955-04-25", "1962-07-13"]
    assert embedded.texts("land", dataset="totals") == ["A", "B", "C"]
    assert embedded.texts("kg", dataset="clean") == ["2.5", "3", "-4.00", "1"]
    assert advised["commits"] == "schema commits --retype h text"
    after = api.verify(deep=True)
    assert after.sound and len(after.notices) == len(report.notices) - 3


@pytest.mark.long
def test_a_farm_of_the_first_release_opens_whole_and_is_reparsed_to_the_new_rules(embedded, new_database):
    api, expected = embedded.api, restore(FOLDER / "misread" / "farm-0.1.0.tar.xz", embedded)
    figures = """
        select concat_ws(' ', type, number) from dairy.observations where type <> 'milking_duration'
        union all select concat_ws(' ', animal, number) from dairy.derivations where type = 'daily_yield'
    """
    assert {("number:51 24",), ("delpro:9 12",), ("bhb 3",), ("milk_yield 31",)} < set(embedded.rows(figures))
    check_sound(api)
    api.work(drain=True)
    for feed in ("delpro_report", "delpro_database", "entries", "icar_ade"):
        api.reparse(feed=f"dairy.{feed}", tenant="hill")
    assert [text for (text,) in embedded.rows(figures)] == [
        *("bhb_mass 14.4", "delpro:8 9"),
        *(f"milk_yield {kg}" for kg in (10, 12, 12, 13, 9, 9)),
        *("number:50 10", "number:51 12", "number:52 9", "official:FI1 13"),
    ]
    assert embedded.rows("select col_description('dairy.sessions'::regclass, 1) is not null") == [(True,)]
    check_sound(api)
    rebuilt = Intakt(embedded.home, database_url=new_database())
    assert not rebuilt.rebuild().differing
    for each in (api, rebuilt):
        assert reads(each, expected["columns"], expected["last_write"]) == expected["reads"]


def restore(home, place):
    with tarfile.open(home) as packed:
        packed.extractall(place.folder, filter="data")
    url = place.api.database_url()
    with psycopg.connect(url, autocommit=True) as db:  # starting the server has made today's empty schemas
        for (schema,) in db.execute("select nspname from pg_namespace where nspname ~ '^intakt_'").fetchall():
            db.execute(f"drop schema {schema} cascade")
    postgres("psql", "-Xq", "--file", "roles.sql", url)
    postgres("psql", "-Xq", "--single-transaction", "--set", "ON_ERROR_STOP=1", "--file", "database.sql", url)
    return json.loads((place.folder / "expected.json").read_text())


def check_sound(api):
    report = api.verify(deep=True)
    assert report.sound and report.rehashed and report.replayed, report


def check_server_and_spool(place, expected, tools):
    client = SyncClient(tools, place.folder)
    client.token = expected["token"]
    with serving(place) as served:
        with closing(sqlite3.connect("client/state.db", isolation_level=None)) as state:
            state.execute("update setting set value = replace(value, ?, ?)", [expected["server"], served.url])
            state.execute("update feed set answers = replace(answers, '/exports', ?)", [str(place.folder / "exports")])
        outcome = json.loads(client.run("sync", "--json"))
        assert (outcome["files"], outcome["waiting_runs"]) == (1, 0)
        staff = served.administrator()
        assert len(answer(staff.get("/v1/datasets/cows/records"))["items"]) == 3
        [cloud] = [feed for feed in answer(staff.get("/v1/feeds"))["items"] if feed["kind"] == "cloud"]
        assert cloud["paused"]
        answer(staff.patch(f"/v1/feeds/{cloud['feed']}", json={"paused": False, "due_now": True}))


def check_going_on(place):
    api = place.api
    ended = api.run(once=True)
    assert all(each.healthy for each in (*ended.feeds, *ended.tasks))  # its open batch has long since stalled
    assert place.rows("select a from drops") == [(1,)]
    assert place.rows("select count(*) from dairy.events where to_jsonb(events)::text ~ 'sent|spooled'") == [(2,)]

    assert place.load("id,ph\n3,6.55\n", "samples").skipped_values == 1  # by the registered numeric(3,1)
    assert place.rows("select id from samples") == [(1,), (2,), (3,)]
    cows = place.load("Cow,Name,kg,Born\n1,Bella,612,2021-03-04\n2,Größe,601,\n4,Erna,500,2023-01-09\n", "cows")
    assert (cows.changed, cows.unchanged) == (1, 2)
    assert place.load("item,count\nhay,3\nsalt,1\nstraw,8\n", "stock").status == "duplicate"
    assert place.load("count,item\n3,hay\n1,salt\n8,straw\n", "stock").unchanged == 3
    milk = place.load("cow,day,kg\n1,2025-04-03,30.5\n1,2025-06-01,29\n", "milk", tenant="hill")
    assert (milk.new, milk.unchanged) == (1, 1)
    assert place.load("sensor,at,celsius\nc,2025-05-20T09:03:00Z,5\n", "readings").skips[0].reason == "late"

    ids = place.rows("select site, id from sites where site < 105")
    export(
        place.folder / "sites", "sites.csv", "site,name\n105,new road\n104,the green\n103,high street\n101,mill road\n"
    )
    assert api.run_pipeline("SITES").targets[0].new == 1
    assert place.rows("select site, id from sites where site < 105") == ids


def check_masks_and_forgetting(place):
    [again] = place.api.load([{"id": n, "mail": f"{n}@example.org", "pin": "9"} for n in (1, 2)], "people")
    assert (again.read, again.unchanged) == (1, 1)
