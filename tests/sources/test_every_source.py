"""The contract that every source keeps, against its real server. Each supplies a rig: see support/rig.py."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from importlib import import_module
from threading import Event

import pytest
from support import commands
from support.place import Place, wait_until
from support.postgres import external_server
from support.remains import assert_sound, holding
from support.running import Run, configure, ids, run_thread

from intakt import registry

SOURCES = sorted(name for name, point in registry.installed("source").items() if point.module.startswith("intakt."))
SOURCES += ["singer_postgres"]  # a second tap
SLOW = ("bucket", "kafka", "mqtt", "rabbitmq", "replica", "sftp", "singer", "singer_postgres")


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=[pytest.mark.long] * (name in SLOW)) for name in SOURCES]
)
def new_rig(request, tmp_path_factory):
    with import_module(f"support.{request.param}_rig").rigs(tmp_path_factory.mktemp(request.param)) as make:
        yield make


@pytest.fixture
def rig(new_rig, tmp_path, monkeypatch):
    with closing(new_rig(tmp_path)) as rig:
        for name, value in rig.environment.items():
            monkeypatch.setenv(name, value)
        yield rig


@pytest.fixture(scope="module")
def server():
    with external_server() as server:
        yield server


def declare(place, rig, source=None):
    """No key hides a repeat, where the source promises that there is none."""
    keyed = rig.redelivers or getattr(rig, "needs_key", False)
    datasets = {"t": {"key": ["id"]} if keyed else {}} if rig.into == "t" else {}
    configure(place, {"f": {"source": source or rig.source, "into": rig.into}}, datasets)


def records(numbers):
    return [{"id": number, "text": f'Zoë\'s "{number}"'} for number in numbers]


def secrets_in(rig, *texts):
    return [name for name, value in rig.environment.items() if "_EC2_" not in name and value in "".join(texts)]


def test_once_takes_what_is_there_and_later_only_what_is_new_even_after_a_rebuild(place, rig, new_database):
    declare(place, rig)
    rig.publish(records(range(30)))
    checked = commands.run(place, "check")
    assert checked.stdout.startswith("f: ok") and not ids(place)
    first = place.cli("run", "--once")
    assert place.rows("select id::int, text from t") == sorted(
        [tuple(record.values()) for record in records(range(30))], key=repr
    )
    assert not secrets_in(rig, checked.stdout, checked.stderr, first.stderr, place.stored_text())
    assert not place.api.verify(deep=True).problems

    rebuilt = Place(place.folder, new_database())
    assert not rebuilt.api.rebuild().stopped
    rig.publish(records(range(30, 40)))
    assert rebuilt.api.run(once=True).healthy
    assert ids(rebuilt) == list(range(40))


def test_check_names_what_is_wrong(place, rig):
    for source, word in rig.faulty():
        declare(place, rig, source)
        said = commands.run(place, "check", status=1).stdout
        assert word in said and "unexpected" not in said and not secrets_in(rig, said), said


def test_a_stream_is_never_taken_for_a_snapshot(place, rig):
    if rig.carries_messages:
        configure(place, {"f": {"source": rig.source, "into": "t"}}, {"t": {"mode": "snapshot"}})
        assert "cannot be a snapshot" in place.api.run(once=True).feeds[0].cause


def test_an_unreadable_message_blocks_nothing(place, rig):
    if rig.carries_messages:
        declare(place, rig)
        rig.publish_bytes([b'{"id": 1', b"\xff\x00\xfe"])
        rig.publish(records([7]))
        with run_thread(place):
            wait_until(lambda: ids(place) == [7], "the sound message")
            wait_until(lambda: len(place.skips()) == 2, "both skips")
        assert sorted(skip.text for skip in place.api.skips("t")) == ["\\xff00fe", '{"id": 1']


@contextmanager
def publishing(rig, place):
    """Publishes all the while, and yields a way to do something else with the rig in between, or to publish now."""
    stop, published = Event(), []

    def more():
        batch = range(len(published), len(published) + 20)
        rig.publish(records(batch))
        published.extend(batch)

    def go_on():
        while not stop.wait(0.1):
            if len(published) < len(ids(place)) + 100:  # or a slow machine would never catch up
                turn.submit(more).result()

    with ThreadPoolExecutor(1) as turn, ThreadPoolExecutor(1) as loop:
        going = loop.submit(go_on)
        try:
            yield published, lambda action=more: turn.submit(action).result()
        finally:
            stop.set()
            going.result()


@pytest.mark.long
def test_exactly_the_published_records_arrive_through_kills_and_outages(tmp_path, monkeypatch, rig, server):
    monkeypatch.chdir(tmp_path)
    owner = server.new_owner()
    place, chance = Place(tmp_path, server.url(owner, owner)), random.Random(5)
    declare(place, rig)

    def await_more():
        before = len(ids(place))
        wait_until(lambda: len(ids(place)) > before, "more records", 120)

    with publishing(rig, place) as (published, with_rig):
        for _ in range(2):
            with Run(place):  # which ends in kill -9
                await_more()
                time.sleep(chance.uniform(0, 0.5))  # to vary the moment
        with Run(place) as run:
            await_more()
            with_rig(rig.restart)
            await_more()
            server.stop()
            try:
                with_rig()
                wait_until(lambda: run.said("database"), "the outage to be felt")
                run.await_health(503)
            finally:
                server.start()
            reached = len(published)
            wait_until(lambda: len(ids(place)) >= reached, "what was published in the outage", 120)
    with Run(place) as run:
        wait_until(lambda: set(ids(place)) == set(published), "every record", 120)
        run.await_health(200)
        assert run.terminate() == 0
    place.api.work(drain=True)
    assert ids(place) == published
    assert not place.api.verify().problems


@pytest.mark.long
def test_a_forgotten_subject_leaves_the_archive_and_stays_out(place, rig, new_database):
    declare(place, rig)
    rig.publish([*records(range(7)), {"id": 7, "text": "zebra@example.org"}, *records([8])])
    said = place.cli("run", "--once").stderr
    place.api.forget("t" if rig.into == "t" else f"{rig.into}.t", {"text": "zebra@example.org"})
    rig.publish([{"id": 9, "text": "zebra@example.org"}, *records([10])])
    said += place.cli("run", "--once").stderr
    assert ids(place) == [*range(7), 8, 10] and holding(place, "zebra") == [] and "zebra" not in said
    assert_sound(place, new_database())


@pytest.mark.long
def test_a_masked_value_is_stored_nowhere(place, rig, new_database):
    declare(place, rig)
    config = json.loads((path := place.folder / "intakt.yaml").read_text())
    config["datasets"].setdefault("t" if rig.into == "t" else f"{rig.into}.t", {})["columns"] = {
        "text": {"mask": "hash"}
    }
    path.write_text(json.dumps(config))
    said = ""
    for numbers in (range(4), range(4, 6)):
        rig.publish([{"id": number, "text": f"zebra {number % 2}"} for number in numbers])
        if rig.carries_messages:
            rig.publish_bytes([b'{"text": "zebra'])
        said += place.cli("run", "--once").stderr
    assert ids(place) == list(range(6)) and len(set(place.texts("text"))) == 2
    assert holding(place, "zebra") == [] and "zebra" not in said
    assert_sound(place, new_database())
