"""Every strategy and the puller, from set-up by command line to the dairy model."""

import pytest
from support import ade, delpro
from support.place import wait_until
from support.server import answer
from support.sync_client import events, export
from support.vendor import TOKEN

pytestmark = pytest.mark.long

MILK = ("source_record_key, number", "observations", "type = 'milk_yield' and body_site = 'whole'")
NUMBERS = ("number", *MILK[1:])


def test_delpros_database_with_corrections_and_late_entries(computer, farm_database, store):
    db = delpro.Delpro(farm_database, "5.2")
    for id_, day in enumerate(["2025-03-04", "2025-05-13", "2025-05-20"], 1):
        db.milking(id_, f"{day} 06:00:00.123", 10.47)
    answers, password = db.answers | {"milk_unit": "kg"}, "INTAKT_SYNC_DELPRO_DATABASE_PASSWORD"
    refused = computer.add("delpro_database", answers, env={password: "not-this-one"}, status=1)
    assert "password authentication failed" in refused.stderr
    added = computer.add("delpro_database", answers, env={password: delpro.PASSWORD})
    assert "Found DelPro 5.2. Animals: 1. Milkings: 3." in added.stderr
    assert computer.sync()["files"] == 4
    assert computer.rows(*MILK) == ["milking/1 10.47", "milking/2 10.47", "milking/3 10.47"]
    assert computer.rows("number", "observations", "body_site = 'quarter_lf'") == ["2.54"] * 3
    assert computer.rows("value", "profiles", "attribute = 'name'") == ['Mansikki, "ä"']

    before = computer.line.uploaded
    assert computer.sync()["files"] == 3 and computer.line.uploaded == before

    db.correct(2, 11.5)
    db.milking(4, "2024-12-24 06:00", 9.5)
    computer.sync()
    assert computer.rows(*MILK) == ["milking/1 10.47", "milking/2 11.5", "milking/3 10.47", "milking/4 9.5"]
    db.correct(2, 10.47)  # bytes that the server has seen before
    computer.sync()
    assert "milking/2 10.47" in computer.rows(*MILK)

    db.execute('delete from "SessionMilkYield" where "OID" = 3')
    db.milking(5, "2025-05-21 06:00", 9)
    computer.sync()
    assert computer.rows(*MILK) == ["milking/1 10.47", "milking/2 10.47", "milking/4 9.5", "milking/5 9.0"]

    assert delpro.PASSWORD in store.secrets()
    assert not computer.holds(delpro.PASSWORD) and not computer.holds("not-this-one")
    assert b"m1lk" not in computer.line.to_api

    db.execute('alter table "SessionMilkYield" rename "BeginTime" to "Started"')
    assert "not those of DelPro" in computer.sync(status=1)["error"]
    gaps = str(answer(computer.served.signed_in("owner").get("/v1/gaps", params={"tenant": computer.farm})))
    assert "unknown-" in gaps
    computer.run("remove", "delpro_database")
    assert delpro.PASSWORD not in store.secrets()


def test_weeks_that_lost_all_of_their_milkings_are_emptied_and_can_fill_again(computer, farm_database):
    db = delpro.Delpro(farm_database, "5.2")
    for id_, day in enumerate(["2025-03-04", "2025-05-06", "2025-05-13", "2025-05-20"], 1):
        db.milking(id_, f"{day} 06:00", id_)
    password = {"INTAKT_SYNC_DELPRO_DATABASE_PASSWORD": delpro.PASSWORD}
    computer.add("delpro_database", db.answers | {"milk_unit": "kg"}, env=password)
    computer.sync()
    db.execute('delete from "SessionMilkYield" where "OID" <> 3')  # the first lies before the look-back
    computer.sync()
    assert computer.rows(*MILK) == ["milking/1 1.0", "milking/3 3.0"]
    assert computer.rows("session", "observations", "body_site = 'quarter_lf'") == ["milking/1", "milking/3"]
    db.milking(5, "2025-05-20 06:00", 5)
    computer.sync()
    assert computer.rows(*NUMBERS) == ["1.0", "3.0", "5.0"]
    db.execute('delete from "SessionMilkYield" where "OID" = 5')
    computer.sync()
    assert computer.rows(*NUMBERS) == ["1.0", "3.0"]


