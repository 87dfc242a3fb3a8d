"""What a file is to those before it. tests/test_operators.py tries these in random orders."""

import gzip
import json
import sqlite3
import zipfile
from contextlib import closing

import pytest
from support.commands import run
from support.ledger import counts, dataset, records, write

from intakt.ledger.scope import Scope
from intakt.sources.files.directory import _Folder

A, B = "id,v\n1,a\n2,a\n", "id,v\n1,b\n2,a\n"
PAY = "day,amount\n1,10\n2,20\n3,30\n"


def watch(place, declared=None, feed="drops", **source):
    (place.folder / "in").mkdir(exist_ok=True)
    source = source if "type" in source else {"type": "directory", "path": "in", "settle_seconds": 0, **source}
    config = {"datasets": {"t": declared or {}}, "feeds": {feed: {"source": source, "into": "t"}}}
    place.file("intakt.yaml", json.dumps(config))
    return place.api.run(once=True).feeds[0]


@pytest.mark.parametrize("mode", ["upsert", "snapshot"])
def test_known_bytes_under_an_unclear_name_are_asked_about(place, mode):
    for name, text in (("monday.csv", A), ("tuesday.csv", B)):
        place.load(text, name=name, key="id", mode=mode)
    held = place.load(A, name="wednesday.csv")
    assert held.status == "held" and "--known-bytes write" in held.error and "--known-bytes skip" in held.error
    assert place.load(A, name="wednesday.csv", options={"known_bytes": "write"}).changed == 1
    assert place.load(B, name="thursday.csv").status == "held"  # the answer was about another name


def test_known_bytes_that_would_change_nothing_need_no_answer(place):
    place.load(A, name="x.csv", key="id")
    place.load("id,v\n3,c\n", name="y.csv")
    assert place.load(A, name="z.csv").status == "unchanged"
    place.api.withdraw("x.csv")
    assert place.rows("select id from t") == [(3,)]


def test_a_corrected_export_replaces_or_is_added_as_told_and_is_asked_about_once(place):
    place.load(PAY, name="pay.csv")
    held = place.load(PAY.replace("20", "25"), name="fixed.csv")
    assert "67% of its rows" in held.error and "--repeats replace" in held.error and "--repeats add" in held.error
    assert place.load(PAY.replace("20", "25"), name="fixed.csv", options={"repeats": "replace"}).changed == 1
    assert place.load(PAY.replace("20", "26"), name="fixed_2.csv").changed == 1
    assert place.load(PAY.replace("20", "27"), name="more.csv", options={"repeats": "add"}).new == 3
    assert place.rows("select sum(amount) from t") == [(66 + 67,)]
    place.api.withdraw("fixed_2.csv")
    assert place.rows("select sum(amount) from t") == [(65 + 67,)] and place.api.verify(deep=True).sound


@pytest.mark.parametrize(
    "again",
    [
        "day,amount\n3,30\n1,10\n2,20\n",
        "amount;day\r\n10.0;1\r\n20;2\r\n35;3\r\n",
        "day,amount,note\n1,10,a\n2,20,b\n3,30,c\n",
        "day,amount\n0,1\n1,10\n2,20\n3,30\n4,4\n5,5\n6,6\n7,7\n",
    ],
)
def test_repeated_rows_are_seen_however_they_are_written(place, again):
    place.load(PAY, name="pay.csv")
    place.load("day,amount\n9,90\n", name="other.csv")
    assert place.load(again, name="pay.csv").status == "held"


def test_a_correction_can_be_taken_back_by_the_first_file(place):
    place.load(PAY)
    place.load(PAY.replace("20", "25"), options={"repeats": "replace"})
    assert place.load(PAY).changed == 1 and place.rows("select sum(amount) from t") == [(60,)]


def test_a_large_file_is_compared_by_a_sample(place):
    rows = [f"{n},{n % 7}\n" for n in range(120_000)]
    place.load("a,b\n" + "".join(rows), name="big.csv")
    assert place.load("a,b\n" + "".join(reversed(rows[500:])), name="big.csv").status == "held"
    assert place.load("a,b\n" + "".join(row.replace(",", ",1") for row in rows), name="big.csv").new == len(rows)


def test_a_log_that_is_rotated_out_of_the_pattern_gives_its_last_rows(place):
    place.file("in/app.csv.3", "v\nancient\n")
    log = place.file("in/app.csv", "v\none\n")
    watch(place, pattern="*.csv")
    log.write_text("v\none\ntwo\n")
    log.rename(log.with_name("app.csv.1"))
    log.write_text("v\nthree\n")
    assert watch(place, pattern="*.csv").healthy
    assert place.texts("v") == ["one", "two", "three"]


