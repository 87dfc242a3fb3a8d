import gzip
import os
import pty
import subprocess
from contextlib import suppress

import pytest
from support.commands import objects, refusal, run, waiting_sessions
from support.place import wait_until

from intakt.zstd import ZstdCompressor

FIRST = "id,kg\n1,1.5\n2,2.5\n"
FLAWED = "id,kg\n1,9\n1,1.5\n,3\n"
MANY = "id,kg\n" + "".join(f"{n},{n * 7919 % 1000}\n" for n in range(2000))


def zstd(text):
    compressor = ZstdCompressor()
    return compressor.compress(text.encode()) + compressor.flush()


def test_people_get_a_summary_and_programs_only_json(place):
    place.file("a.csv", FLAWED)
    result = run(place, "load", "a.csv", "a.csv", "--into", "t", "--key", "id")
    assert result.stdout.splitlines() == [
        "a.csv: write 1, 3 read: 1 new, 1 superseded, 1 skipped",
        "a.csv: duplicate, nothing to do",
    ]
    assert result.stderr.splitlines()[2:] == [
        "  skipped 1 row in id: missing_key (at position 4)",
        "  1 row superseded by another with the same key (at position 2)",
        "  `intakt skips t` lists each",
    ]
    written, duplicate = objects(place, "load", "a.csv", "a.csv", "--into", "u", "--key", "id")
    counts = {"read": 3, "new": 1, "changed": 0, "unchanged": 0, "superseded": 1, "skipped": 1, "removed": 0}
    assert written.items() >= {"file": "a.csv", "status": "written", "write": 2, "skipped_values": 0, **counts}.items()
    assert duplicate.items() >= {"status": "duplicate", "write": None, **dict.fromkeys(counts, 0)}.items()


def test_globs_expand_in_order_and_compression_is_seen_through(place):
    place.file("in/1.csv", "id\n1\n")
    place.file("in/2.csv.gz", gzip.compress(b"id\n2\n"))
    place.file("in/deep/3.jsonl.zst", zstd('{"id": 3}\n'))
    place.file("[4].csv", "id\n4\n")
    place.file("again.csv.zst", zstd("id\n2\n"))
    reports = objects(place, "load", "in/**/*", "[4].csv", "again.csv.zst", "--into", "t")
    assert [report["status"] for report in reports] == ["written"] * 4 + ["duplicate"]
    assert place.texts("id") == ["1", "2", "3", "4"]


def test_standard_input_and_pipes(place):
    reading, writing = os.pipe()
    os.write(writing, gzip.compress(b'{"id": 3, "kg": 0.10}\n'))
    os.close(writing)
    reports = place.json("load", "-", f"/dev/fd/{reading}", "--into", "t", stdin=FIRST, pass_fds=[reading])
    os.close(reading)
    assert [report["new"] for report in reports] == [2, 1]
    assert place.texts("kg") == ["1.5", "2.5", "0.10"]


def test_a_dry_run_counts_as_the_real_one_does_and_stores_nothing(place):
    files = [place.file("a.csv", FIRST), place.file("b.csv", FLAWED + "2,7\n3,1\n"), "b.csv"]
    load = ["load", *files, "--into", "raw.t", "--key", "id"]
    rehearsed = objects(place, *load, "--dry-run")
    assert not place.home.exists()
    stored = """select (select count(*) from intakt_ledger.deliveries) + (select count(*) from intakt_ledger.journal)
                + (select count(*) from pg_namespace where nspname = 'raw')"""
    assert place.execute(stored) == [(0,)]
    real = objects(place, *load)
    assert [report["write"] for report in real] == [1, 2, None] and real[1]["changed"] == 1
    unnumbered = {"write": None, "job": None, "reading": []}
    assert [report | {"reading": []} for report in rehearsed] == [report | unnumbered for report in real]
    rehearsal = run(place, "load", place.file("c.csv", "id,kg\n2,8\n"), "--into", "raw.t", "--dry-run")
    assert "would be written, 1 read: 1 changed" in rehearsal.stdout
    assert place.rows("select kg from raw.t where id = 2") == [(7,)]


