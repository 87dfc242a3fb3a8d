import itertools
import json

import pytest
from support.place import wait_until
from support.pubsub import HOW_TO_GET_IT, emulator_command, running_emulator
from support.working import enqueue, process, states, worker_thread

NEVER = 3600
projects = (f"project-{number}" for number in itertools.count())
pytestmark = pytest.mark.skipif(not emulator_command(), reason=HOW_TO_GET_IT)


@pytest.fixture(scope="module")
def emulator(tmp_path_factory):
    with running_emulator(tmp_path_factory.mktemp("pubsub")) as running:
        yield running


@pytest.fixture
def project(emulator, place, monkeypatch):
    name = next(projects)
    for variable, value in (emulator.env | {"INTAKT_PUBSUB_PROJECT": name}).items():
        monkeypatch.setenv(variable, value)
    place.api.relay(drain=True)  # makes the topics
    return f"projects/{name}"


def take(emulator, subscription, count):
    taken = []
    with emulator.subscriber() as client:
        while len(taken) < count:
            received = client.pull(subscription=subscription, max_messages=100, timeout=30).received_messages
            taken += [(one.message.ordering_key, json.loads(one.message.data)["job"]) for one in received]
            client.acknowledge(subscription=subscription, ack_ids=[one.ack_id for one in received])
    return taken


def test_the_relay_publishes_each_feed_in_order_and_losing_it_all_changes_nothing(place, emulator, project):
    with emulator.subscriber() as client:
        client.create_subscription(name=f"{project}/subscriptions/dead", topic=f"{project}/topics/parse.dead")
    for number in range(4):
        enqueue(place, f"a\n{number}\n", "tu"[number % 2], name=f"{number}.csv")
    bad = enqueue(place, "a\n1\n", "v", key="k")
    place.api.relay(drain=True)
    assert place.execute("select id from intakt_ledger.outbox") == []
    taken = take(emulator, f"{project}/subscriptions/intakt-workers", 5)
    by_feed = sorted(taken, key=lambda message: message[0])
    assert by_feed == [("feed-1", 1), ("feed-1", 3), ("feed-2", 2), ("feed-2", 4), ("feed-3", bad)]
    place.api.work(drain=True)
    assert (place.texts("a"), place.texts("a", dataset="u")) == (["0", "2"], ["1", "3"])
    place.api.relay(drain=True)
    assert take(emulator, f"{project}/subscriptions/dead", 1) == [("feed-3", bad)]


def test_messages_wake_a_worker_and_late_repeated_or_foreign_ones_change_nothing(place, emulator, project):
    enqueue(place, "a\n0\n", name="0.csv")
    publisher = emulator.publisher()
    with worker_thread(place, poll=NEVER), process(place, "relay") as relay:
        for number in (1, 2):
            wait_until(lambda: set(states(place)) == {"done"}, "the worker to fall idle")
            for data in (b'{"job": 1, "feed": 1}', b'{"job": 1, "feed": 1}', b'{"job": 99}', b"\xff"):
                publisher.publish(topic=f"{project}/topics/parse.requested", messages=[{"data": data}], timeout=30)
            enqueue(place, f"a\n{number}\n", name=f"{number}.csv")
        wait_until(lambda: set(states(place)) == {"done"}, "the last job")
        assert "ready" in relay.stderr.readline()
        relay.terminate()
        assert relay.wait(60) == 0
    assert place.texts("a") == ["0", "1", "2"]
    assert [job.attempts for job in place.api.jobs()] == [1, 1, 1]
