"""What a file is to those before it. tests/test_operators.py tries these in random orders."""

import json
import sqlite3
from contextlib import closing

import pytest
from support.commands import run
from support.ledger import counts, dataset, records, write

from intakt.ledger.scope import Scope
from intakt.sources.directory import _Folder

A, B = "id,v\n1,a\n2,a\n", "id,v\n1,b\n2,a\n"
PAY = "day,amount\n1,10\n2,20\n3,30\n"


def watch(place, declared=None, feed="drops", **source):
    (place.folder / "in").mkdir(exist_ok=True)
    source = source if "type" in source else {"type": "directory", "path": "in", "settle_seconds": 0, **source}
    config = {"datasets": {"t": declared or {}}, "feeds": {feed: {"source": source, "into": "t"}}}
    place.file("intakt.yaml", json.dumps(config))
    return place.api.run(once=True).feeds[0]


@pytest.mark.parametrize("mode", ["upsert", "snapshot"])
def test_known_bytes_under_an_unclear_name_are_asked_about_once(place, mode):
    for name, text in (("monday.csv", A), ("tuesday.csv", B)):
        place.load(text, name=name, key="id", mode=mode)
    held = place.load(A, name="wednesday.csv")
    assert held.status == "held" and "--known-bytes write" in held.error and "--known-bytes skip" in held.error
    assert place.load(A, name="wednesday.csv", options={"known_bytes": "write"}).changed == 1
    assert place.load(B, name="thursday.csv").changed == 1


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
    assert place.load(PAY.replace("20", "26"), name="again.csv").changed == 1
    assert place.load(PAY.replace("20", "27"), name="more.csv", options={"repeats": "add"}).new == 3
    assert place.rows("select sum(amount) from t") == [(66 + 67,)]
    place.api.withdraw("again.csv")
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
    monkeypatch.setattr("intakt.sources.directory._stamp", lambda status: f"{status.st_size} 0 0 1")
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