def test_delpros_oldest_database(computer, farm_database):
    db = delpro.Delpro(farm_database, "3.7")
    db.milking(1, "2025-05-20 06:00", 10.47)
    password = {"INTAKT_SYNC_OLD_ONE_PASSWORD": delpro.PASSWORD}
    computer.add("delpro_database", db.answers | {"milk_unit": "kg"}, "--name", "old-one", env=password)
    computer.sync()
    assert computer.rows(*MILK) == ["milking/1 10.47"]
    assert computer.json("status")[0]["version"] == "3.7"
    db.execute('delete from "SessionMilkYield"')
    computer.sync()
    assert computer.rows(*MILK) == []


def test_lelys_database_with_a_deletion_and_no_total_of_today(computer, farm_database):
    db = delpro.Delpro(farm_database, "5.2")
    db.execute(f"""
        create table "HemAnimal" as select 7 as "AniId", 'FR 44' as "AniLifeNumber", false as "AniDeleted";
        create table "RemLactation" as
            select 1 as "LacId", 7 as "LacAniId", 2 as "LacNumber", timestamp '2025-05-10' as "LacCalvingDate";
        create table "RemInsemination" as
            select n as "InsId", 1 as "InsLacId", timestamp '2025-07-01' + n * interval '21 days' as "InsDate"
            from generate_series(1, 2) n;
        create table "PrmDeviceVisit" as
            select n as "DviId", 7 as "DviAniId", timestamp '2025-05-20' + n * interval '5 hours' as "DviStartTime"
            from generate_series(1, 4) n;
        create table "PrmMilkVisit" as
            select n as "MviId", n as "MviDviId", (10.1 + n)::real as "MviMilkYield" from generate_series(1, 3) n;
        create table "PrmMilkDayProduction" as
            select 7 as "MdpAniId", current_date + n as "MdpProductionDate", 32 + n as "MdpDayProduction"
            from unnest(array[-2, 0, 1]) n;
        grant select on all tables in schema public to {db.answers["user"]}
    """)
    password = {"INTAKT_SYNC_LELY_DATABASE_PASSWORD": delpro.PASSWORD}
    added = computer.add("lely_database", db.answers | {"milk_unit": "kg"}, env=password)
    assert "Found Lely. Animals: 1. Milkings: 3." in added.stderr
    pairs = [f"--set={name}={answer}" for name, answer in (db.answers | {"milk_unit": "kg", "timezone": "UTC"}).items()]
    assert "milk yield 13.1 kg" in computer.run("test", "lely_database", *pairs, env=password).stdout
    computer.sync()
    assert computer.rows(*NUMBERS) == ["11.1", "12.1", "13.1", "30"]
    db.execute('delete from "PrmMilkVisit" where "MviId" = 3; delete from "RemInsemination" where "InsId" = 2')
    computer.sync()
    assert computer.rows(*NUMBERS) == ["11.1", "12.1", "30"]
    assert computer.rows("type, day", "stated_events") == ["calving 2025-05-10", "insemination 2025-07-22"]
    db.execute('delete from "PrmMilkVisit"; delete from "RemInsemination"; delete from "PrmMilkDayProduction"')
    computer.sync()
    assert (computer.rows(*NUMBERS), computer.rows("type", "stated_events")) == ([], ["calving"])


def test_whoever_corrects_a_feeds_options_is_offered_the_reparse(computer):
    export(computer.exports, "m.csv", "Animal Number,Begin Time,Yield\n7,5/4/2025 6:55 AM,20\n")
    answers = {"folder": computer.exports, "milk_unit": "kg", "date_order": "dmy"}
    computer.add("delpro_report", answers)
    computer.sync()
    assert computer.rows("day, number", *MILK[1:]) == ["2025-04-05 20"]
    answers |= {"date_order": "mdy", "milk_unit": "lb"}
    assert "would change 0 records, add 2 and remove 2" in computer.add("delpro_report", answers).stderr
    assert computer.json("status")[0]["state"] == "needs_reparse"
    computer.add("delpro_report", answers, "--earlier-data", "reparse")
    assert computer.rows("day, number", *MILK[1:]) == ["2025-05-04 9.0718474"]
    assert computer.json("status")[0]["state"] == "ok"


