"""What only SFTP does: host keys, downloads, and stamps that tell little."""

import os
import random
import threading
from contextlib import closing
from itertools import count

import pytest
from support.feeding import Feeding
from support.place import wait_until
from support.sftp_rig import PHRASE, rigs

from intakt.config.feeds import source_of
from intakt.errors import UnavailableError
from intakt.sources.files import scan, sftp_download
from intakt.sources.files.sftp_folder import SftpFolder

pytestmark = pytest.mark.long


@pytest.fixture
def drops(place, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SFTP_PHRASE", PHRASE)
    with rigs(tmp_path_factory.mktemp("sshd")) as new_rig:
        yield new_rig(place.folder)


def test_only_a_known_host_is_logged_in_to(place, drops):
    drops.put("a.csv", b"v\na\n")
    feed, server = Feeding(place, drops.source | {"host_key": [], "known_hosts_file": "hosts"}), drops.server
    place.file("hosts", "")
    assert f"an unknown host key. Ask its operator whether {server.fingerprint}" in feed.once(1)
    place.file("hosts", f"[127.0.0.1]:{server.port} " + (server.folder / "other.pub").read_text())
    assert "impostor" in feed.once(1) and "Accepted" not in (server.folder / "log").read_text()
    place.file("hosts", f"[127.0.0.1]:{server.port} " + (server.folder / "host.pub").read_text())
    feed.once()
    assert feed.values() == ["a"]


def test_odd_names_links_and_large_files_arrive(place, drops):
    long = random.Random(1).randbytes(3 << 20).hex()
    drops.put(os.fsdecode(b"caf\xe9.csv"), b"v\na\n")
    drops.put("deep/long.csv", f"v\n{long}\n".encode())
    (drops.path / "deep" / "up").symlink_to(drops.path)
    (drops.path / "linked.csv").symlink_to(place.file("elsewhere.csv", "v\nb\n"))
    feed = Feeding(place, drops.source)
    feed.once()
    assert feed.values() == sorted(["a", "b", long]) and len(feed.names()) == 3


def test_other_content_of_the_same_size_and_time_is_news(place, drops):
    feed = Feeding(place, drops.source, {"key": ["id"]})
    for value in "ab":
        drops.put("a.csv", f"id,v\n1,{value}\n".encode())
        os.utime(drops.path / "a.csv", (10**9, 10**9))
        feed.once()
    assert feed.values() == ["b"]


def overwrite_in_downloads(monkeypatch, file, versions):
    """As `cp -p` would, after the first lines have been read."""
    status, chunks_of = file.stat(), scan.chunks_of

    def overwritten(stream):
        yield stream.read(100)
        if version := next(versions, None):
            file.write_bytes(version)
            os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        yield from chunks_of(stream)

    monkeypatch.setattr(scan, "chunks_of", overwritten)


def lines_of(letter):
    return ("id,v\n" + "".join(f"{number},{letter * 1000}\n" for number in range(100))).encode()


@pytest.mark.parametrize("is_known", [False, True])
def test_a_file_that_is_overwritten_in_a_download_is_never_loaded_mixed(place, drops, monkeypatch, is_known):
    drops.put("a.csv", lines_of("a"))
    feed = Feeding(place, drops.source, {"key": ["id"]})
    if is_known:
        feed.once()
    overwrite_in_downloads(monkeypatch, drops.path / "a.csv", iter([lines_of("b")]))
    feed.once()
    assert feed.values() == ["b" * 1000] * 100 and len(feed.names()) == 1 + is_known


def test_a_file_that_differs_in_every_download_is_reported(place, drops, monkeypatch):
    drops.put("a.csv", lines_of("a"))
    overwrite_in_downloads(monkeypatch, drops.path / "a.csv", (lines_of("bc"[turn % 2]) for turn in count()))
    feed = Feeding(place, drops.source)
    assert "a.csv cannot be read: its content keeps changing" in feed.once(1) and not feed.names()


def folder_of(drops):
    return closing(SftpFolder(source_of(drops.source, "", drops.path)))


@pytest.mark.parametrize("request_bytes", [sftp_download.REQUEST_BYTES, 400_000])  # OpenSSH sends at most 256 KiB
def test_a_download_is_whole_at_any_size_and_with_short_answers(drops, monkeypatch, request_bytes):
    monkeypatch.setattr(sftp_download, "REQUEST_BYTES", request_bytes)
    with folder_of(drops) as folder:
        for size in (0, 1, request_bytes - 1, request_bytes, request_bytes + 1, 70 * request_bytes):
            content = random.Random(size).randbytes(size)
            drops.put("a.csv", content)
            with folder.open("a.csv") as stream:
                assert stream.read(5) + stream.read() == content and not stream.read()


def test_a_failed_or_abandoned_download_does_not_disturb_the_next(drops):
    first, second = random.Random(1).randbytes(4 << 20), random.Random(2).randbytes(1 << 20)
    drops.put("deep/a.csv", first)
    drops.put("b.csv", second)
    with folder_of(drops) as folder:
        with pytest.raises(OSError, match="Failure"), folder.open("deep") as stream:
            stream.read()
        with folder.open("deep/a.csv") as stream:
            assert stream.read(1 << 20) == first[: 1 << 20]
        with folder.open("b.csv") as stream:
            assert stream.read() == second


@pytest.mark.parametrize("read_first", [0, 1 << 20])
def test_a_server_that_goes_away_in_a_download_leaves_no_thread_or_traceback(drops, monkeypatch, read_first):
    drops.put("a.csv", bytes(32 << 20))
    threads, crashes = set(threading.enumerate()), []
    monkeypatch.setattr(threading, "excepthook", crashes.append)
    with (
        folder_of(drops) as folder,
        pytest.raises(UnavailableError, match="cannot reach"),
        folder.open("a.csv") as stream,
    ):
        stream.read(read_first)
        drops.server.stop()
        stream.read()
    wait_until(lambda: set(threading.enumerate()) <= threads, "the download's threads to end")
    assert not crashes
