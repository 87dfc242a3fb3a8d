"""No dataset here has a key, so a repeat would show."""

import time
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from support.broker_feed import BrokerFeed, commits_stalled, cut_off
from support.mosquitto import running_mosquitto
from support.mqtt_rig import MqttRig
from support.place import wait_until
from support.running import run_thread
from support.tls import KEY_PASSWORD

from intakt.sources.mqtt.filters import overlap, without_overlaps
from intakt.sources.mqtt.reader import MqttReader

VERSIONS = ["3.1.1", "5"]


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with running_mosquitto(tmp_path_factory.mktemp("mosquitto")) as broker:
        yield broker


@pytest.fixture
def new_feed(broker, place, monkeypatch):
    return lambda **settings: BrokerFeed(place, MqttRig(broker, place.folder, **settings), monkeypatch)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("moment", ["before", "after"])
def test_qos_2_is_exactly_once_through_a_break_around_the_commit(new_feed, version, moment):
    feed = new_feed(version=version, qos=2)
    feed.publish(range(50))
    with cut_off(MqttReader, moment):
        feed.once()
    assert feed.ids() == list(range(50))


def test_qos_2_is_exactly_once_when_the_broker_restarts_before_it_hears_of_the_commit(new_feed, monkeypatch):
    feed = new_feed(qos=2)
    feed.publish(range(50))
    acknowledge, restarts = MqttReader.acknowledge, []

    def restart_first(reader, parcel):
        if parcel.messages and not restarts:
            restarts.append(feed.rig.restart())
        acknowledge(reader, parcel)

    monkeypatch.setattr(MqttReader, "acknowledge", restart_first)
    with run_thread(feed.place):
        feed.await_ids(range(50))
        wait_until(lambda: restarts, "the restart")
        feed.publish([50])
        feed.await_ids(range(51))


def test_qos_1_repeats_only_a_message_without_an_id(new_feed):
    feed, named = new_feed(), Properties(PacketTypes.PUBLISH)
    named.UserProperty = ("message_id", "m-1")
    feed.publish([1], properties=named)
    feed.publish([2])
    assert "at least once" in feed.check()
    with cut_off(MqttReader, "after"):
        feed.once()
    assert feed.ids() == [1, 2, 2]


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.long
def test_a_retained_message_comes_once_and_a_dropped_topic_no_more(new_feed, version):
    feed = new_feed(version=version, subscribed=False)
    feed.publish([1], below="/a", retain=True)
    assert "only from its first run" in feed.check()
    feed.once()
    feed.publish([2], below="/a")
    feed.once()
    assert feed.ids() == [1, 2]
    narrower = [f"{feed.rig.topic}/b"]
    feed.once(topics=narrower)
    feed.publish([3], below="/a")
    feed.publish([4], below="/b")
    feed.once(topics=narrower)
    assert feed.ids() == [1, 2, 4]


def test_an_empty_message_removes_the_record_of_its_topic(new_feed):
    feed = new_feed()
    feed.dataset = {"key": ["topic"], "columns": {"topic": {"source": "$topic"}}}
    feed.publish([1], below="/a")
    feed.publish([2], below="/b")
    feed.rig.publish_bytes([b""], below="/a", retain=True)
    feed.once()
    assert feed.ids() == [2]


def test_a_lost_session_is_reported_and_the_feed_goes_on(broker, new_feed):
    feed = new_feed()
    feed.once()
    broker.forget_session(feed.rig.source["client_id"])
    assert "had lost the feed's session" in feed.once(1)
    feed.publish([1])
    feed.once()
    assert feed.ids() == [1]


@pytest.mark.long
def test_neither_a_stalled_database_nor_a_check_costs_the_connection(broker, new_feed):
    feed = new_feed()
    feed.configure(keep_alive_seconds=2)
    with run_thread(feed.place):
        feed.publish([0])
        feed.await_ids([0])
        feed.check(keep_alive_seconds=2)
        with commits_stalled(feed.place) as await_stall:
            feed.publish(range(1, 300))
            await_stall()
            time.sleep(4.5)  # mosquitto drops a silent client after 3 s
        feed.await_ids(range(300))
    assert broker.log.count(f" as {feed.rig.source['client_id']} ") == 2  # the rig's own, and the feed's


def test_a_certificate_is_shown_where_the_broker_asks_for_one(broker, new_feed, monkeypatch):
    feed, made = new_feed(), broker.certificates
    monkeypatch.setenv("KEY_PASSWORD", KEY_PASSWORD)
    certified = {"cert_file": made.client_cert, "key_file": made.client_key, "key_password": {"env": "KEY_PASSWORD"}}
    feed.check(port=broker.mutual_port, tls={"ca_file": made.ca, **certified})
    assert "`tls`" in feed.check(1, port=broker.mutual_port)
    assert "`tls`" in feed.check(1, tls=None)
    assert "`tls`" in feed.check(1, port=broker.plain_port)
    assert "not trusted" in feed.check(1, host="localhost")
    assert "refused the log-in" in feed.check(1, version="3.1.1", password={"env": "WRONG_PASSWORD"})
    assert "not encrypted" in feed.check(port=broker.plain_port, tls=None)


@pytest.mark.parametrize("version", VERSIONS)
def test_filters_that_overlap_store_each_message_once_and_equal_messages_twice(new_feed, version):
    feed = new_feed(version=version, qos=2, subscribed=False)
    topics = [feed.rig.topic + each for each in ("/+/temp", "/north/+", "/north/temp")]
    feed.once(topics=topics)
    for number, below in enumerate(["/north/temp", "/south/temp", "/north/wind", "/south/wind"]):
        feed.publish([number, number], below=below)
    feed.once(topics=topics)
    assert feed.ids() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_new_filter_within_a_widened_one_gets_its_retained_message_and_no_other(new_feed, version):
    feed = new_feed(version=version, qos=2, subscribed=False)
    topics = [feed.rig.topic + each for each in ("/+/temp", "/north/+", "/south/wind")]
    feed.publish([1], below="/north/temp", retain=True)
    feed.publish([2], below="/south/wind", retain=True)
    for wanted, ids in ((topics[:2], [1]), (topics, [1, 2]), (topics, [1, 2])):
        feed.once(topics=wanted)
        assert feed.ids() == ids


LEVELS = st.lists(st.sampled_from(["a", "$b", "+", ""]), min_size=1, max_size=3)
FILTERS = st.tuples(LEVELS, st.sampled_from([[], ["#"]])).map(lambda parts: "/".join(parts[0] + parts[1])) | st.just(
    "#"
)


@given(st.lists(FILTERS.filter(bool), min_size=1, max_size=4))
def test_the_subscription_matches_each_wanted_topic_exactly_once(filters):
    cover = without_overlaps(filters)
    for topic in ("/".join(levels) for size in (1, 2, 3, 4) for levels in product(["a", "$b", "c", ""], repeat=size)):
        is_wanted = any(topic_matches_sub(each, topic) for each in filters)
        assert is_wanted <= sum(topic_matches_sub(each, topic) for each in cover) <= 1
        assert is_wanted == any(overlap(topic, each) for each in filters)
