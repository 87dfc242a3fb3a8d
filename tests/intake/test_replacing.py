"""Files that grew, and deliveries that stand in for others."""

import pytest
from support.ledger import StandingFeed, counts

from intakt import UsageError
from intakt.intake import prefixes

STATE = "select id, v from t"


def test_a_grown_file_appends_only_its_new_rows_and_mends_a_cut_one(place):
    whole = "id,v\n1,same\n1,same\n2,complete\n1,same\n"
    assert counts(place.load(whole[: whole.index("lete")])) == {"new": 3}
    place.load("id,v\n7,other\n", name="other.csv")
    assert counts(place.load(whole)) == {"unchanged": 2, "changed": 1, "new": 1}
    assert counts(place.load(whole + "3,last\n")) == {"unchanged": 4, "new": 1}
    assert place.rows(STATE) == [*[(1, "same")] * 3, (2, "complete"), (3, "last"), (7, "other")]
    assert place.rows(STATE, at=1) == [(1, "same"), (1, "same"), (2, "comp")]
    assert place.load(whole).status == "duplicate"


def test_a_file_that_was_renamed_and_then_grew_gives_no_row_twice(place):
    place.load("id,v\n1,a\n", name="part.csv")
    assert place.load("id,v\n1,a\n", name="day.csv").status == "duplicate"
    assert counts(place.load("id,v\n1,a\n2,b\n", name="day.csv")) == {"unchanged": 1, "new": 1}


def test_a_rewritten_file_is_not_a_grown_one(place):
    place.load("id,v\n1,a\n")
    assert place.load("id,v\n2,b\n1,a\n").status == "held"
    assert counts(place.load("id,v\n2,b\n1,a\n", force=True)) == {"new": 2}


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_long_file_is_told_from_its_namesake_with_or_without_the_earlier_bytes(place, monkeypatch, is_lost):
    monkeypatch.setattr(prefixes, "LONG_BYTES", 8)
    monkeypatch.setattr(prefixes, "OPENING_BYTES", 8)
    place.load("id,v\n1,a\n")
    assert counts(place.load("id,v\n1,a\n2,b\n")) == {"unchanged": 1, "new": 1}
    assert counts(place.load("id,v\n1,a\n2,c\n3,d\n")) == {"new": 3}
    for raw in place.home.rglob("*.zst") if is_lost else ():
        raw.unlink()
    assert counts(place.load("id,v\n9,a\n2,c\n3,d\n4,e\n", force=True)) == {"new": 4}


def test_a_held_growth_does_not_break_the_series(place):
    place.declare("{columns: {id: integer}, max_skips: 0}")
    place.load("id\n1\n")
    assert place.load("id\n1\n2e").status == "held"
    assert counts(place.load("id\n1\n2e3\n")) == {"unchanged": 1, "new": 1}


def test_a_cut_key_leaves_no_record(place):
    place.load("v,id\na,1\nb,23", key="id")
    assert counts(place.load("v,id\na,1\nb,234\n")) == {"unchanged": 1, "new": 1, "removed": 1}
    assert place.rows(STATE) == [(1, "a"), (234, "b")]


def test_a_record_that_a_cut_key_overwrote_comes_back(place):
    place.load("v,id\ntrue value,23\n", key="id", name="earlier.csv")
    place.load("v,id\nb,23")
    place.load("v,id\nb,234\n")
    assert place.rows(STATE) == [(23, "true value"), (234, "b")]
    assert place.api.why("t", {"id": 23})[0].file.endswith("earlier.csv")
    assert place.rows(STATE, at=2) == [(23, "b")]
    assert place.api.log("t")[0].records == 2


def test_a_cut_key_that_overwrote_a_row_of_its_own_file_is_undone(place):
    place.load("v,id\na,2\nb,2", key="id")
    place.load("v,id\na,2\nb,23\n")
    assert place.rows(STATE) == [(2, "a"), (23, "b")]


def test_growing_does_not_undo_a_later_correction(place):
    place.load("id,v\n1,wrong\n2,wrong\n", key="id")
    place.load("id,v\n1,mended\n2,mended\n", name="correction.csv")
    place.load("id,v\n1,wrong\n2,wrong\n3,c\n")
    assert place.rows(STATE) == [(1, "mended"), (2, "mended"), (3, "c")]
    place.load("id,v\n1,wrong\n2,wrong\n3,c\n2,newest\n")
    assert place.rows(STATE) == [(1, "mended"), (2, "newest"), (3, "c")]


def test_growing_does_not_bring_back_what_a_later_snapshot_removed(place):
    place.load("id,v\n1,a\n2,b\n3,c\n", key="id")
    place.load("id,v\n1,a\n2,b\n", name="all.csv", mode="snapshot")
    place.load("id,v\n1,a\n2,b\n3,c\n4,d\n")
    assert place.rows("select id from t") == [(1,), (2,), (4,)]


def test_a_replacement_in_append_mode_leaves_only_its_own_rows(place):
    feed = StandingFeed(place)
    first = feed.deliver("id,v\n1,a\n2,b\n3,c\n")
    feed.deliver("id,v\n9,z\n", "other.csv")
    second = feed.deliver("id,v\n1,a\n5,e\n", "again.csv", replaces=first)
    assert place.rows(STATE) == [(1, "a"), (5, "e"), (9, "z")]
    feed.deliver("id,v\n1,a\n2,b\n3,c\n", replaces=second)
    assert place.rows(STATE) == [(1, "a"), (2, "b"), (3, "c"), (9, "z")]


def test_a_replacement_in_upsert_mode_takes_back_what_only_the_original_said(place):
    feed = StandingFeed(place, key=("id",))
    feed.deliver("id,v\n1,before\n", "before.csv")
    original = feed.deliver("id,v\n1,x\n2,x\n3,x\n4,x\n")
    feed.deliver("id,v\n4,after\n", "after.csv")
    feed.deliver("id,v\n3,y\n", replaces=original)
    assert place.rows(STATE) == [(1, "before"), (3, "y"), (4, "after")]


def test_a_replacement_keeps_a_record_that_another_delivery_also_stated(place):
    feed = StandingFeed(place, key=("id",))
    original = feed.deliver("id,v\n1,a\n2,b\n")
    feed.deliver("id,v\n2,b\n3,c\n", "overlapping.csv")
    feed.deliver("id,v\n1,a\n", replaces=original)
    assert place.rows(STATE) == [(1, "a"), (2, "b"), (3, "c")]


def test_only_a_standing_delivery_of_the_same_feed_can_be_replaced(place):
    delivery = StandingFeed(place, "one").deliver("id\n1\n")
    with pytest.raises(UsageError, match="nothing can replace it"):
        StandingFeed(place, "another").offer("id\n2\n", replaces=delivery)
