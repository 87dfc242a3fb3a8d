"""No dataset here has a key unless it says so, so a repeat would show."""

import json
import re
import signal
import time
from base64 import b64encode, urlsafe_b64encode
from contextlib import closing
from itertools import takewhile
from types import SimpleNamespace

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from support.broker_feed import BrokerFeed, cut_off
from support.guides import Guide
from support.kafka import running_kafka
from support.kafka_rig import KafkaRig
from support.place import wait_until
from support.running import Run, run_thread
from support.tls import KEY_PASSWORD
from support.web import reply, serving
from support.wire import recording

from intakt.config.feeds import source_of
from intakt.sources.kafka.reader import KafkaReader

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with running_kafka(tmp_path_factory.mktemp("kafka")) as kafka:
        yield kafka


@pytest.fixture
def feed(kafka, place, monkeypatch):
    return BrokerFeed(place, KafkaRig(kafka, place.folder), monkeypatch)


def loss_code(said):
    return re.search(r"accept_loss: ([\w-]+)", said)[1]


def test_the_guide_ends_in_the_latest_state_of_each_order(kafka, place, monkeypatch):
    """It is here, and not in tests/guides, to share this module's broker."""
    guide = Guide("follow-kafka", place, monkeypatch)
    guide.fill_in("localhost:9092", kafka.open_servers)
    guide.follow()
    assert place.rows("select id, status from orders") == [(1, "shipped"), (2, "placed")]
    kafka.publish_pairs("orders", [(b"1", None), (b"2", b'{"id": 2, "status": "paid"}')])
    guide.run("intakt run --once")
    assert place.rows("select id, status from orders") == [(2, "paid")]


def test_each_way_to_log_in(kafka, feed, monkeypatch):
    kafka.add_scram_user()
    monkeypatch.setenv("KEY_PASSWORD", KEY_PASSWORD)
    made = kafka.certificates
    certified = {"cert_file": made.client_cert, "key_file": made.client_key, "key_password": {"env": "KEY_PASSWORD"}}
    ways = [
        {"mechanism": "SCRAM-SHA-256"},
        {"mechanism": "SCRAM-SHA-512"},
        {"user": None, "password": None, "servers": kafka.certified_servers, "tls": {"ca_file": made.ca, **certified}},
    ]
    for number, way in enumerate(ways):
        feed.publish([number])
        feed.once(**way)
    assert feed.ids() == [0, 1, 2]
    assert "refused the log-in" in feed.check(1, mechanism="SCRAM-SHA-512", password={"env": "WRONG_PASSWORD"})
    assert "not trusted" in feed.check(1, servers=kafka.servers.replace("127.0.0.1", "localhost"))
    assert "`tls`" in feed.check(1, tls=None)


def test_a_broker_that_goes_away_during_the_log_in_has_not_refused_it(kafka, feed):
    with recording(int(kafka.open_servers.rpartition(":")[2])) as wire:
        wire.cut_at = b"PLAIN"
        said = feed.check(1, servers=[f"127.0.0.1:{wire.port}"], tls=None)
    assert "cannot reach" in said and wire.received and "refused the log-in" not in said


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_break_around_the_commit_neither_loses_nor_repeats(feed, moment):
    feed.publish(range(50))
    with cut_off(KafkaReader, moment):
        feed.once()
    assert feed.ids() == list(range(50))


def test_facts_fill_columns_and_a_tombstone_removes_its_record(feed):
    facts = {name: {"source": f"${name}"} for name in ("key", "topic", "partition", "offset", "time")}
    feed.dataset = {"key": ["key"], "columns": facts}
    for number, key in enumerate("ab"):
        feed.publish([number], key=key, partition=2, timestamp=1_700_000_000_123, headers=[(b"\xff", None)])
    feed.once()
    feed.rig.publish_bytes([None], key="a", partition=2)
    feed.once()
    query = 'select key, topic, partition::int, "offset"::int, (extract(epoch from time) * 1000)::bigint from t'
    assert feed.place.execute(query) == [("b", feed.rig.topic, 2, 1, 1_700_000_000_123)]


def test_start_latest_counts_only_at_the_first_run(feed):
    feed.publish(range(5))
    assert "messages waiting: 5" in feed.check()
    feed.once(start="latest")
    feed.publish(range(5, 20))
    feed.once(start="latest")
    assert feed.ids() == list(range(5, 20))


