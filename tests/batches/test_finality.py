"""No later delivery of any kind changes a closed batch."""

import json
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from support.batching import BY_CLOCK, BY_TIME, BY_VALUE, MANUAL, OFF, at
from support.commands import waiting_sessions
from support.place import wait_until
from support.working import writes_barred

from intakt.batches import closing
from intakt.batches.closing import close_due
from intakt.formats.segment.file import Envelope, Message, encode


def test_a_record_leaves_an_open_batch_but_neither_leaves_nor_enters_a_closed_one(t):
    t.declare(BY_VALUE, key="id")
    t.load("1,a,x", "2,b,x", "3,b,x")
    report = t.load("1,b,x", "2,a,x", "3,c,x")
    assert (report.changed, t.late(), t.records()) == (1, [1, 2], {1: "a", 2: "b", 3: "c"})
    t.check_replay()


@pytest.mark.parametrize("key", ["id", "id,b"])
@pytest.mark.parametrize("repeats", [1, 3000])  # many rows take another way through the ledger
def test_a_record_that_comes_again_unchanged_is_not_late(t, key, repeats):
    t.declare(BY_VALUE, key=key)
    rows = [f"{number}{batch},{batch},x" for batch in (1, 2) for number in range(repeats)]
    t.load(*rows)
    report = t.load(*rows, "7,1,x")
    assert (report.status, report.unchanged, t.late()) == ("unchanged", 2 * repeats, [7])


def test_a_tombstone_removes_only_from_an_open_batch(t):
    t.declare(BY_TIME, key="id")
    t.load(f"1,{at(1)},x", f"2,{at(6)},x", f"3,{at(6)},x")
    messages = [Message(None, "x", key) for key in (b"1", b"2", b"3", b"9")]
    messages.append(Message(json.dumps({"id": 3, "b": at(5)}).encode(), "x"))
    options = {"message_columns": {"keyed": True, "key": [["id"]]}}
    report = t.place.load(encode(Envelope(0), messages), name="a.segment", options=options)
    assert (report.removed, t.late(), t.records()) == (1, [1], {1: at(0), 3: at(5)})
    t.check_replay()


@pytest.mark.parametrize("key", [{"key": "id"}, {"key": "id", "on_remove": "retire"}, {}], ids=str)
def test_a_snapshot_leaves_closed_batches_as_they_are(t, key):
    t.declare(BY_VALUE, key, mode="snapshot")
    t.load("1,a,x", "2,a,x", "3,a,x", "4,a,x", "5,b,x", "6,b,x")
    report = t.load("1,a,x", "2,a,changed", "6,b,x")
    assert (report.status, report.unchanged, report.removed, t.late()) == ("written", 2, 1, [2])
    assert t.place.rows("select id, v from t where _batch = 'a'") == [(id_, "x") for id_ in (1, 2, 3, 4)]
    t.check_replay()


def test_equal_rows_of_a_snapshot_with_no_key_are_counted(t):
    t.declare(BY_VALUE, mode="snapshot")
    t.load("1,a,x", "1,a,x", "2,b,x")
    report = t.load("1,a,x", "1,a,x", "1,a,x", "2,b,x")
    assert (report.unchanged, report.skipped, report.new) == (3, 1, 0)


@pytest.mark.parametrize("key", [{"key": "id"}, {}], ids=str)
@pytest.mark.parametrize("form", [BY_VALUE, BY_CLOCK], ids=str)
def test_a_grown_file_adds_its_new_rows_and_mends_no_closed_one(t, key, form):
    t.declare(form, key, MANUAL)
    t.place.load("id,b,v\n1,a,whole\n2,a,cu")
    assert t.tick(100) == 1
    report = t.place.load("id,b,v\n1,a,whole\n2,a,cut\n3,b,new\n")
    assert (report.unchanged, report.new, report.removed, t.late()) == (1, 1, 0, [2])
    assert t.place.rows("select id, v from t") == [(1, "whole"), (2, "cu"), (3, "new")]
    t.check_replay()


