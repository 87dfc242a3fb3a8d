"""The rules of append, upsert and snapshot."""

import pytest
from support.ledger import counts

from intakt import IntaktError

STATE = "select id, v from t"
FOUR = "id,v\n1,a\n2,b\n3,c\n4,d\n"


def test_append_keeps_equal_rows(place):
    place.load("id,v\n1,a\n1,a\n")
    assert counts(place.load("id,v\n2,b\n1,a\n", name="next.csv")) == {"new": 2}
    assert place.texts("id") == ["1", "1", "2", "1"]


@pytest.mark.parametrize("earlier", [None, "id,v\n9,z\n"])
def test_the_last_row_of_a_key_wins_and_different_losers_are_listed(place, earlier):
    if earlier:
        place.load(earlier, key="id", name="earlier.csv")
    assert counts(place.load("id,v\n1,old\n1,new\n2,b\n1,new\n", key="id")) == {"new": 2, "superseded": 2}
    assert place.rows("select id, v, _position from t where id < 9") == [(1, "new", 5), (2, "b", 4)]
    ((position, _, text, reason),) = place.skips()
    assert (position, reason) == (2, "superseded") and "old" in text


def test_an_unchanged_record_makes_no_revision(place):
    place.load("id,kg\n1,1.50\n2,2\n", key="id")
    report = place.load("kg,id\n2.0,2\n1.5,1\n")
    assert (report.status, report.write, counts(report)) == ("unchanged", None, {"unchanged": 2})
    assert place.execute("select count(*) from intakt_history.t") == [(0,)]


def test_a_dataset_remembers_its_key_and_mode(place):
    place.load(FOUR, key="id", mode="snapshot")
    assert counts(place.load("id,v\n1,a\n2,x\n3,c\n")) == {"unchanged": 2, "changed": 1, "removed": 1}
    for other in ({"key": "v"}, {"mode": "append"}):
        with pytest.raises(IntaktError, match="key"):
            place.load(FOUR, **other)
    assert counts(place.load("id,v\n5,e\n", mode="upsert")) == {"new": 1}
    assert counts(place.load("id,v\n1,a\n2,x\n3,c\n")) == {"unchanged": 3, "removed": 1}


@pytest.mark.parametrize("mode", ["upsert", "snapshot"])
def test_an_older_version_never_replaces_a_newer(place, mode):
    first = place.load("id,rev,v\n1,10,ten\n1,9,nine\n2,5,five\n3,5,five\n", key="id", version="rev", mode=mode)
    assert counts(first) == {"new": 3, "superseded": 1}
    second = place.load("id,rev,v\n1,2,two\n2,5,tie\n3,6,six\n4,,none\n")
    assert counts(second) == {"superseded": 1, "changed": 2, "skipped": 1}
    assert place.rows(STATE) == [(1, "ten"), (2, "tie"), (3, "six")]
    assert {skip[3] for skip in place.skips()} == {"superseded", "older_version", "missing_required"}


def test_a_row_replaces_the_whole_record(place):
    place.load("id,v,w\n1,a,x\n2,b,y\n", key="id")
    report = place.load("id,v\n1,a\n")
    assert counts(report) == {"changed": 1}
    assert any("NULL" in notice and notice.endswith("w") for notice in report.notices)
    assert place.rows("select id, w from t") == [(1, None), (2, "y")]


def test_a_snapshot_refuses_to_share_a_dataset_with_another_feed(place):
    place.load(FOUR, key="id", mode="snapshot", feed="north")
    for mode in ("snapshot", "upsert"):
        assert "north" in place.load("id,v\n5,e\n", feed="south", mode=mode).error
    place.load(FOUR, "u", key="id", feed="north")
    place.load("id,v\n5,e\n", "u", feed="south")
    assert "south" in place.load(FOUR, "u", feed="north", mode="snapshot").error
    assert place.rows("select (select count(*) from t), (select count(*) from u)") == [(4, 5)]