def test_a_glob_by_hand_takes_a_logs_oldest_file_first(place):
    for name, value in (("app.csv", "new"), ("app.csv.1", "old"), ("app.csv.2", "older")):
        place.file(name, f"id,v\n1,{value}\n")
    place.api.load("app.csv*", "t", key="id")
    assert place.texts("v") == ["new"]


def test_an_old_file_that_comes_late_undoes_no_newer_one(place):
    place.file("in/p_2025-04-02.csv", B)
    watch(place, {"key": "id"})
    place.file("in/p_2025-03-01.csv", "id,v\n7,x\n")
    assert watch(place, {"key": "id"}).healthy
    place.file("in/p_2025-04-01.csv", A)
    assert "`intakt jobs give-up 3`" in watch(place, {"key": "id"}).cause
    assert place.rows("select v from t where id = 1") == [("b",)]


@pytest.mark.parametrize("mode", ["upsert", "snapshot"])
@pytest.mark.parametrize("then", ["a feed", "a glob"])
def test_a_file_that_was_loaded_out_of_turn_is_not_undone_by_its_forerunners(place, mode, then):
    for number, value in enumerate("abc", start=1):
        place.file(f"in/0{number}.csv", f"id,v\n1,{value}\n")
    place.api.load("in/0[23].csv", "t", key="id", mode=mode)
    if then == "a feed":
        assert watch(place, {"key": "id", "mode": mode}).healthy
    else:
        place.api.load("in/*.csv", "t")
    assert place.texts("v") == ["c"]


def test_a_withdrawn_file_stays_out_when_it_is_moved_or_its_feed_is_replaced(place):
    wrong = place.file("in/wrong.csv", A)
    place.file("in/right.csv", "id,v\n5,r\n")
    watch(place)
    place.api.withdraw("wrong.csv")
    assert watch(place, feed="other", pattern="*.csv").healthy
    wrong.rename(place.file("in/done/wrong.csv", ""))
    assert watch(place, feed="other", pattern="*.csv").healthy
    assert place.texts("v") == ["r"]


def test_half_a_workbook_needs_no_answer_once_the_rest_has_come(place):
    whole = '[{"id": 1}, {"id": 2}]'
    place.file("in/a.json", whole[:14])
    assert "is dead" in watch(place).cause
    place.file("in/a.json", whole)
    assert watch(place).healthy and place.texts("id") == ["1", "2"]


@pytest.mark.parametrize("declared", [{"key": ["id"]}, {"key": ["_feed", "id"]}])
def test_a_renamed_feed_keeps_its_cursor_and_its_records(place, declared):
    source = {"type": "database", "path": "shop.db", "table": "sales", "cursor": "id"}
    with closing(sqlite3.connect(place.folder / "shop.db", isolation_level=None)) as shop:
        shop.execute("create table sales (id integer primary key)")
        for id_, name in enumerate(["first", "second", "first", "third"]):
            shop.execute("insert into sales values (?)", [id_])
            assert watch(place, declared, name, **source).healthy
    assert place.texts("id") == ["0", "1", "2", "3"]
    assert place.rows("select name from intakt_ledger.feeds") == [("third",)]


def test_a_second_feed_of_snapshots_is_asked_about(place):
    place.load(A, key="id", mode="snapshot")
    place.file("in/next.csv", B)
    stopped = watch(place, {"key": "id", "mode": "snapshot"})
    assert "also written by the feed t" in stopped.cause and "`intakt jobs force 2`" in stopped.cause
    place.api.retry_job(2, force=True)
    place.file("in/next.csv", A + "3,c\n")
    assert watch(place, {"key": "id", "mode": "snapshot"}).healthy and len(place.texts("id")) == 3


def test_a_rewrite_that_leaves_its_stamp_is_found_where_stamps_are_not_sure(place, monkeypatch):
    monkeypatch.setattr("intakt.sources.files.directory._stamp", lambda status: f"{status.st_size} 0 0 1")
    monkeypatch.setattr(_Folder, "are_stamps_sure", lambda _: False)
    for text in (A, B):
        place.file("in/a.csv", text)
        watch(place, {"key": "id"})
    assert place.rows("select v from t where id = 1") == [("b",)]


def test_a_changed_constant_is_asked_about(place):
    place.declare("{columns: {site: {constant: north}}}")
    place.load(A)
    place.declare("{columns: {site: {constant: south}}}")
    assert "intakt reparse --delivery 1" in place.load(A).error
    assert place.load(A, options={"known_bytes": "write"}).new == 2


