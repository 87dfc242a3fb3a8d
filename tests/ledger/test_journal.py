import json

ENTRIES = "select id, kind, body from intakt_ledger.journal order by id"


def archived(place, tenant="*"):
    files = (place.home / "archive" / "journal").glob(f"{tenant}/*/*.jsonl")
    entries = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    return sorted((entry["id"], entry["kind"], entry["body"]) for entry in entries)


def test_the_archive_holds_every_entry_under_its_tenant(place):
    place.load("id,v\n1,a\n", key="id", mode="snapshot", tenant="north")
    place.load("id,v\n1,a\n", tenant="north")
    place.load("id,v\n", tenant="north")
    place.load("other\n1\n", tenant="south")
    place.load("id,v\n2,b\n", tenant="south", dry_run=True)
    assert archived(place) == place.execute(ENTRIES)
    for tenant, outcomes in (("north", ["write", "held"]), ("south", ["failed"])):
        entries = archived(place, tenant)
        assert [body.get("state", kind) for _, kind, body in entries if kind in ("write", "job")] == outcomes
    assert [kind for _, kind, _ in archived(place)].count("delivery") == 4
    (written,) = [body for _, kind, body in archived(place) if kind == "write"]
    assert written["write"]["number"] == 1
    assert written["contribution"]["readings"]["1"]["format"] == "csv"
    assert [column["type"] for column in written["datasets"]["t"]["definition"]["columns"]] == ["bigint", "text"]


def test_entries_that_could_not_be_copied_go_with_the_next_load(place):
    obstacle = place.file("home/archive/journal", "a file where the folder belongs")
    report = place.load("id\n1\n")
    assert report.status == "written" and "journal is not yet copied" in report.notices[-1]
    obstacle.unlink()
    place.load("id\n2\n")
    assert archived(place) == place.execute(ENTRIES)