def test_with_the_feed_in_the_key_each_snapshot_speaks_for_its_own(place):
    place.load("id,v\n1,n\n2,n\n", key="_feed,id", mode="snapshot", feed="north")
    assert counts(place.load(FOUR, feed="south")) == {"new": 4}
    assert counts(place.load("id,v\n1,n\n", feed="north")) == {"unchanged": 1, "removed": 1}
    assert place.load("id,v\n", feed="north").status == "held", "the guard counts the feed's records alone"
    assert place.rows("select _feed, count(*) from t group by 1") == [("north", 1), ("south", 4)]


def test_a_snapshot_that_removes_more_than_half_is_held_until_forced(place):
    place.declare("{max_removed_percent: 50}")
    place.load(FOUR, key="id", mode="snapshot")
    held = place.load("id,v,extra\n1,x,y\n")
    assert (held.status, held.write) == ("held", None) and "3 of the 4" in held.error
    assert place.types() == {"id": "bigint", "v": "text"} and len(place.api.log()) == 1
    assert counts(place.load("id,v\n1,a\n2,b\n")) == {"unchanged": 2, "removed": 2}
    assert place.load("id,v\n").status == "held"
    assert counts(place.load("id,v\n", force=True)) == {"removed": 2}
    assert [len(place.rows(STATE, at=write)) for write in range(4)] == [0, 4, 2, 0]


def test_a_written_snapshot_cancels_those_held_before_it(place):
    place.declare("{max_removed_percent: 50}")
    place.load(FOUR, key="id", mode="snapshot")
    assert place.load("id,v\n1,a\n").status == "held"
    place.load("id,v\n5,e\n", mode="upsert")
    jobs = "select state from intakt_ledger.jobs order by id"
    assert place.execute(jobs) == [("done",), ("held",), ("done",)]
    place.load(FOUR + "6,f\n")
    assert place.execute(jobs) == [("done",), ("cancelled",), ("done",), ("done",)]


def test_a_snapshot_with_an_unreadable_key_is_held(place):
    place.load(FOUR, key="id", mode="snapshot")
    for row in ("x4,d", ",d", "4,d,too,many"):
        report = place.load(FOUR.replace("4,d", row))
        assert report.status == "held" and "key cannot be read" in report.error
    assert counts(place.load(FOUR.replace("4,d", ",d"), force=True)) == {"unchanged": 3, "skipped": 1, "removed": 1}


def test_a_row_that_is_skipped_for_another_value_keeps_its_record(place):
    place.declare("{key: id, mode: snapshot, columns: {v: {required: true}}}")
    place.load(FOUR)
    assert counts(place.load(FOUR.replace("4,d", "4,"))) == {"unchanged": 3, "skipped": 1}
    assert (4, "d") in place.rows(STATE)


def test_a_snapshot_without_a_key_counts_equal_rows(place):
    def load(letters):
        report = place.load("v,n\n" + "".join(f"{letter},1\n" for letter in letters), mode="snapshot")
        assert sorted(place.texts("v")) == sorted(letters)
        return counts(report)

    assert load("aabca") == {"new": 5}
    assert load("cbaaa") == {"unchanged": 5}
    assert load("abbc") == {"unchanged": 3, "new": 1, "removed": 2}
    assert load("aaabd") == {"unchanged": 2, "new": 3, "removed": 2}
    assert ["".join(v for (v,) in place.rows("select v from t", at=n)) for n in (1, 2)] == ["aaabc", "abbc"]


def test_files_loaded_together_are_one_write(place):
    files = [place.file("1.csv", "id,v\n1,a\n2,first\n"), place.file("2.csv", "id,v,w\n2,second,x\n3,c,y\n")]
    (report,) = place.api.load(files, "t", key="id", together=True)
    assert (report.write, counts(report)) == (1, {"new": 3, "superseded": 1})
    origins = [(1, "a", 1, 2), (2, "second", 2, 2), (3, "c", 2, 3)]
    assert place.rows("select id, v, _delivery, _position from t") == origins


def test_files_loaded_together_fail_together(place):
    place.load(FOUR, key="id")
    files = [place.file("1.csv", "id,v\n5,e\n"), place.file("2.parquet", "not Parquet")]
    with pytest.raises(IntaktError):
        place.api.load(files, "t", together=True)
    assert len(place.rows(STATE)) == 4
    assert counts(place.api.load(files[0], "t")[0]) == {"new": 1}