def test_known_bytes_with_other_options_offer_the_reparse(place):
    place.load("id,d,v\n1,03/04/2025,1.5\n", options={"date_order": "mdy"})
    for same in (["--date-order", "mdy"], ["--decimal", "."], ["--encoding", "UTF8"], ["--timezone", "Europe/Rome"]):
        assert "duplicate" in run(place, "load", "data.csv", "--into", "t", *same).stdout
    said = run(place, "load", "data.csv", "--into", "t", "--date-order", "dmy", status=1).stderr
    run(place, *said.split("`")[1].split()[1:])
    assert place.texts("d") == ["2025-04-03"]
    assert "duplicate" in run(place, "load", "data.csv", "--into", "t", "--date-order", "dmy").stdout


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_files_that_grew_together_restate_nothing_over_each_other(place, order):
    texts = {"b": "id,v\n1,old\n2,old\n", "a": "id,v\n1,later\n"}
    for name, text in texts.items():
        place.load(text, name=f"{name}.csv", key="id")
    grown = {"a": texts["a"] + "2,newest\n", "b": texts["b"] + "3,x\n"}
    place.api.load([place.file(f"{name}.csv", grown[name]) for name in order], "t", together=True)
    assert place.rows("select id, v from t") == [(1, "later"), (2, "newest"), (3, "x")]
    assert place.api.verify(deep=True).sound


@pytest.mark.parametrize("version", [None, "ver"])
def test_a_row_cut_inside_its_key_gives_back_the_record_that_it_overwrote(place, version):
    start = "v,ver,id\nold,1,1\n"
    place.load(start, name="log.csv", key="id", version=version)
    place.load("v,ver,id\nfix,2,1\n", name="fix.csv")
    place.load(start + "b,3,1", name="log.csv")
    place.load(start + "b,3,12\n", name="log.csv")
    assert place.rows("select id, v from t") == [(1, "fix"), (12, "b")]
    assert place.api.verify(deep=True).sound


def test_a_row_that_was_cut_inside_its_quotes_arrives_with_the_rest(place):
    place.load('id,v\n1,a\n2,"two\n', key="id")
    place.load('id,v\n1,a\n2,"two\nlines"\n')
    assert place.texts("v") == ["a", "two\nlines"] and place.skips() == []