def test_both_exports_and_no_file_of_a_person(computer):
    report = "\ufeffAnimal Number,Begin Time,End Time,Yield\r\n7,5/4/2025 6:55 AM,7:07 AM,20.5\r\n"
    export(folder := computer.exports.with_name("delpro"), "Milkings.CSV", report)
    export(computer.exports, "EVENTS.TXT", events((7, "séché")).encode("cp1252"))
    computer.add("delpro_report", {"folder": folder, "milk_unit": "kg", "date_order": "mdy"})
    computer.add("dairycomp_events", {"folder": computer.exports, "pattern": "*.txt", "encoding": "cp1252"})
    export(folder, "my notes.csv", "Cow,Note\n7,private remark\n")
    dairycomp, report = computer.json("sync", status=1)
    assert dairycomp["error"] is None and "my notes.csv is not DelPro's report" in report["error"]
    assert computer.rows("subject, day, number", *MILK[1:]) == ["number:7 2025-05-04 20.5"]
    assert computer.rows("type, remark", "stated_events") == ["dry_off séché"]
    feeds = answer(computer.served.signed_in("owner").get("/v1/feeds", params={"tenant": computer.farm}))
    assert "my notes.csv is not" in str(feeds) and (dairycomp["files"], report["files"]) == (1, 1)


def test_both_local_icar_apis(computer, local_api):
    visits = [ade.visit(f"v{n}", f"2025-05-2{n}T06:00:00Z", 10 + n) for n in range(3)]
    local_api.collections["milking-visits"] = visits
    local_api.changes = [ade.visit(f"c{n}", f"2025-05-1{n}T06:00:00Z", 20 + n) for n in range(3)]
    tokens = {"INTAKT_SYNC_ICAR_ADE_TOKEN": TOKEN, "INTAKT_SYNC_CHANGES_TOKEN": TOKEN}
    for where, milk in (("location_path=farm/1", 10), ("dataset=all", 20)):
        pairs = [f"--set={pair}" for pair in (f"url={local_api.url}", where, "timezone=Europe/Rome")]
        assert f"08:00 CEST | milk yield {milk} kg" in computer.run("test", "icar_ade", *pairs, env=tokens).stdout
    computer.add("icar_ade", {"url": local_api.url, "location_path": "farm/1"}, env=tokens)
    computer.add("icar_ade", {"url": local_api.url, "dataset": "all"}, "--name", "changes", env=tokens)
    computer.run("sync")
    assert computer.rows(*NUMBERS) == ["10", "11", "12", "20", "21", "22"]
    assert [outcome["files"] for outcome in computer.json("sync")] == [0, 0]

    visits[0] = ade.visit("v0", "2025-05-20T06:00:00Z", 13, meta=ade.meta("v0", modified="2025-07-01T00:00:00Z"))
    local_api.changes.append(ade.deletion("c1"))
    computer.run("sync")
    assert computer.rows(*NUMBERS) == ["11", "12", "13", "20", "22"]

    local_api.changes, replies = local_api.changes[2:3], [(200, {"icar-full-sync": "true"}, [])]
    local_api.override = lambda path, query: "since" in query and replies and replies.pop()
    computer.run("sync")
    assert computer.rows(*NUMBERS) == ["11", "12", "13", "22"]
    local_api.override = lambda *_: (200, {}, {"view": {"currentPage": 1, "totalPages": 3}, "member": visits[:1]})
    assert "do not add up" in computer.json("sync", "icar_ade", status=1)[0]["error"]
    assert not computer.holds(TOKEN) and TOKEN.encode() not in computer.line.to_api


def test_a_cloud_vendors_credential_is_handed_over_and_forgotten(computer, cloud, store):
    cloud.collections["milking-visits"] = [ade.visit(f"v{n}", f"2025-05-2{n}T06:00:00Z", 10 + n) for n in range(3)]
    kept = store.secrets()
    computer.add("cloud:aia", {"location": "1"}, env={"INTAKT_SYNC_AIA_TOKEN": TOKEN})
    wait_until(lambda: computer.json("status")[0]["state"] == "ok", "the pull")
    assert computer.rows(*NUMBERS) == ["10", "11", "12"]
    assert not computer.holds(TOKEN) and sorted(store.secrets()) == sorted(kept)
    assert computer.json("sync") == []
