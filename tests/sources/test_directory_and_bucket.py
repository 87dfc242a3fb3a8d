"""What the sources that list files have in common."""

import gzip
import json

import pytest
from support import bucket_rig, directory_rig, sftp_rig
from support.feeding import Feeding
from support.samples import WRITERS

from intakt import Intakt
from intakt.sources.files import scan
from intakt.sources.files.directory import _Folder
from intakt.sources.files.s3 import S3Prefix
from intakt.sources.files.sftp_folder import SftpFolder
from intakt.zstd import ZstdCompressor


@pytest.fixture(
    scope="module",
    params=[directory_rig, bucket_rig, pytest.param(sftp_rig, marks=pytest.mark.long)],
    ids=["directory", "bucket", "sftp"],
)
def new_rig(request, tmp_path_factory):
    with request.param.rigs(tmp_path_factory.mktemp("rig")) as new_rig:
        yield new_rig


@pytest.fixture
def drops(new_rig, place, monkeypatch):
    rig = new_rig(place.folder)
    for name, value in rig.environment.items():
        monkeypatch.setenv(name, value)
    return rig


def test_every_format_arrives_plain_or_compressed(place, drops):
    formats = sorted(set(WRITERS) - {"protobuf", "pb", "segment", "sqlrows"})
    for name in formats:
        drops.put(f"sample.{name}", WRITERS[name](["id", "v"], [(1, name)]).data)
    drops.put("packed.csv.gz", gzip.compress(b"id,v\n1,gzip\n"))
    drops.put("packed.jsonl.zst", ZstdCompressor().compress(b'{"id": 1, "v": "zstd"}\n', ZstdCompressor.FLUSH_FRAME))
    feed = Feeding(place, drops.source)
    feed.once()
    assert feed.values() == sorted([*formats, "gzip", "zstd"])


def test_patterns_and_subfolders_choose_the_files_and_names_give_their_order(place, drops):
    wanted = ["2025/a/Zoë 100% #1 [x]+?.csv", "A.CSV", "part-9.csv", "part-10.csv", "raw/x/deep.txt", "raw/near.txt"]
    unwanted = ["notes.txt", "x/raw/y.txt", "done/a.csv", "2025/done/b.csv", "a_old.csv"]
    for name in wanted + unwanted:
        drops.put(name, f"v\n{name}\n".encode())
    feed = Feeding(place, drops.source | {"pattern": ["*.csv", "raw/**/*.txt"], "ignore": ["done", "*_old.*"]})
    feed.once(recursive=False)
    assert feed.names() == ["A.CSV", "part-9.csv", "part-10.csv"]
    feed.once()
    assert feed.values() == sorted(wanted) == sorted(feed.names())


def test_temporary_files_and_empty_ones_are_left(place, drops):
    litter = [".a.csv.Xy12", "~$a.xlsx", ".~lock.a.csv#", "a.csv~", "#a.csv#", "a.csv.part", "a.TMP", "a.crdownload"]
    for name in [*litter, "Thumbs.db", "_SUCCESS", "_temporary/0/a.csv", ".git/a.csv", "_a.csv"]:
        drops.put(name, b"v\nx\n")
    drops.put("later.csv", b"")
    feed = Feeding(place, drops.source)
    feed.once()
    assert feed.names() == ["_a.csv"]


def test_a_renamed_file_is_a_duplicate_and_a_grown_one_replaces_itself(place, drops):
    feed = Feeding(place, drops.source)
    drops.put("a.csv", b"v\none\ntw")
    feed.once()
    drops.put("a.csv", b"v\none\ntwo\nthree\n")
    feed.once()
    drops.remove("a.csv")
    drops.put("b.csv", b"v\none\ntwo\nthree\n")
    feed.once()
    assert feed.values() == ["one", "three", "two"] and feed.deliveries()[2:] == [("b.csv", "duplicate")]


@pytest.mark.parametrize("mode", ["upsert", "snapshot"])
def test_a_file_that_goes_back_to_earlier_content_is_news(place, drops, mode):
    feed = Feeding(place, drops.source, {"key": "k", "mode": mode})
    for value in "aba":
        drops.put("state.csv", f"k,v\n1,{value}\n".encode())
        feed.once()
        assert feed.values() == [value]


def test_an_old_snapshot_is_no_news_when_it_returns_or_after_a_rebuild(place, drops, new_database):
    feed = Feeding(place, drops.source, {"key": "k", "mode": "snapshot"})
    drops.put("monday.csv", b"k,v\n1,old\n")
    drops.put("tuesday.csv", b"k,v\n1,new\n")
    feed.once()
    drops.remove("monday.csv")
    feed.once()
    drops.put("monday.csv", b"k,v\n1,old\n")
    feed.once()
    place.url = new_database()
    Intakt(place.home, database_url=place.url).rebuild()
    feed.once()
    assert feed.values() == ["new"] and feed.names() == ["monday.csv", "tuesday.csv"]


@pytest.mark.long
def test_known_files_are_not_read_again_after_a_restart(place, drops, monkeypatch):
    drops.source |= {"reread": False} if drops.source["type"] == "sftp" else {}
    monkeypatch.setattr(scan, "PARCEL_FILES", 7)
    for number in range(30):
        drops.put(f"{number % 3}/{number}.csv", f"v\n{number}\n".encode())
    opened, feed = [], Feeding(place, drops.source)
    for store in (_Folder, S3Prefix, SftpFolder):
        monkeypatch.setattr(store, "open", lambda self, name, real=store.open: opened.append(name) or real(self, name))
    feed.once()
    assert len(opened) == len(feed.names()) == 30
    drops.put("new.csv", b"v\n30\n")
    feed.once()
    assert opened[30:] == ["new.csv"] and feed.values() == sorted(map(str, range(31)))


def test_a_file_that_does_not_unpack_is_reported_and_holds_up_no_other(place, drops):
    whole, feed = gzip.compress(b"v\na\n"), Feeding(place, drops.source)
    drops.put("a.csv.gz", whole[:-6])
    drops.put("b.csv", b"v\nb\n")
    assert "a.csv.gz was not taken: its gzip data is cut short" in feed.once(status=1)
    assert feed.values() == ["b"]
    drops.put("a.csv.gz", whole)
    feed.once()
    assert feed.values() == ["a", "b"]


def test_a_malformed_file_is_a_dead_job_with_its_bytes_kept(place, drops):
    drops.put("a.json", b'[{"v": "a"}, {"v"')
    drops.put("b.json", json.dumps([{"v": "b"}]).encode())
    feed = Feeding(place, drops.source)
    feed.once(status=1)
    [dead] = place.api.jobs(state="dead")
    place.api.give_up_job(dead.job)
    feed.once()
    assert feed.values() == ["b"] and feed.deliveries()[0] == ("a.json", "withdrawn")