@pytest.mark.parametrize("is_watched", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_grown_files_earlier_selves_are_duplicates_in_any_order(place, is_watched):
    (place.folder / "in").mkdir()
    for days in (1, 2, 3, 4, 1, 2, 1, 3, 2, 3, 1, 4, 2, 5):
        text = "day,amount\n" + "".join(f"{day},{day}0\n" for day in range(1, days + 1))
        if is_watched:
            place.file("in/pay.csv", text)
            watch(place)
        else:
            assert place.load(text, name="pay.csv").status in ("written", "duplicate")
    assert place.rows("select day from t order by day") == [(day,) for day in range(1, 6)]


def test_a_grown_files_skips_count_once(place):
    text = "id,kg\n1,30\n2,31\n3,32,33\n4,34\n"
    for more in ("", "5,35\n", "5,35\n6,36\n"):
        place.load(text + more)
    assert [total.count for total in place.api.skip_totals("t")] == [1]
    place.api.withdraw(delivery=3)
    assert [total.count for total in place.api.skip_totals("t")] == [1]


def test_a_removed_record_keeps_its_version(place):
    place.load("id,ver\n1,5\n2,5\n", name="full.csv", key="id", version="ver", mode="snapshot")
    place.load("id,ver\n2,5\n", name="less.csv")
    place.api.reparse(dataset="t")
    assert counts(place.load("id,ver\n1,4\n", name="late.csv", mode="upsert")) == {"superseded": 1}
    assert place.api.verify(deep=True).sound
    assert counts(place.load("id,ver\n1,6\n", name="new.csv", mode="upsert")) == {"new": 1}


def test_a_deleted_record_keeps_its_version(place):
    db, versioned, scope = place.session(), dataset(version="v"), Scope(keeps_removed_versions=True)
    write(db, (versioned, records((1, "3"), (2, "3"))), scope=scope)
    write(db, (versioned, records((1, "5"), (7, "5")).with_columns(_deleted=True)), scope=scope)
    assert write(db, (versioned, records((1, "4"), (7, "4"))), scope=scope) == (None, {"superseded": 2})
    assert write(db, (versioned, records((1, "6"))), scope=scope)[1] == {"new": 1}


@pytest.mark.parametrize(("declared", "rows"), [({"key": "id"}, 2), ({"key": "id", "mode": "snapshot"}, 2), ({}, 4)])
def test_a_known_file_that_is_zipped_away_changes_nothing(place, declared, rows):
    old = place.file("in/p_0101.csv", A)
    place.file("in/p_0102.csv", "id,v\n1,b\n2,b\n")
    watch(place, declared)
    before = place.rows("select id, v from t")
    with zipfile.ZipFile(place.folder / "in/old.zip", "w") as packed:
        packed.write(old, "p_0101.csv")
    old.unlink()
    assert watch(place, declared).healthy
    assert place.rows("select id, v from t") == before and len(before) == rows


def test_a_file_that_grew_by_an_earlier_files_rows_is_held(place):
    place.load("day,amount\n", name="all.csv")
    place.load(PAY, name="pay.csv")
    assert "--repeats add" in place.load(PAY + "4,40\n", name="all.csv").error


def test_a_file_made_of_earlier_files_names_them_all(place):
    parts = [[f"{month}{day},{day}\n" for day in range(5)] for month in (1, 2, 3)]
    for month, part in enumerate(parts):
        place.load("day,amount\n" + "".join(part), name=f"m{month}.csv")
    whole = "day,amount\n" + "".join(line for part in reversed(parts) for line in part)
    assert "withdraw --delivery 1 --delivery 2 --delivery 3" in place.load(whole, name="quarter.csv").error


def test_a_loop_over_old_snapshots_does_not_go_back_unasked(place):
    for name, text in (("s_0101.csv", A), ("s_0102.csv", B)):
        place.load(text, name=name, key="id", mode="snapshot")
    assert place.load(A, name="s_0101.csv", mode="snapshot").status == "held"
    assert place.rows("select v from t where id = 1") == [("b",)]


@pytest.mark.parametrize(
    ("first", "late"),
    [("p_0102.csv", "p_0101.csv"), ("p_2025-01-02.csv", "p_2025-01-01_corrected.csv"), ("app.csv", "app.csv.1")],
)
def test_a_late_file_is_known_as_older_in_each_way_of_naming(place, first, late):
    place.file(f"in/{first}", B)
    watch(place, {"key": "id"})
    place.file(f"in/{late}", "id,v\n2,z\n1,z\n")
    watch(place, {"key": "id"})
    assert place.rows("select v from t") == [("a",), ("b",)]
    assert place.execute("select count(*) from intakt_ledger.jobs where state = 'held'") == [(1,)]


def test_known_bytes_in_the_folder_of_a_later_run_are_asked_about(place):
    for name, text in (("red/p.csv", A), ("green/p.csv", B)):
        place.load(text, name=name, key="id")
    assert place.load(A, name="blue/p.csv").status == "held"
    assert place.load(A, name="backup/p.csv").status == "duplicate"


def test_a_folder_is_read_again_for_another_dataset(place):
    place.file("in/a.csv", A)
    for into in ("other", "t"):
        feed = {"source": {"type": "directory", "path": "in", "settle_seconds": 0}, "into": into}
        place.file("intakt.yaml", json.dumps({"feeds": {"drops": feed}}))
        assert place.api.run(once=True).healthy
        assert place.rows(f"select count(*) from {into}") == [(2,)]


def test_versions_that_count_are_not_compared_as_text(place):
    place.declare("{key: id, version: ver}")
    report = place.load("id,ver\n1,v9\n1,v10\n")
    assert "10 comes before 9" in report.error


def test_a_file_that_is_compressed_in_its_own_run_folder_is_a_duplicate(place):
    old = place.file("in/2025-04-01/p.csv", A)
    place.file("in/2025-04-02/p.csv", B)
    watch(place, {"key": "id"})
    old.with_name("p.csv.gz").write_bytes(gzip.compress(old.read_bytes()))
    old.unlink()
    assert watch(place, {"key": "id"}).healthy and place.rows("select v from t where id = 1") == [("b",)]


@pytest.mark.parametrize(("declared", "values"), [({"key": "id"}, ["c"]), ({}, ["a", "b", "c"])])
def test_a_rotation_that_counts_before_the_suffix_writes_nothing_again(place, declared, values):
    for name, value in (("app.2.csv", "a"), ("app.1.csv", "b"), ("app.csv", "c")):
        place.file(f"in/{name}", f"id,v\n1,{value}\n")
    watch(place, declared)
    for old, new in (("app.2.csv", "app.3.csv"), ("app.1.csv", "app.2.csv")):
        (place.folder / "in" / old).rename(place.folder / "in" / new)
    assert watch(place, declared).healthy and place.texts("v") == values


def test_a_log_that_is_copied_and_truncated_is_followed_among_many_rotations(place):
    def write(name, *ids):
        place.file(f"in/{name}", "id\n" + "".join(f"{id_}\n" for id_ in ids))

    for number in range(1, 45):
        write(f"app.csv.{number}", 100 + number)
    write("app.csv", 1, 2)
    watch(place)
    for number in range(1, 45):
        write(f"app.csv.{number + 1}", 100 + number)
    write("app.csv.1", 1, 2, 3)
    write("app.csv", 4)
    assert watch(place).healthy and place.rows("select id from t where id < 100") == [(1,), (2,), (3,), (4,)]