def test_offsets_lost_to_retention_stop_the_feed_until_that_loss_is_accepted(kafka, feed):
    feed.publish(range(3), partition=0)
    feed.once()
    feed.publish(range(3, 8), partition=0)
    feed.publish([8], partition=1)
    kafka.delete_records(feed.rig.topic, 0, before=3)
    feed.check()

    kafka.delete_records(feed.rig.topic, 0, before=5)
    said = feed.once(1)
    assert f"offsets 3 to 4 of {feed.rig.topic}/0 were lost to retention" in said and feed.ids() == [0, 1, 2]
    assert loss_code(feed.check(1)) == loss_code(said)
    feed.once(accept_loss=loss_code(said))
    assert feed.ids() == [0, 1, 2, 5, 6, 7, 8]

    feed.publish([9, 10], partition=0)
    kafka.delete_records(feed.rig.topic, 0, before=9)
    assert "offsets 8 to 8" in feed.once(1, accept_loss=loss_code(said))


def test_a_topic_that_is_recreated_and_longer_stops_a_running_feed(kafka, feed):
    feed.publish(range(3), partition=0)
    with Run(feed.place) as run:
        feed.await_ids(range(3))
        run.process.send_signal(signal.SIGSTOP)  # so that it never sees the topic missing, or short
        kafka.recreate_topic(feed.rig.topic, partitions=2)
        feed.publish(range(3, 10), partition=0)
        run.process.send_signal(signal.SIGCONT)
        wait_until(lambda: run.said("deleted and recreated"), "the feed to stop")
        run.await_health(503)
    assert feed.ids() == [0, 1, 2]
    feed.once(accept_loss=loss_code(feed.check(1)))
    assert feed.ids() == list(range(10))


def test_a_paused_consumer_that_resumes_after_a_rebalance_repeats_nothing(feed):
    place, published = feed.place, 0

    def publish():
        nonlocal published
        feed.publish(range(published, published + 30))
        published += 30

    with Run(place) as first:
        publish()
        feed.await_ids(range(published))
        for _ in range(3):  # it is paused with messages in hand
            publish()
            time.sleep(0.1)
        first.process.send_signal(signal.SIGSTOP)
        with Run(place) as second:
            publish()
            feed.await_ids(range(published))
            first.process.send_signal(signal.SIGCONT)

            def both_deliver():
                publish()
                return first.metric("intakt_records_in_total") and second.get("/healthz")[0] == 200

            wait_until(both_deliver, "both to be well")
        publish()
        feed.await_ids(range(published))
    place.api.work(drain=True)
    assert not place.api.verify().problems


def test_a_member_that_was_replaced_is_fenced(feed, monkeypatch):
    """The worst moment for a pause, without leaving it to chance: between reading and committing."""
    feed.once()
    feed.publish(range(40))
    read, overtaken = KafkaReader.read, []

    def read_and_be_overtaken(reader):
        parcel = read(reader)
        if parcel.messages and not overtaken:
            overtaken.append(feed.place.cli("run", "--once"))
            feed.publish(range(40, 50))
        return parcel

    monkeypatch.setattr(KafkaReader, "read", read_and_be_overtaken)
    with run_thread(feed.place):
        feed.await_ids(range(50))
    assert overtaken


def test_a_member_with_no_partition_is_not_stalled_by_the_backlog_of_another(kafka, feed):
    source = source_of(feed.rig.source | {"topics": [topic := kafka.new_topic(partitions=1)]}, "", feed.place.folder)
    kafka.publish(topic, [b"{}"])
    context = SimpleNamespace(
        name="f", tenant="default", once=False, mode="append", cursors=lambda: {f"{topic}/0": "0 "}
    )
    with closing(source.connect(context)) as first, closing(source.connect(context)) as second:
        for reader in (first, second):
            reader.acknowledge(reader.read())

        def backlogs():
            kafka.publish(topic, [b"{}"])
            return [parcel.backlog for parcel in (first.read(), second.read()) if parcel.behind and not parcel.messages]

        wait_until(lambda: 0 in backlogs(), "a member that waits for nothing")


def test_the_group_shows_how_far_the_feed_has_read_but_does_not_decide_it(kafka, feed):
    feed.publish(range(7), partition=1)
    feed.once()
    watcher = Consumer({**kafka.client_settings, "group.id": feed.rig.source["group"]})
    try:
        assert watcher.committed([TopicPartition(feed.rig.topic, 1)], 30)[0].offset == 7
        watcher.commit(offsets=[TopicPartition(feed.rig.topic, 1, 2)], asynchronous=False)
    finally:
        watcher.close()
    feed.once()
    assert feed.ids() == list(range(7))


def test_a_partition_that_is_added_is_read_from_its_start(kafka, feed):
    feed.once(start="latest")
    kafka.add_partitions(feed.rig.topic, 4)
    feed.publish(range(4), partition=3)
    with run_thread(feed.place):
        feed.await_ids(range(4))
        kafka.add_partitions(feed.rig.topic, 5)
        feed.publish(range(4, 8), partition=4)
        feed.await_ids(range(8))


