"""Offers, uploads and commits, with the archive on disk and in MinIO."""

import os
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Event

import pytest
from support.minio import minio  # noqa: F401
from support.remains import holding
from support.server import answer
from support.syncing import Farm, collars, packed, sha256

from intakt import Intakt
from intakt.archive.archive import Archive
from intakt.sync import staging
from intakt.zstd import ZstdCompressor

MIB = 1 << 20


@pytest.fixture(scope="module", params=["disk", "bucket"])
def served(request, site):
    url = request.getfixturevalue("minio").new_bucket() + "/in/here" if request.param == "bucket" else None
    with site({"INTAKT_ARCHIVE_URL": url} if url else {}) as running:
        running.api = Intakt(running.place.home, database_url=running.place.url, archive_url=url)
        running.store, running.has_bucket = running.api._site.store, bool(url)
        yield running


def staged(served, content):
    found = served.place.execute(f"select id from intakt_ledger.uploads where sha256 = '{sha256(content)}'")
    return [key for key in served.store.keys("staging") if any(id_ in key for (id_,) in found)]


def archived(served, content, tenant="hill"):
    return served.store.exists(Archive(served.store, tenant).raw_key(sha256(content)))


def test_a_sync_ends_in_rows_and_an_unchanged_one_sends_nothing(served):
    farm = Farm(served, served.owner, "vale")
    files = {"a.csv": collars((1, 410), (2, 520)), "b.csv": collars((3, 630))}
    first = farm.sync(files, version="2")
    sent = farm.sent
    again = farm.sync(files, version="2")
    assert [file["duplicate"] for file in first["files"] + again["files"]] == [False, False, True, True]
    assert (len(first["jobs"]), again["jobs"], farm.sent) == (2, [], sent)
    assert served.api.work(drain=True) == []
    assert served.place.rows("select number::int from dairy.observations") == [(410,), (520,), (630,)]
    assert served.api.verify(deep=True).problems == []


@pytest.mark.long
def test_an_upload_loses_a_forgotten_subject_and_a_later_one_comes_without_them(served):
    farm = Farm(served, served.owner, "hill")
    farm.sync({"a.csv": collars((47110001, 410), (2, 520))}, version="2")
    assert served.api.work(drain=True) == []
    mine = "select subject from dairy.observations where _tenant = 'hill'"
    [subject] = [each for (each,) in served.place.rows(mine) if "4711" in each]
    served.api.forget("dairy.observations", {"subject": subject}, tenant="hill")
    farm.upload(later := collars((47110001, 415), (3, 630)))
    staging.sweep(served.place.session(), served.store)
    assert staged(served, later) and not archived(served, later) and farm.offer(later)["state"] == "known"
    farm.commit({"b.csv": later}, version="2")
    assert not list(served.store.keys("staging/hill"))
    assert served.api.work(drain=True) == [] and len(served.place.rows(mine)) == 2
    assert holding(served.place, "47110001", store=served.store) == [] and served.api.verify(deep=True).sound
    served.api.lift_forgetting("dairy.observations", {"subject": subject}, tenant="hill")


def test_an_upload_resumes_with_the_parts_that_are_lacking(served, farm):
    content = os.urandom(3 * MIB + 5)
    parts = farm.offer(content)["parts"]
    assert len(parts) == 4 and parts[0]["url"].startswith(served.url) != served.has_bucket
    farm.put([parts[0], parts[2]], packed(content))
    farm.line.put(parts[1]["url"], content=b"cut short")
    assert [part["offset"] for part in farm.offer(content)["parts"]] == [MIB, 3 * MIB]
    assert farm.commit({"a.csv": content}, 409)["missing"] == [sha256(content)]
    farm.upload(content)
    assert farm.sent == len(packed(content)) and staged(served, content) == []
    assert Archive(served.store, "hill").open(sha256(content)).read() == content


def test_an_offer_says_nothing_of_another_tenant(served, farm):
    content = os.urandom(50)
    farm.upload(content)
    for other in (Farm(served, served.owner, "vale"), Farm(served, served.rival, "moor", "icar_ade")):
        assert other.commit({"a.csv": content}, 409)["type"] == "urn:intakt:bytes-missing"
        theirs, nobodys = other.offer(content), other.offer(os.urandom(50))
        assert (theirs["state"], theirs["detail"], len(theirs["parts"])) == ("wanted", None, len(nobodys["parts"]))
    assert Farm(served, served.owner).offer(content)["state"] == "known"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: packed(content[::-1]), "does not match its hash"),
        (lambda content: packed(content)[:-9] + bytes(9), "no whole gzip or zstd"),
        (lambda content: content, "no whole gzip or zstd"),
        (lambda content: packed(content[:-1]), "stated 900 bytes"),
        (lambda content: ZstdCompressor().compress(bytes(8 * MIB), 2) * 3000, "stated 900 bytes"),
    ],
    ids=["other bytes", "damaged", "not packed", "short", "24 GB bomb"],
)
def test_a_corrupt_upload_is_dropped_and_asked_for_again(served, farm, damage, cause):
    content = os.urandom(900)
    data = damage(content)
    farm.put(farm.offer(content, packed_size=len(data))["parts"], data)
    again = farm.offer(content, packed_size=len(data))
    assert again["state"] == "wanted" and cause in again["detail"] and not archived(served, content)
    farm.put(farm.offer(content)["parts"], packed(content))
    assert farm.offer(content)["state"] == "known"


