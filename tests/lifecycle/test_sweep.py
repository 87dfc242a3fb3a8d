import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from support.place import wait_until

from intakt import Intakt, IntaktError
from intakt.archive.archive import RAW, Archive
from intakt.archive.location import store_at
from intakt.archive.store import DiskStore
from intakt.lifecycle import sweep

WAITING = "select pid from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"


def orphan(store, content, tenant="default"):
    archive, sha256 = Archive(store, tenant), hashlib.sha256(content).hexdigest()
    archive.keep(sha256, [content])
    return archive.raw_key(sha256)


def age_everything(place):
    for path in (place.home / "archive").rglob("*"):
        os.utime(path, (1e9, 1e9))


def test_only_old_uncommitted_uploads_go(place):
    place.load("id,n\n1,2\n,3\n", key="id")
    assert place.load("n\n1\n", name="failed.csv").status == "failed"
    committed = set(place.store.keys(""))
    assert any(key.endswith(".skips.jsonl") for key in committed)
    raw = orphan(place.store, b"never committed")
    skips = raw.replace(".zst", ".delivery-9.9.skips.jsonl")
    place.store.put(skips, [b"{}"])
    elsewhere = orphan(place.store, b"id,n\n1,2\n,3\n", tenant="Another")
    unfinished = place.file("home/archive/raw/default/ab/.123.unfinished", "cut")
    foreign = place.file("home/archive/raw/default/notes.txt", "not Intakt's")
    age_everything(place)
    young = orphan(place.store, b"being loaded")
    expected = {raw, skips, elsewhere, "raw/default/ab/.123.unfinished"}
    assert set(place.api.sweep(dry_run=True).keys) == expected and place.store.exists(raw)
    assert set(place.json("archive", "sweep")[0]["keys"]) == expected
    assert set(place.store.keys("")) == committed | {young, "raw/default/notes.txt"}
    assert foreign.exists() and not unfinished.exists()


def test_a_file_that_the_journal_copy_names_stays(place):
    place.load("id\n1\n")
    place.execute("update intakt_ledger.deliveries set sha256 = 'damaged'")
    assert place.api.sweep(grace=timedelta(0)).keys == []


def test_an_old_orphan_survives_a_load_that_is_about_to_refer_to_it(place, monkeypatch):
    place.load("id\n1\n")
    key, blocker = orphan(place.store, b"id\n2\n"), place.session()
    age_everything(place)
    with ThreadPoolExecutor() as pool:
        with blocker.transaction():
            blocker.execute("lock table intakt_ledger.deliveries in share mode")
            load = pool.submit(place.load, "id\n2\n", name="again.csv")
            wait_until(lambda: len(place.execute(WAITING)) == 1, "the load to find its bytes stored")
            monkeypatch.setattr(sweep, "WAIT_SECONDS", 0.01)
            assert place.api.sweep().busy_tenants == ["default"]
            monkeypatch.setattr(sweep, "WAIT_SECONDS", 60)
            patient = pool.submit(place.api.sweep)
            wait_until(lambda: len(place.execute(WAITING)) == 2, "the sweep to wait for the load")
        assert load.result().status == "written" and patient.result().keys == []
    assert place.store.exists(key)


def test_a_database_that_is_not_the_archives_deletes_nothing(place, new_database):
    key = orphan(place.store, b"all that is left")
    age_everything(place)
    with pytest.raises(IntaktError, match="the database is empty"):
        place.api.sweep()
    place.load("id\n1\n")
    stranger = Intakt(place.home, database_url=new_database())
    for attempt in (stranger.sweep, lambda: stranger.erase("default")):
        with pytest.raises(IntaktError, match="journal of another database"):
            attempt()
    with pytest.raises(IntaktError, match="the archive lacks the copy of journal entry 1"):
        Intakt(place.folder / "elsewhere", database_url=place.url).erase("default")
    assert place.store.exists(key)


def test_a_sweep_that_loses_its_session_costs_no_load_its_file(place, monkeypatch):
    place.load("id\n1\n")
    orphan(place.store, b"id\n2\n")
    age_everything(place)
    move = DiskStore.move

    def overtaken(store, key, to):
        monkeypatch.setattr(DiskStore, "move", move)
        place.execute(
            "select pg_terminate_backend(pid, 5000) from pg_locks where locktype = 'advisory' and granted"
            " and database = (select oid from pg_database where datname = current_database())"
        )
        assert place.load("id\n2\n", name="again.csv").status == "written"
        move(store, key, to)
        assert place.api.verify(deep=True).sound  # as it is if the sweep is killed here

    monkeypatch.setattr(DiskStore, "move", overtaken)
    with pytest.raises(IntaktError, match="the database stopped the work"):
        place.api.sweep()
    assert place.api.verify(deep=True).sound
    assert not [key for key in place.store.keys(RAW) if not key.endswith(".zst")]


def test_a_bucket_is_swept_too(place, minio):
    url = minio.new_bucket() + "/intakt"
    intakt, store = Intakt(place.home, database_url=place.url, archive_url=url), store_at(url)
    intakt.load(b"id\n1\n", "t", name="a.csv", tenant="Høj gård")
    key = orphan(store, b"never committed", "Høj gård")
    assert intakt.sweep().keys == []
    assert intakt.sweep(grace=timedelta(0)).keys == [key]
    assert len(list(store.keys(RAW))) == 1


def test_a_raw_file_from_before_the_pairing_is_spared(place):
    place.load("id\n1\n")
    key = orphan(place.store, b"acknowledged, and then lost by a restore")
    place.execute("update intakt_ledger.instance set unpaired_until = now() + interval '1 minute'")
    report = place.api.sweep(grace=timedelta(0))
    assert (report.keys, report.spared) == ([], [key])
