"""A redaction that is killed at any step is finished by the next, and one beside loads loses nothing."""

import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from support import commands
from support.minio import minio  # noqa: F401
from support.place import Place
from support.remains import assert_sound, holding, reads, restored

from intakt import Intakt
from intakt.archive.location import store_at
from intakt.parse.producer import Parse

pytestmark = pytest.mark.long
HEAD = "id,mail,n\n"
START = HEAD + "".join(f"{n},p{n}@example.org,1\n" for n in range(20, 36)) + "7,zebra@example.org,1\n"
# Each step of the archive and each commit counts, and the process is killed just before the chosen one.
KILLED = """
import os, signal, sys
import psycopg
from intakt.archive.store import DiskStore
from intakt.cli.main import main

left = int(sys.argv[1])

def counted(real, counts=lambda *_: True):
    def step(*given, **named):
        global left
        left -= counts(*given)
        if left < 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return real(*given, **named)
    return step

is_step = lambda _, key, *rest: "pair/" not in str(key) and key != []
for name in ("put", "move", "delete"):
    setattr(DiskStore, name, counted(getattr(DiskStore, name), is_step))
is_commit = lambda own, kind, *_: kind is None and own._outer_transaction and has_written(own.connection)
has_written = lambda db: db.execute("select pg_current_xact_id_if_assigned() is not null").fetchone()[0]
psycopg.Transaction.__exit__ = counted(psycopg.Transaction.__exit__, is_commit)
sys.exit(main(sys.argv[2:]))
"""
COMMANDS = {"forget": ["forget", "t", "mail=zebra@example.org"], "mask": ["schema", "t", "--apply-masks"]}


def copy_of(place, databases, number):
    url = restored(place, databases).url
    subprocess.run(["cp", "-a", place.home, place.folder / f"home{number}"], check=True)
    return Place(place.folder, url, f"home{number}")


@pytest.mark.parametrize("kind", COMMANDS)
def test_kill_9_at_any_step_leaves_a_state_from_which_it_finishes(place, databases, new_database, kind):
    place.load(START, name="log.csv", key="id")
    place.load(START + "7,zebra@example.com,5\n8,eight@example.org,2\n", name="log.csv")
    place.declare("{columns: {mail: {mask: hash}}}" if kind == "mask" else "{}")
    query, command = "select id, n, _delivery, _position from t", [*COMMANDS[kind], "--yes"]
    wanted = {
        write: [row for row in rows if row[0] != 7 or kind == "mask"] for write, rows in reads(place, query).items()
    }
    for step in itertools.count():
        own = copy_of(place, databases, step)
        ended = subprocess.run([sys.executable, "-c", KILLED, str(step), *command], env=own.env, capture_output=True)
        assert ended.returncode in (0, -9), ended.stderr
        if ended.returncode:
            commands.run(own, *command)
        assert holding(own, "zebra") == [] and reads(own, query).items() >= wanted.items(), step
        assert own.api.verify(deep=True).problems == [], step
        if step % 6 == 5:
            assert_sound(own, new_database())
        if not ended.returncode:
            break
    assert step > 12


def test_a_job_that_has_read_the_original_ends_first_and_another_tenant_never_waits(place, monkeypatch, new_database):
    place.load(START, key="id", tenant="north")
    has_read, may_write, waits, real = Event(), Event(), Event(), Parse.shapes

    def shapes(parse):
        if not has_read.is_set():
            has_read.set()
            may_write.wait(120)
        return real(parse)

    monkeypatch.setattr(Parse, "shapes", shapes)
    with ThreadPoolExecutor() as threads:
        loading = threads.submit(place.load, HEAD + "7,zebra@example.org,2\n9,nine,2\n", name="b.csv", tenant="north")
        assert has_read.wait(120)
        forgetting = threads.submit(place.api.forget, "t", {"id": 7}, tenant="north", on_wait=waits.set)
        assert waits.wait(120) and place.load(HEAD + "7,south,1\n", name="c.csv", tenant="south").new == 1
        may_write.set()
        assert loading.result().new == 1 and forgetting.result().datasets[0].revisions == 2
    assert holding(place, "zebra") == [] and place.rows("select mail from t where id < 10") == [("nine",), ("south",)]
    assert_sound(place, new_database())


def test_a_bucket_with_versioning_loses_the_old_versions(place, minio):  # noqa: F811
    address, client = minio.new_bucket(), minio.client()
    bucket, api = address.removeprefix("s3://"), Intakt(place.home, database_url=place.url, archive_url=f"{address}/a")
    client.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    api.load(place.file("a.csv", START + "7,zebra@example.org,zebra,too many\n"), "t", key="id")
    api.forget("t", {"id": 7})
    versions = client.list_object_versions(Bucket=bucket, Prefix="a/raw")["Versions"]
    assert sorted(each["Key"].rpartition(".")[2] for each in versions) == ["jsonl", "redacted"]
    assert holding(place, "zebra", store=store_at(f"{address}/a")) == [] and api.verify(deep=True).sound