def test_sizes_past_the_limits_are_refused_before_any_byte_is_sent(farm):
    assert "Split it" in farm.offer(b"x", 422, size=300 * MIB)["detail"]
    assert "Split it" in farm.offer(b"x", 422, packed_size=2049 * MIB)["detail"]
    assert {len(farm.offer(bytes([n]), packed_size=2048 * MIB)["parts"]) for n in range(8)} == {64}
    assert "unfinished uploads" in farm.offer(b"one more", 409)["detail"]


def test_no_url_reaches_the_archive_or_another_part(served, farm):
    content = os.urandom(700)
    (part,) = farm.offer(content)["parts"]
    path, _, query = part["url"].partition("?")
    assert farm.line.put(f"{path[:-1]}1?{query}", content=b"x").status_code == 403
    longer = part["url"].replace("xpires=", "xpires=9")
    assert farm.line.put(longer, content=packed(content)).status_code == 403
    farm.upload(content)
    farm.line.put(part["url"], content=bytes(part["size"]))
    assert Archive(served.store, "hill").open(sha256(content)).read() == content


def test_a_large_upload_is_checked_outside_the_request(served, farm):
    content = os.urandom(16) + bytes(20 * MIB)
    farm.put(farm.offer(content)["parts"], packed(content))
    assert farm.offer(content)["state"] == "checking"
    served.api.run(once=True, workers=0, stop=Event())
    assert archived(served, content) and farm.offer(content)["state"] == "known"


def test_the_server_checks_a_large_upload_that_nobody_else_takes(served, farm):
    content = os.urandom(16) + bytes(20 * MIB)
    farm.put(farm.offer(content)["parts"], packed(content))
    assert farm.offer(content)["state"] == "checking"
    served.place.execute("update intakt_ledger.uploads set touched_at = now() - interval '1 minute'")
    assert farm.settled(content)["state"] == "known"


def test_bytes_that_the_archive_has_lost_are_asked_for_again(served, farm):
    content = os.urandom(80)
    farm.upload(content)
    served.store.delete([Archive(served.store, "hill").raw_key(sha256(content))])
    farm.commit({"a.csv": content}, 409)
    farm.upload(content)
    assert archived(served, content)


def test_stale_staging_is_swept(served, farm):
    stale, fresh = os.urandom(60), os.urandom(60)
    for content in (stale, fresh):
        farm.put(farm.offer(content)["parts"], packed(content))
    (gone,), (kept,) = staged(served, stale), staged(served, fresh)
    db, old = served.place.session(), staging.KEPT_FOR + timedelta(hours=1)
    db.execute("update intakt_ledger.uploads set touched_at = now() - %s where sha256 = %s", [old, sha256(stale)])
    staging.sweep(db, served.store)
    assert (served.store.exists(gone), served.store.exists(kept)) == (False, True)


def test_one_key_is_one_run_however_often_it_comes(served, farm):
    files = {"a.csv": collars((7, 1))}
    farm.upload(files["a.csv"])
    with ThreadPoolExecutor(6) as threads:
        replies = list(threads.map(lambda _: farm.commit(files, key="k", page=True), range(6)))
    assert replies == [replies[0]] * 6
    assert served.place.execute(f"select count(*) from intakt_ledger.deliveries where feed_id = {farm.feed}") == [(1,)]
    assert farm.commit({}, 409, key="k")["type"] == "urn:intakt:key-reused"
    assert farm.commit(files, page=True)["files"][0]["duplicate"] is False


def test_an_erasure_takes_staging_and_all_of_the_set_up(served):
    served.api.set_owner("gone", "north")
    farm, unfinished = Farm(served, served.owner, "gone"), os.urandom(40)
    farm.sync({"a.csv": collars((1, 5))}, version="2")
    farm.put(farm.offer(unfinished)["parts"], packed(unfinished))
    assert list(served.store.keys("staging/gone"))
    served.api.erase("gone")
    assert [key for key in served.store.keys("") if "/gone/" in key] == []
    for table in ("sync_feeds", "sync_runs", "uploads"):
        assert served.place.execute(f"select 1 from intakt_ledger.{table} where feed_id = {farm.feed}") == []
    answer(farm.http.get("/v1/client/configuration"), 401)