def test_only_committed_transactions_arrive(kafka, feed):
    producer = Producer({**kafka.client_settings, "transactional.id": feed.rig.topic})
    producer.init_transactions(60)

    def begin(number):
        producer.begin_transaction()
        producer.produce(feed.rig.topic, b'{"id": %d}' % number, partition=0)
        producer.flush(30)

    for number, end in enumerate([producer.commit_transaction, producer.abort_transaction] * 2):
        begin(number)
        end(30)
    begin(4)
    wait_until(lambda: feed.once() and feed.ids() == [0, 2], "what was committed, and not what is open")
    producer.commit_transaction(30)
    wait_until(lambda: feed.once() and feed.ids() == [0, 2, 4], "the last transaction")
    assert "messages waiting: 0" in feed.check()


def offsets_left(kafka, topic):
    consumer = Consumer({**kafka.client_settings, "group.id": "onlooker", "enable.partition.eof": True})
    with closing(consumer):
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
        return [each.offset() for each in takewhile(lambda each: not each.error(), iter(consumer.poll, None))]


@pytest.mark.parametrize("is_late", [True, False])
def test_deletions_that_compaction_may_have_dropped_stop_the_feed(kafka, place, monkeypatch, is_late):
    eager = {"segment_ms": 100, "min_cleanable_dirty_ratio": 0, "delete_retention_ms": 500 if is_late else 10**8}
    feed = BrokerFeed(place, KafkaRig(kafka, place.folder, 1, cleanup_policy="compact", **eager), monkeypatch)
    feed.dataset = {"key": ["id"]}
    for number in (1, 2):
        feed.publish([number], key=str(number))
    feed.once()
    feed.publish([2], key="2")
    feed.rig.publish_bytes([None], key="2")

    def is_cleaned():
        time.sleep(0.2)
        feed.publish([3], key="3")
        return (3 if is_late else 2) not in offsets_left(kafka, feed.rig.topic)

    wait_until(is_cleaned, "the log cleaner")
    if is_late:
        said = feed.once(1)
        assert "deletions may be lost" in said and feed.ids() == [1, 2]
        feed.once(accept_loss=loss_code(said))
    feed.once()
    assert feed.ids() == ([1, 2, 3] if is_late else [1, 3])


def test_a_partition_without_a_leader_stops_no_other(kafka, place, monkeypatch):
    with kafka.second_node() as node:
        feed = BrokerFeed(place, KafkaRig(kafka, place.folder, brokers=[1, 2]), monkeypatch)

        def lose_the_leader():
            node.stop()
            wait_until(lambda: 2 not in kafka.admin.list_topics(timeout=30).brokers, "the broker to be missed")

        feed.publish([0], partition=0)
        feed.publish([1], partition=1)
        lose_the_leader()
        assert f"no broker leads {feed.rig.topic}/1" in feed.once(1) and feed.ids() == [0]
        assert "no broker leads" in feed.check(1)
        with Run(place) as run:
            run.await_health(503)
            node.start()
            feed.await_ids(range(2))
            run.await_health(200)
            lose_the_leader()
            feed.publish([2], partition=0)
            feed.await_ids(range(3))
            run.await_health(503)


def test_oauthbearer(feed, monkeypatch):
    def grant(request):
        if request.headers["Authorization"] != "Basic " + b64encode(b"intakt:sesame").decode():
            return reply({"error": "invalid_client"}, 401)
        claims = {
            "sub": "intakt",
            "iat": int(time.time()),
            "exp": int(time.time()) + 900,
            "scope": request.form["scope"],
        }
        parts = (
            urlsafe_b64encode(json.dumps(each).encode()).decode().rstrip("=") for each in ({"alg": "none"}, claims)
        )
        return {"access_token": ".".join([*parts, ""]), "token_type": "Bearer"}

    monkeypatch.setenv("CLIENT_SECRET", "sesame")
    feed.publish(range(3))
    with serving(grant) as web:
        oauth = {
            "token_url": web.url,
            "client_id": "intakt",
            "client_secret": {"env": "CLIENT_SECRET"},
            "scope": "kafka",
        }
        way = {"user": None, "password": None}
        assert "sesame" not in feed.once(oauth=oauth, **way) and feed.ids() == [0, 1, 2]
        for wrong in ({"scope": "other"}, {"client_secret": {"env": "WRONG_PASSWORD"}}):
            assert "Check `oauth`" in feed.check(1, oauth=oauth | wrong, **way)


def test_client_settings_tune_the_network_and_switch_off_no_promise(feed):
    feed.publish(range(3))
    feed.once(client_settings={"fetch.max.bytes": 2_000_000, "socket.keepalive.enable": "true"})
    assert feed.ids() == [0, 1, 2]
    assert "fetch.nonsense" in feed.check(1, client_settings={"fetch.nonsense": "1"})
    for name in ("isolation.level", "auto.offset.reset", "check.crcs", "enable.ssl.certificate.verification"):
        assert f"cannot set {name}" in feed.check(2, client_settings={name: "false"})
