"""Gate 1: which deliveries are duplicates."""

import gzip

from support.ledger import StandingFeed, counts

from intakt.runtime import job_control

A, B = "id,v\n1,a\n2,a\n", "id,v\n1,b\n2,a\n"


def statuses(place, *files, **arguments):
    return [place.load(content, name=name, **arguments).status for name, content in files]


def test_known_bytes_are_stored_once_whatever_their_name_or_packing(place):
    place.load(A)
    again = [place.load(A), place.load(gzip.compress(A.encode()), name="copy.csv.gz")]
    assert [(r.status, r.write, r.read) for r in again] == [("duplicate", None, 0)] * 2
    assert "data.csv" in again[1].notices[0]
    assert len(list((place.home / "archive").rglob("*.zst"))) == 1
    assert place.rows("select count(*) from t") == [(2,)]


def test_a_snapshot_feed_may_go_back_under_any_name(place):
    files = ("1.csv", A), ("2.csv", B), ("3.csv", A), ("4.csv", A)
    assert statuses(place, *files, key="id", mode="snapshot") == ["written", "written", "written", "duplicate"]
    assert place.rows("select id, v from t") == [(1, "a"), (2, "a")]


def test_an_upsert_feed_goes_back_only_under_the_same_name(place):
    files = ("x.csv", A), ("x.csv", B), ("x.csv", A), ("x.csv", A)
    assert statuses(place, *files, key="id") == ["written", "written", "written", "duplicate"]
    # An old file that is met again must not undo a later one.
    assert statuses(place, ("y.csv", "id,v\n1,c\n"), ("x.csv", A), ("z.csv", A)) == ["written", "duplicate", "held"]
    assert place.rows("select id, v from t") == [(1, "c"), (2, "a")]


def test_an_append_feed_never_goes_back(place):
    assert statuses(place, ("x.csv", A), ("x.csv", "id,v\n3,c\n4,c\n"), ("x.csv", A)) == [
        "written",
        "written",
        "duplicate",
    ]
    assert place.rows("select count(*) from t") == [(4,)]


def test_failed_and_held_deliveries_make_nothing_a_duplicate(place):
    place.declare("{key: id, columns: {v: integer}, max_skips: 0}")
    assert place.load(A, strict=True).status == "failed"
    assert [place.load(A).status for _ in range(2)] == ["held", "held"]
    assert place.load(A, force=True).status == "written"
    assert place.load(A).status == "duplicate"


def test_a_held_snapshot_does_not_count_as_the_latest(place):
    files = ("x.csv", A), ("x.csv", "id,v\n"), ("x.csv", A)
    assert statuses(place, *files, key="id", mode="snapshot") == ["written", "held", "duplicate"]


def test_a_standing_feed_waits_behind_a_held_snapshot(place):
    feed = StandingFeed(place, key=("id",), mode="snapshot")
    feed.deliver(A)
    feed.offer("id,v\n")
    assert feed.work().status == "held"
    feed.offer(B, "next.csv")
    assert feed.work() is None
    assert place.rows("select id, v from t") == [(1, "a"), (2, "a")]


def test_bytes_are_known_to_all_feeds_of_one_dataset_and_tenant(place):
    loads = [{"tenant": "x"}, {"tenant": "y"}, {"tenant": "x", "feed": "f"}, {"tenant": "x", "feed": "f", "into": "u"}]
    assert [counts(place.load(A, **arguments)) for arguments in loads] == [{"new": 2}, {"new": 2}, {}, {"new": 2}]


def test_pages_are_known_by_place_and_never_by_content(place):
    feed = StandingFeed(place)
    offers = [feed.offer(content, place=at) for content, at in ((A, "1"), (A, "2"), (B, "1"), (A + "3,a\n", "3"))]
    assert [receipt.job is not None for receipt in offers] == [True, True, False, True]
    while feed.work():
        pass
    assert place.rows("select id, count(*) from t group by id") == [(1, 3), (2, 3), (3, 1)]


def test_a_page_may_come_again_once_its_failed_job_is_given_up(place):
    feed = StandingFeed(place, key=("id",))
    job = feed.offer("other,v\n1,a\n", place="1").job
    assert feed.work().status == "failed"
    assert feed.offer(A, place="1").job is None
    job_control.give_up(feed.db, job)
    feed.deliver(A, place="1")
    assert place.rows("select count(*) from t") == [(2,)]


def test_another_part_of_known_bytes_is_no_duplicate(place):
    both = '{"old": [{"id": 1}], "new": [{"id": 2}]}'
    loads = [place.load(both, name="x.json", options={"records_path": path}) for path in ("old", "new", "old")]
    assert [report.status for report in loads] == ["written", "written", "duplicate"]
    assert place.texts("id") == ["1", "2"]


def test_equal_bytes_differ_when_their_names_fill_a_column(place):
    place.declare(r"{key: [farm, id], columns: {farm: {from_file_name: '^[a-z]+'}}}")
    files = ("north-1.csv", A), ("south-1.csv", A), ("north-1 copy.csv", A)
    assert statuses(place, *files) == ["written", "written", "duplicate"]


def test_a_snapshot_in_parts_is_a_duplicate_only_as_a_whole(place):
    def load(*contents):
        files = [place.file(f"{number}.csv", f"id,v\n{rows}") for number, rows in enumerate(contents)]
        return place.api.load(files, "t", key="id", mode="snapshot", together=True)[0]

    assert counts(load("1,a\n", "2,a\n")) == {"new": 2}
    assert load("1,a\n", "2,a\n").status == "duplicate"
    assert counts(load("1,a\n", "2,b\n")) == {"unchanged": 1, "changed": 1}
    assert counts(load("1,a\n")) == {"unchanged": 1, "removed": 1}
