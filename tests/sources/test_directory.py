"""What only a folder does: times that lie, writers at work, drives that leave, and permissions."""

import ctypes
import os
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.commands import run
from support.directory_rig import DirectoryRig
from support.feeding import Feeding
from support.needs import need
from support.place import wait_until
from support.postgres import external_server
from support.working import process

from intakt.sources.files import scan
from intakt.sources.files.directory import _Folder


@pytest.fixture
def drops(place):
    return DirectoryRig(place.folder)


def test_no_time_decides_what_is_new(place, drops):
    feed, file = Feeding(place, drops.source | {"path": "incoming"}), drops.path / "a.csv"
    file.write_text("v\na\n")
    feed.once()
    before = file.stat()
    file.write_text("v\nb\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    for name, moment in {"old": 0, "future": 4e9}.items():
        drops.put(f"{name}.csv", f"v\n{name}\n".encode())
        os.utime(drops.path / f"{name}.csv", (moment, moment))
    feed.once()
    file.touch()
    feed.once()
    assert feed.values() == ["a", "b", "future", "old"] and len(feed.names()) == 4


def test_once_waits_for_a_file_that_is_being_written(place, drops, monkeypatch):
    pieces, listing = [b"v\nfir", b"st\nsec", b"ond\n"], _Folder.listing

    def write_then_list(folder, cursors):
        with (drops.path / "a.csv").open("ab") as file:
            file.write(pieces.pop(0) if pieces else b"")
        return listing(folder, cursors)

    monkeypatch.setattr(_Folder, "listing", write_then_list)
    feed = Feeding(place, drops.source)
    feed.once()
    assert feed.values() == ["first", "second"] and feed.names() == ["a.csv"]


def test_a_file_that_changes_while_it_is_read_is_read_again(place, drops, monkeypatch):
    drops.put("a.csv", b"v\nbefore\n")
    changes, open_ = [b"v\nafter\n"], _Folder.open

    def open_then_replace(folder, name):
        file = open_(folder, name)
        if changes:
            drops.put(name, changes.pop())
        return file

    monkeypatch.setattr(_Folder, "open", open_then_replace)
    feed = Feeding(place, drops.source)
    feed.once()
    assert feed.values() == ["after"]


def test_a_file_that_never_settles_is_reported(place, drops, monkeypatch):
    monkeypatch.setattr(scan, "RESTLESS_SECONDS", 0.2)
    stop = threading.Event()

    def log():
        while not stop.wait(0.01):
            drops.put("log.csv", f"v\n{time.time()}\n".encode())

    drops.put("log.csv", b"v\n0\n")
    with ThreadPoolExecutor(1) as thread:
        thread.submit(log)
        try:
            assert "log.csv has not stopped changing" in Feeding(place, drops.source).once(1, settle_seconds=30)
        finally:
            stop.set()


@pytest.fixture
def on_disk():
    """A folder that is not in /dev/shm, as the test's own may be."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        yield Path(name)


def test_a_folder_that_is_gone_or_unmounted_is_a_fault(place, on_disk):
    need(Path("/dev/shm").is_mount(), "this needs a second file system at /dev/shm")
    link = on_disk / "share"
    feed = Feeding(place, {"type": "directory", "path": str(link), "settle_seconds": 0})
    feed.configure()
    assert "No such file" in str(run(place, "check", status=1))
    with tempfile.TemporaryDirectory(dir="/dev/shm") as drive:
        link.symlink_to(drive)
        feed.once()
    link.unlink()
    link.mkdir()
    assert "mounted at /dev/shm" in str(run(place, "check", status=1))
    (link / "a.csv").write_text("v\na\n")
    feed.once()
    (link / "a.csv").unlink()
    feed.once()
    assert feed.values() == ["a"]


def test_links_are_followed_and_odd_entries_do_no_harm(place, drops):
    (drops.path / "linked").symlink_to(place.file("elsewhere/a.csv", "v\na\n").parent)
    (drops.path / "linked" / "back").symlink_to(drops.path)
    (drops.path / os.fsdecode(b"caf\xe9.csv")).write_text("v\nb\n")
    os.mkfifo(drops.path / "pipe.csv")
    feed = Feeding(place, drops.source)
    feed.once()
    (drops.path / "broken.csv").symlink_to("absent")
    assert "broken.csv cannot be read" in feed.once(status=1)
    assert feed.values() == ["a", "b"] and len(feed.names()) == 2


def obey_permissions():
    """Root does too, without these two capabilities."""
    for capability in (1, 2) if os.geteuid() == 0 else ():
        assert ctypes.CDLL(None).prctl(24, capability, 0, 0, 0) == 0


@pytest.fixture
def over_tcp(place):
    """Root that obeys permissions cannot enter the folder of the embedded server's socket."""
    with external_server() as server:
        owner = server.new_owner()
        place.url = server.url(owner, owner)
        yield


@pytest.mark.usefixtures("over_tcp")
@pytest.mark.long
def test_what_cannot_be_read_shows_in_the_status_until_it_is_taken(place, drops):
    for name in ("a.csv", "locked/b.csv", "c.csv"):
        drops.put(name, f"v\n{name}\n".encode())
    locked, feed = [drops.path / "a.csv", drops.path / "locked"], Feeding(place, drops.source)
    for path in locked:
        path.chmod(0)
    feed.configure()

    def status():
        return place.start("status").communicate()[0]

    with process(place, "run", "--port", "0", preexec_fn=obey_permissions, stderr=None):
        wait_until(lambda: feed.values() == ["c.csv"], "the readable file")
        wait_until(lambda: "a.csv cannot be read: Permission denied" in status(), "the report")
        for path in locked:
            path.chmod(0o700)
        wait_until(lambda: len(feed.values()) == 3 and "cannot be read" not in status(), "the other files")
