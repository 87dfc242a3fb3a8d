"""A load that is stopped from outside changes no dataset, and the same command finishes it."""

import os
import random
import resource
import shlex
import signal
import subprocess

import pytest
from support.commands import objects, waiting_sessions
from support.place import COMMAND, wait_until

ROWS = 20_000
LOAD = ("load", "big.csv", "--into", "t")


def big_file(place, rows=ROWS):
    noise = random.Random(1)
    return place.file("big.csv", "id,note\n" + "".join(f"{n},x{noise.getrandbits(256):x}\n" for n in range(rows)))


@pytest.fixture
def loaded(place):
    place.load("id,note\n0,first\n", key="id")
    big_file(place)
    return place


def assert_untouched_then_finished(place):
    assert place.rows("select id, note from t") == [(0, "first")]
    [report] = objects(place, *LOAD)
    assert (report["write"], report["new"], report["changed"]) == (2, ROWS - 1, 1)


@pytest.mark.parametrize(
    ("blow", "status", "message"),
    [("kill -9", -9, ""), ("ctrl-c", 130, "interrupted"), ("database dies", 1, "repeating is harmless")],
)
def test_a_load_stopped_between_its_rows_and_its_commit(loaded, blow, status, message):
    blocker = loaded.session()
    with blocker.transaction():
        blocker.execute("select from intakt_ledger.write_counter for update")
        load = loaded.start(*LOAD, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        [(backend,)] = wait_until(lambda: waiting_sessions(loaded), "the load to ask for its number")
        if blow == "database dies":
            loaded.execute(f"select pg_terminate_backend({backend})")
        else:
            load.send_signal(signal.SIGKILL if blow == "kill -9" else signal.SIGINT)
        out, err = load.communicate(timeout=180)
    assert (load.returncode, out, err.count("\n")) == (status, "", bool(message)) and message in err, err
    assert_untouched_then_finished(loaded)


def test_no_room_for_the_archive_or_for_temporary_files(loaded):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    for source, stdin in [("big.csv", None), ("-", (loaded.folder / "big.csv").read_text())]:
        said = loaded.cli("load", source, "--into", "t", stdin=stdin, status=1, preexec_fn=small_disk).stderr
        assert "the disk is full" in said and said.count("\n") == 1
    assert all(path.stat().st_size < 10_000 for path in loaded.home.rglob("*") if path.is_file())
    assert_untouched_then_finished(loaded)


@pytest.mark.long
def test_no_room_for_the_database(embedded):
    disk = embedded.folder / "disk"
    disk.mkdir()
    private = ["unshare", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=200m tmpfs disk"
    if os.geteuid() != 0 or subprocess.run(f"unshare --mount {mount}", shell=True, check=False).returncode:
        pytest.skip("only root can mount a small disk")
    embedded.file("first.csv", "id,note\n0,first\n")
    big_file(embedded)
    script = f"""
        {mount} || exit
        intakt() {{ {shlex.join(COMMAND)} "$@"; }}
        intakt load first.csv --into t --key id 2> /dev/null
        cat /dev/zero > disk/filler 2> /dev/null; truncate -s -500K disk/filler
        intakt load big.csv --into t; echo "status $?"
        rm disk/filler
        intakt load big.csv --into t
        intakt db stop 2> /dev/null
    """
    env = embedded.env | {"INTAKT_HOME": str(disk / "home"), "INTAKT_ARCHIVE_URL": embedded.home.as_uri()}
    result = subprocess.run([*private, script], env=env, capture_output=True, text=True, timeout=300, check=True)
    assert result.stdout.splitlines()[1:] == ["status 1", "big.csv: write 2, 20,000 read: 19,999 new, 1 changed"]
    assert "disk is full" in result.stderr and result.stderr.count("\n") == 1, result.stderr