def test_bad_input_gets_one_line_and_changes_nothing(place):
    place.load(FIRST, key="id")
    place.execute("create table mine (id int); create view seen as select 1 as id")
    place.file("good.csv", "id,kg\n5,5\n")
    place.file("cut.csv.gz", gzip.compress(MANY.encode())[:-900])
    place.file("cut.csv.zst", zstd(MANY)[:-900])
    place.file("folder/a.csv", FIRST)
    for arguments, status, cause in [
        ("good.csv absent.csv --into t", 1, "there is no file absent.csv"),
        ("*.tsv --into t", 1, "there is no file *.tsv"),
        ("folder --into t", 1, "folder/*.csv"),
        ("cut.csv.gz --into t", 1, "cut.csv.gz failed"),
        ("cut.csv.zst --into t", 1, "cut.csv.zst failed"),
        ("good.csv --into new --key nr", 1, "nr"),
        ("good.csv --into mine", 1, "is not a dataset"),
        ("good.csv --into seen", 1, "is not a dataset"),
        ("good.csv", 2, "--into"),
        ("good.csv good.csv --into t --name x", 2, "one file"),
        ("good.csv --into t --adapter absent", 2, "absent"),
    ]:
        assert cause in refusal(place, "load", *arguments.split(), status=status)
    assert [entry.write for entry in place.api.log()] == [1]
    assert place.execute("select to_regclass('new'), (select count(*) from mine)") == [(None, 0)]
    assert objects(place, "load", "absent.csv", "--into", "t", status=1)[0]["status"] == "failed"
    reports = objects(place, "load", "cut.csv.gz", "good.csv", "--into", "t", status=1)
    assert [report["status"] for report in reports] == ["failed", "written"]


def test_strict_refuses_and_the_guard_holds_until_the_user_decides(place):
    place.load(MANY, key="id")
    place.file("a.csv", FLAWED)
    place.file("b.csv", FIRST)
    assert "--strict refuses" in run(place, "load", "a.csv", "--into", "t", "--strict", status=1).stderr
    snapshot = ["load", "b.csv", "--into", "t", "--mode", "snapshot"]
    assert "b.csv is held" in refusal(place, *snapshot)
    assert len(place.api.log()) == 1
    assert objects(place, *snapshot, "--force")[0]["removed"] == 1998


def test_a_reader_that_leaves_changes_neither_the_work_nor_the_status(place):
    reading, writing = os.pipe()
    os.close(reading)
    files = [place.file("a.csv", FLAWED), place.file("b.csv", "nr\n1\n"), place.file("c.csv", FIRST)]
    load = place.start("load", *files, "--into", "t", "--key", "id", stdout=writing, stderr=writing)
    os.close(writing)
    assert load.wait(timeout=180) == 1
    assert place.rows("select id from t") == [(1,), (2,)]


@pytest.mark.parametrize("on_terminal", [True, False])
def test_a_long_load_shows_progress_only_on_a_terminal(place, on_terminal):
    place.load(FIRST, key="id")
    screen, terminal = pty.openpty() if on_terminal else os.pipe()
    blocker = place.session()
    with blocker.transaction():
        blocker.execute("lock table intakt_ledger.feeds")
        load = place.start("load", place.file("a.csv", MANY), "--into", "t", "--json", stderr=terminal)
        os.close(terminal)
        wait_until(lambda: waiting_sessions(place), "the load to wait")
        with pytest.raises(subprocess.TimeoutExpired):  # which makes it a long one
            load.wait(timeout=0.6)
    assert load.communicate(timeout=180)[0].startswith('{"file"')
    shown = b""
    with suppress(OSError):  # how a terminal ends
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert shown.endswith(b"2,000 of 2,000 rows\r\x1b[K") if on_terminal else shown == b""