def test_late_records_can_follow_up(t):
    t.declare(BY_VALUE, key="id", late_records="follow_up")
    t.load("1,a,x", "2,b,x", "3,a,x")
    t.load("4,a,x", "5,b,x", "6,a,x", "1,a,changed", "3,a,x")
    assert t.records() == {1: "a", 2: "b", 3: "a/late-1", 4: "a/late-2", 5: "b", 6: "a/late-2"}
    assert (t.late(), t.open()) == ([1], ["b"])
    assert {b.batch: b.follows for b in t.place.api.batches("t") if b.follows} == {"a/late-1": "a", "a/late-2": "a"}
    t.check_replay()


def test_a_withdrawal_and_a_reparse_change_closed_batches_but_not_what_was_late(t):
    t.declare(BY_TIME, OFF, key="id", columns={"b": "timestamptz"})
    for number, hour in enumerate([10, 11, 12, 11]):
        t.load(f"{number},2030-05-31 {hour}:00:00,x", options={"timezone": "UTC"})
    assert t.place.api.reparse(dataset="t")[0].status == "unchanged"
    before = t.place.api.log()[0].write
    t.place.api.reparse(dataset="t", options={"timezone": "Etc/GMT-1"})
    t.place.api.withdraw("1.csv")
    assert (t.records(), t.late()) == ({0: "2030-05-31T09:00:00Z", 2: "2030-05-31T11:00:00Z"}, [3])
    assert t.place.rows("select id from t where _batch = '2030-05-31T10:00:00Z'", at=before) == [(0,)]
    t.load("5,2030-05-31T13:00:00Z,x")
    assert t.open() == ["2030-05-31T13:00:00Z"]
    t.check_replay()


def test_a_close_that_meets_a_write_waits_and_looks_again(t):
    t.declare(BY_VALUE, MANUAL)
    t.load("1,a,x")
    t.advance(100)
    lock = "select pg_advisory_{}(hashtextextended('intakt dataset t', 0))"
    t.db.execute(lock.format("lock"))
    with ThreadPoolExecutor(2) as threads:
        closing = threads.submit(close_due, t.place.session())  # it has found the batch due
        wait_until(lambda: waiting_sessions(t.place), "the close to wait")
        with writes_barred(t.place):
            loading = threads.submit(t.load, "2,a,x")
            wait_until(lambda: len(waiting_sessions(t.place)) == 2, "the load to wait")
            t.db.execute(lock.format("unlock"))
        assert (closing.result(60), loading.result(60).new, t.open()) == (0, 1, ["a"])


def test_a_process_that_is_paused_in_a_close_loses_its_locks(t, monkeypatch):
    t.declare(BY_VALUE, MANUAL)
    t.load("1,a,x")
    t.advance(100)
    monkeypatch.setattr(closing, "PAUSED_AFTER", "1s")

    def after_a_load(books, write_id, close=closing._by_time):
        thread.submit(t.load, "2,a,x").result(60)
        return close(books, write_id)

    monkeypatch.setattr(closing, "_by_time", after_a_load)
    with ThreadPoolExecutor(1) as thread, pytest.raises(psycopg.Error):
        close_due(t.place.session())
    assert (t.records(), t.open()) == ({1: "a", 2: "a"}, ["a"])


def test_verify_finds_batches_that_were_tampered_with(t):
    t.declare(BY_VALUE)
    t.load("1,a,x", "2,b,x", "3,c,x")
    t.place.tamper("""
        update t set _batch = 'd' where id = 3;
        update intakt_ledger.batch_states set (closed_id, closed_at, closed_by) = (null, null, null)
        where batch = 'a'""")
    found = " ".join(problem.detail for problem in t.place.api.verify(deep=True).problems)
    assert "batch 'a' is not closed" in found and "batch 'd' has records" in found and "replay" in found
