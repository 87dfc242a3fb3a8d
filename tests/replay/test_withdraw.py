from collections import Counter

import pytest

from intakt import IntaktError, UsageError
from intakt.archive.archive import Archive


def test_records_fall_back_and_earlier_reads_stay(place):
    place.load("id,kg\n1,30\n2,31\n", key="id", name="mon.csv")
    wrong = place.load("id,kg\n1,99\n2,98\n3,97\n", name="wrong.csv")
    place.load("id,kg\n2,32\n", name="wed.csv")
    (report,) = place.api.withdraw("wrong.csv")
    assert (report.write, report.datasets["t"].changed, report.datasets["t"].removed) == (4, 1, 1)
    assert place.rows("select id, kg from t") == [(1, 30), (2, 32)]
    assert place.rows("select id, kg from t", at=wrong.write) == [(1, 99), (2, 98), (3, 97)]
    assert place.api.why("t", 1)[0].file.endswith("mon.csv")
    assert place.api.log()[0].kind == "withdrawal"
    assert place.load("id,kg\n1,99\n2,98\n3,97\n", name="wrong.csv").status == "written"


def test_a_value_that_another_delivery_also_stated_stays_and_names_that_one(place):
    place.load("id,kg\n1,30\n", key="id", name="a.csv")
    assert place.load("kg,id\n30,1\n", name="b.csv").status == "unchanged"
    place.api.withdraw("a.csv")
    assert [(found.values["kg"], found.original) for found in place.api.why("t", 1)] == [(30, "30,1")]


def test_it_says_when_the_same_bytes_came_under_another_name(place):
    place.load("v\n1\n", name="a.csv")
    place.load("v\n1\n", name="copy.csv")
    with pytest.raises(IntaktError, match=r"duplicate of .*a\.csv"):
        place.api.withdraw("copy.csv")
    assert "copy.csv" in place.api.withdraw("a.csv")[0].notices[0]
    assert place.rows("select v from t") == []


def test_a_name_with_several_deliveries_is_not_guessed(place):
    place.load("id,kg\n1,30\n", key="id")
    place.load("id,kg\n1,31\n")
    with pytest.raises(UsageError, match="--delivery"):
        place.api.withdraw("data.csv")
    assert place.rows("select kg from t") == [(31,)]


def test_a_run_goes_whole_and_takes_its_skips(place):
    place.load("id,kg\n1,30\n", key="id")
    place.api.load([place.file("a.csv", "id,kg\n2,x\n"), place.file("b.csv", "id,kg\n3,5\n")], "t")
    assert len(place.skips()) == 1
    assert place.api.withdraw(run=2)[0].deliveries == [2, 3]
    assert (place.rows("select id from t"), place.skips()) == ([(1,)], [])


def test_one_part_of_a_snapshot_takes_the_others_with_it(place):
    place.load("id\n1\n2\n", key="id", mode="snapshot")
    place.api.load([place.file("a.csv", "id\n1\n3\n"), place.file("b.csv", "id\n4\n")], "t", together=True)
    place.api.withdraw("a.csv")
    assert place.rows("select id from t") == [(1,), (2,)]


def test_a_held_snapshot_can_be_withdrawn(place):
    place.load("id\n1\n2\n", key="id", mode="snapshot")
    assert place.load("id\n", name="empty.csv").status == "held"
    place.api.withdraw("empty.csv")
    assert place.rows("select state from intakt_ledger.deliveries") == [("withdrawn",), ("written",)]


def test_other_tenants_and_feeds_are_left_alone(place):
    for tenant, feed in (("north", "robot"), ("north", "lab"), ("south", "robot")):
        place.load("id,kg\n1,30\n", key="_feed,id", mode="snapshot", tenant=tenant, feed=feed, name=f"{feed}.csv")
    place.api.withdraw("robot.csv", tenant="north")
    assert place.rows("select _tenant, _feed, _write_id from t") == [("north", "lab", 2), ("south", "robot", 3)]


def test_a_cut_key_falls_back_to_no_withdrawn_delivery(place):
    place.load("kg,id\n7,2\n", key="id", name="wrong.csv")
    place.load("kg,id\n30,1\n31,2")
    place.api.withdraw("wrong.csv")
    place.load("kg,id\n30,1\n31,25\n")
    assert place.rows("select id, kg from t") == [(1, 30), (25, 31)]
    assert place.api.verify(deep=True).sound


def test_the_command_previews_and_then_withdraws(place):
    place.load("id,kg\n1,30\n", key="id", name="a.csv")
    place.load("id,kg\n1,99\n2,5\n", name="b.csv")
    shown = place.cli("withdraw", "b.csv", "--dry-run").stdout
    assert "kg 99 -> 30" in shown and "- id=2, kg=5" in shown
    assert len(place.api.log()) == 2
    assert [report["write"] for report in place.json("withdraw", "b.csv")] == [3]
    assert "withdrawn" in place.cli("withdraw", "b.csv", status=1).stderr


def test_without_a_middle_size_a_grown_file_still_undoes_nothing_newer(place):
    place.load("id,v\n1,old\n", key="id", name="log.csv")
    place.load("id,v\n1,new\n", name="correction.csv")
    place.load("id,v\n1,old\n2,x\n", name="log.csv")
    place.load("id,v\n1,old\n2,x\n3,y\n", name="log.csv")
    place.api.withdraw(delivery=3)
    assert place.rows("select id, v from t") == [(1, "new"), (2, "x"), (3, "y")]


def test_a_key_that_is_spelled_otherwise_raises_no_alarm(place):
    place.load("k,v\n1.5,a\n", key="k", name="a.csv")
    place.load("k,v\n1.50,b\n", name="b.csv")
    place.api.withdraw("a.csv")
    assert place.api.verify(deep=True).problems == []


def test_several_unreadable_deliveries_go_together(place):
    place.load("v\n1\n", key="v", name="a.csv")
    place.load("v\n2\n", name="b.csv")
    for raw in list((place.home / "archive" / "raw").rglob("*.zst")):
        raw.write_bytes(b"damaged")
    place.load("v\n3\n", name="c.csv")
    with pytest.raises(IntaktError, match=r"b\.csv \(delivery 2\)"):
        place.api.withdraw("a.csv")
    with pytest.raises(IntaktError, match="number 9"):
        place.api.withdraw(delivery=[3, 9])
    place.cli("withdraw", "--delivery", 1, "--delivery", 2)
    assert place.texts("v") == ["3"]


@pytest.mark.long
def test_each_file_with_a_cut_key_does_not_double_the_reading(place, monkeypatch):
    place.load("v,id\nfirst,1\n", key="id", name="first.csv")
    for day in range(1, 6):
        place.load(f"v,id\n{day},1", name=f"{day}.csv")
        if day > 1:
            place.load(f"v,id\nbetween,{day}\n", name=f"between {day}.csv")
        place.load(f"v,id\n{day},1{day}\n", name=f"{day}.csv")
    opened, open_ = [], Archive.open
    monkeypatch.setattr(Archive, "open", lambda self, sha256: opened.append(sha256) or open_(self, sha256))
    assert place.api.verify(deep=True).problems == []
    assert place.rows("select v from t where id = 1") == [("first",)]
    times = Counter(opened).values()
    assert max(times) <= 6 * min(times)
