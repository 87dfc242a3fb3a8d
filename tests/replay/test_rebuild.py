import shutil
from hashlib import sha256

import pytest
from support.place import Place

from intakt import IntaktError, UsageError
from intakt.archive.archive import Archive


@pytest.fixture
def empty(place, new_database):
    """Makes another database on the same archive."""
    return lambda: Place(place.folder, new_database())


def everything(place):
    """Each dataset at each write that can be read."""
    reads = {}
    for entry in place.api.log():
        for schema in place.api.schemas():
            try:
                reads[entry.write, schema.dataset] = place.rows(f"select * from {schema.dataset}", at=entry.write)
            except IntaktError as error:
                reads[entry.write, schema.dataset] = str(error)
    return place.api.log(), place.api.schemas(), reads


def test_a_rebuilt_database_equals_the_original_at_every_write(place, empty):
    place.declare("{key: id, shared: true, partition: {month: day, tenant_buckets: 2}, columns: {day: date}}")
    place.load("id,day,kg\n1,25/04/2025,\n", tenant="north")
    place.load("id,day,kg,note\n1,03/05/2025,7,x\n2,bad,8,y\n", tenant="north", name="b.csv")
    place.load("id,day\n1,2025-01-01\n", tenant="south")
    place.load("tag,v\n1,a\n1,b\n", "raw.tags", key="tag")
    place.api.change_key("raw.tags", "tag,v")
    place.api.rename_column("t", "note", "remark")
    place.load("v\n1\n", "gone")
    place.api.drop_dataset("gone")
    place.load("w\nx\n", "gone")
    place.api.withdraw("b.csv")
    rebuilt = empty()
    report = rebuilt.api.rebuild()
    assert (report.write, report.stopped, report.differing, report.beyond) == (8, None, [], [])
    assert everything(rebuilt) == everything(place)
    assert rebuilt.api.verify(deep=True).sound
    # It also knows what the feed has had, and what it has learned.
    assert rebuilt.load("w\nx\n", "gone").status == "duplicate"
    assert rebuilt.load("id,day\n5,03/04/2025\n", tenant="north", name="c.csv").write == 9
    assert rebuilt.rows("select day::text from t where id = 5") == [("2025-04-03",)]


def test_it_stops_at_a_gap_lists_the_rest_and_can_be_rebuilt_again(place, empty):
    for number in (1, 2, 3):
        place.load(f"v\n{number}\n", name=f"{number}.csv")
    sorted((place.home / "archive" / "journal").rglob("*.jsonl"))[1].unlink()
    rebuilt = empty()
    report = rebuilt.json("rebuild", status=1)[0]
    assert report["write"] == 1 and "write 2" in report["stopped"]
    assert len(report["beyond"]) == 2 and sum("3.csv" in file for file in report["beyond"]) == 1
    assert rebuilt.load("v\n3\n", name="3.csv").write == 2
    again = empty()
    assert again.api.rebuild().write == 2
    assert everything(again) == everything(rebuilt)


def test_it_never_overwrites_and_never_guesses_between_databases(place, empty, new_database):
    place.load("v\n1\n")
    other = Place(place.folder, new_database(), "other")
    other.load("v\n2\n")
    with pytest.raises(IntaktError, match="never overwrites"):
        Place(place.folder, other.url).api.rebuild()
    shutil.copytree(other.home, place.home, dirs_exist_ok=True)
    rebuilt = empty()
    with pytest.raises(UsageError, match="--instance"):
        rebuilt.api.rebuild()
    rebuilt.api.rebuild(instance=str(place.rows("select id from intakt_ledger.instance")[0][0]))
    assert rebuilt.rows("select v from t") == [(1,)]


def test_an_interrupted_rebuild_goes_on(place, empty):
    for number in (1, 2, 3):
        place.load(f"v\n{number}\n", name=f"{number}.csv")

    def interrupt(stage, done, total):
        if done == total // 2:
            raise KeyboardInterrupt

    rebuilt = empty()
    with pytest.raises(KeyboardInterrupt):
        rebuilt.api.rebuild(on_progress=interrupt)
    assert rebuilt.api.rebuild().write == 3
    assert everything(rebuilt) == everything(place)


def test_queued_work_and_erasures_come_back(place, empty):
    place.load("v\nsecret\n", tenant="north")
    place.load("v\nkept\n", tenant="south")
    place.load("v\nwaiting\n", tenant="south", name="later.csv", queue=True)
    place.api.erase("north")
    rebuilt = empty()
    assert rebuilt.api.rebuild().stopped is None
    rebuilt.cli("worker", "--drain")
    assert rebuilt.rows("select v from t") == [("kept",), ("waiting",)]
    assert rebuilt.rows("select tenant from intakt_ledger.erasures") == [("north",)]
    assert [entry.write for entry in rebuilt.api.log()] == [3, 2]


def test_an_unreadable_file_stops_it_unless_it_was_withdrawn(place, empty):
    for number in (1, 2, 3):
        place.load(f"v\n{number}\n", name=f"{number}.csv")
    place.store.delete([Archive(place.store, "default").raw_key(sha256(b"v\n2\n").hexdigest())])
    report = empty().api.rebuild()
    assert report.write == 1 and "2.csv" in report.stopped and len(report.beyond) == 1
    place.api.withdraw("2.csv")
    rebuilt = empty()
    report = rebuilt.api.rebuild()
    assert (report.write, report.stopped) == (4, None) and "2.csv" in report.left_out[0]
    assert rebuilt.rows("select * from t") == place.rows("select * from t")
