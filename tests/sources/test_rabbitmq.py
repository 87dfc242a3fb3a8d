"""No dataset here has a key, so a repeat would show."""

import json
import time

import pytest
from support.broker_feed import BrokerFeed, commits_stalled, cut_off
from support.place import wait_until
from support.rabbitmq import running_rabbitmq
from support.rabbitmq_rig import RabbitMqRig
from support.running import run_thread

from intakt.sources.base import SEGMENT_BYTES
from intakt.sources.rabbitmq.reader import RabbitReader

pytestmark = pytest.mark.long

HEARTBEAT_SECONDS = 2


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with running_rabbitmq(tmp_path_factory.mktemp("rabbitmq"), HEARTBEAT_SECONDS) as node:
        yield node


@pytest.fixture
def new_feed(node, place, monkeypatch):
    return lambda **arguments: BrokerFeed(place, RabbitMqRig(node, place.folder, **arguments), monkeypatch)


@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_nothing_is_acknowledged_before_its_commit_and_all_is_after(node, new_feed, kind):
    feed = new_feed(**{"x-queue-type": kind})
    feed.publish(range(50))
    assert "messages waiting: 50" in feed.check()
    with cut_off(RabbitReader, "before"):
        feed.once(prefetch=20)
    feed.once()
    assert feed.ids() == list(range(50)) and node.declared(feed.rig.queue).message_count == 0


def test_only_a_message_without_an_id_is_repeated(new_feed):
    feed = new_feed()
    feed.publish([1], ids=["m-1"])
    feed.publish([2])
    assert "at least once" in feed.check()
    with cut_off(RabbitReader, "after"):
        feed.once()
    assert feed.ids() == [1, 2, 2]


def test_facts_fill_columns_and_odd_properties_block_nothing(new_feed):
    feed = new_feed()
    feed.dataset = {"columns": {"topic": {"source": "$topic"}, "sent": {"source": "$time"}}}
    feed.publish([1], timestamp=1_700_000_000)
    feed.publish([2], ids=[b"\xff"], timestamp=1_700_000_000 * 10**9, headers={b"\xfe": {"a": [1, b"\xff", None]}})
    feed.once()
    query = "select topic, extract(epoch from sent)::int from t order by id"
    stated, received = feed.place.execute(query)
    assert stated == (feed.rig.queue, 1_700_000_000) and received[1] == pytest.approx(time.time(), abs=600)
    assert "`tls`" in feed.check(1, tls=None)


def test_heartbeats_outlast_a_stalled_database_and_a_deleted_queue_is_noticed(node, new_feed):
    feed = new_feed()
    with run_thread(feed.place):
        feed.publish([0])
        feed.await_ids([0])
        with commits_stalled(feed.place) as await_stall:
            feed.publish(range(1, 300))
            await_stall()
            time.sleep(3.5 * HEARTBEAT_SECONDS)
            assert node.declared(feed.rig.queue).consumer_count == 1
        feed.await_ids(range(300))
        with node.channel() as channel:
            channel.queue_delete(feed.rig.queue)
        wait_until(lambda: "has no queue" in repr(feed.place.api.status()), "the status to say so")


def test_large_messages_make_segments_of_a_bounded_size(new_feed):
    feed = new_feed()
    feed.rig.publish_bytes([json.dumps({"id": number, "text": "x" * 2**20}).encode() for number in range(40)])
    feed.once()
    assert feed.ids() == list(range(40))
    assert feed.place.execute("select max(size) from intakt_ledger.deliveries")[0][0] < SEGMENT_BYTES + 2**22
