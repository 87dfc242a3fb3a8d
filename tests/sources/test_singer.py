"""What a tap may say, and how it may end. Real taps are in the shared suite."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest
from support.running import configure, ids
from support.taps import ScriptedTap, entry, real_tap, record, schema, state

FULL, RISING = entry("a", "FULL_TABLE"), entry("b", "INCREMENTAL")
DELIVERIES = "select count(*) from intakt_ledger.deliveries"


@pytest.fixture
def tap(place):
    return ScriptedTap(place, checkpoint_seconds=0)


def run(place, tap, *lines, datasets=None, **script):
    """What is wrong with the feed afterwards."""
    tap.says(*lines, **script)
    configure(place, {"f": {"source": tap.source, "into": "crm"}}, datasets)
    status = place.api.run(once=True)
    return "" if status.healthy else str(status.feeds)


def test_streams_become_datasets_with_their_keys_and_types(place, tap):
    types = {
        "at": {"type": ["null", "string"], "format": "date-time"},
        "price": {"type": "number"},
        "cents": {"type": "string", "format": "singer.decimal"},
        "day": {"type": "string"},
        "never": {"anyOf": [{"type": "null"}, {"type": "boolean"}]},
        "tags": {"type": "array"},
    }
    exact = '{"type":"record","stream":"Order-Lines","record":{"id":2,"price":12345678901234567890.10,"at":"soon"}}'
    lines = [schema("Order-Lines", **types), exact, "Starting...", {"type": "METRIC"}, schema("empty")]
    lines += [record("Order-Lines", 1, at="2025-04-03T10:00:00+02:00", cents="0.10", day="2025-04-03", tags=[1])]
    assert run(place, tap, *lines) == ""
    assert list(place.types("crm.order_lines").values()) == [
        *("bigint", "timestamptz", "numeric", "numeric", "text", "boolean", "jsonb")
    ]
    assert place.execute("select at, price, cents from crm.order_lines order by id") == [
        (datetime(2025, 4, 3, 8, tzinfo=UTC), None, Decimal("0.10")),
        (None, Decimal("12345678901234567890.10"), None),
    ]
    assert place.types("crm.empty") == {"id": "bigint"}
    assert [skip.text for skip in place.api.skips("crm.order_lines")] == ["soon"]
    assert place.api.why("crm.order_lines", {"id": 2})[0].original == exact
    assert run(place, tap, lines[0], record("Order-Lines", 1, _sdc_deleted_at="2025-05-01")) == ""
    assert ids(place, "crm.order_lines") == [2] and not place.api.verify(deep=True).problems


@pytest.mark.long
def test_state_commits_with_its_records_and_a_full_table_only_after_a_whole_run(place, tap):
    catalog, whole = [FULL, RISING], [schema("a"), *(record("a", id_) for id_ in (1, 2, 3))]
    assert run(place, tap, *whole, schema("b"), record("b", 1), state(b={"at": 1}), catalog=catalog) == ""
    cut = [schema("a"), record("a", 1), record("a", 2), schema("b"), record("b", 2), state(a={"last": 2}, b={"at": 2})]
    assert "ended with status 3" in run(place, tap, *cut, record("b", 3), catalog=catalog, status=3)
    assert tap.given["--state"] == {"bookmarks": {"b": {"at": 1}}}
    assert "stopped by a signal" in run(place, tap, *cut, "terminate", catalog=catalog)
    assert tap.given["--state"] == {"bookmarks": {"b": {"at": 2}}}
    assert (ids(place, "crm.a"), ids(place, "crm.b")) == ([1, 2, 3], [1, 2])
    assert run(place, tap, *whole[:3], schema("b"), catalog=catalog) == ""
    assert (ids(place, "crm.a"), ids(place, "crm.b")) == ([1, 2], [1, 2])
    deliveries = place.execute(DELIVERIES)
    assert run(place, tap, *whole[:3], schema("b"), catalog=catalog) == "" and place.execute(DELIVERIES) == deliveries
    place.api.drop_dataset("crm.b")
    run(place, tap, *whole[:3], catalog=catalog)
    assert tap.given["--state"] == {"bookmarks": {}}


@pytest.mark.long
@pytest.mark.parametrize(
    ("catalog", "versions", "bookmark", "left"),
    [
        ([FULL], (None, None), {"last_run": 5}, [1, 2]),
        ([entry("a", None)], (None, None), {}, [1, 2]),
        ([entry("a", None)], (None, None), {"at": 5}, [1, 2, 3]),
        (None, (None, None), {}, [1, 2, 3]),
        (None, (7, 7), {}, [1, 2, 3]),
        (None, (7, 8), {"version": 7}, [1, 2]),
    ],
)
def test_only_what_is_known_to_be_whole_removes_records(place, tap, catalog, versions, bookmark, left):
    for version, stated in zip(versions, [(1, 2, 3), (1, 2)], strict=True):
        activation = [{"type": "ACTIVATE_VERSION", "stream": "a", "version": version}] * bool(version)
        lines = [schema("a"), *activation, *(record("a", id_, version) for id_ in stated), state(a=bookmark)]
        assert run(place, tap, *lines, catalog=catalog) == ""
    assert ids(place, "crm.a") == left


@pytest.mark.long
def test_a_stream_with_no_key_takes_no_record_twice(place, tap):
    head, first = schema("b", key=[], bookmark="at"), [record("b", 1, at=1), record("b", 2, at=2), record("b", 2, at=2)]
    assert run(place, tap, head, *first[:2], state(b=1), catalog=[RISING], status=1)
    assert run(place, tap, head, *first, state(b=2), catalog=[RISING]) == "" and "--state" not in tap.given
    assert run(place, tap, head, *first[1:], record("b", 3, at=2), state(b=2), catalog=[RISING]) == ""
    assert run(place, tap, head, first[0], record("b", 4, at=3), state(b=3), catalog=[RISING]) == ""
    assert ids(place, "crm.b") == [1, 2, 2, 3, 4]
    assert "`repeats: drop`" in run(place, tap, schema("b", key=[]), first[0], state(b=3), catalog=[RISING])


@pytest.mark.long
def test_a_stream_with_another_key_stops_the_feed(place, tap):
    assert run(place, tap, schema("b"), record("b", 1, shop="a"), catalog=[RISING]) == ""
    lines = [schema("b", key=["id", "shop"]), record("b", 1, shop="a"), record("b", 1, shop="b")]
    assert "intakt schema crm.b --key id,shop" in run(place, tap, *lines, catalog=[RISING])
    place.api.change_key("crm.b", "id,shop")
    assert run(place, tap, *lines, catalog=[RISING]) == "" and ids(place, "crm.b") == [1, 1]


SDK_TAP = """
import json, pathlib, singer_sdk

class Orders(singer_sdk.Stream):
    name, primary_keys, replication_key = "orders", ["id"], "at"
    schema = {"properties": {"id": {"type": "integer"}, "at": {"type": "integer"}}}

    def get_records(self, context):
        since = self.get_starting_replication_key_value(context) or 0
        return [{"id": id_, "at": id_} for id_ in json.loads(pathlib.Path("ids").read_text()) if id_ >= since]

    def get_child_context(self, record, context):
        return {"id": record["id"]}

class Tags(singer_sdk.Stream):
    name, parent_stream_type, state_partitioning_keys = "tags", Orders, []
    schema = {"properties": {"id": {"type": "integer"}}}

    def get_records(self, context):
        return [dict(context)]

class Shop(singer_sdk.Tap):
    name = "tap-shop"

    def discover_streams(self):
        return [Orders(self), Tags(self)]

Shop.cli()
"""


@pytest.mark.long
def test_the_child_of_an_incremental_stream_is_whole_even_if_it_is_chosen_late(place):
    source = {"type": "singer", "command": [real_tap("tap-jsonl", "python"), str(place.file("tap.py", SDK_TAP))]}
    for orders, streams in (([1, 2, 3], ["orders"]), ([1, 2, 3, 4], ["*"]), ([2, 3, 4, 5], ["*"])):
        place.file("ids", str(orders))
        configure(place, {"f": {"source": source | {"streams": streams}, "into": "crm"}})
        assert place.api.run(once=True).healthy
    assert (ids(place, "crm.orders"), ids(place, "crm.tags")) == ([1, 2, 3, 4, 5], [2, 3, 4, 5])


def test_streams_are_chosen_and_may_have_children(place, tap):
    tap.source["streams"] = ["b*"]
    lines = [schema("a"), record("a", 1), schema("b", items={"type": "array"}), record("b", 1, items=[{"n": 5}])]
    datasets = {"crm.b": {"children": {"items": "crm.items"}}}
    assert run(place, tap, *lines, catalog=[FULL, RISING], datasets=datasets) == ""
    assert [each["metadata"][0]["metadata"]["selected"] for each in tap.given["--catalog"]["streams"]] == [False, True]
    assert (ids(place, "crm.a"), place.execute("select b_id, n from crm.items")) == ([], [(1, 5)])


@pytest.mark.long
@pytest.mark.parametrize(
    ("line", "words"), [('{"type": "RECORD", "stream": "b", "rec', "cut short"), ({"type": "BATCH"}, "batch_config")]
)
def test_what_cannot_be_read_fails_the_run(place, tap, line, words):
    assert words in run(place, tap, schema("b"), record("b", 1), line, state(b=1), catalog=[RISING])
    assert ids(place, "crm.b") == []


def test_secrets_reach_the_tap_alone(place, tap, monkeypatch, caplog):
    monkeypatch.setenv("KEY", secret := "s3cret/of the tap")
    monkeypatch.setenv("INTAKT_OIDC_CLIENT_SECRET", "ours")
    tap.source["config"] = {"login": {"api_key": {"env": "KEY"}}, "size": 5, "code": "5"}
    lines = [schema("b"), record("b", 1, link=f"/?key={secret}"), state(b=f"page 2 with {secret}")]
    assert run(place, tap, *lines, catalog=[RISING]) == ""
    said = run(place, tap, catalog=[RISING], status=1, log=f"refused {secret}")
    assert tap.given["--config"] == {"login": {"api_key": secret}, "size": 5, "code": "5"}
    assert tap.given["--state"] == {"bookmarks": {"b": f"page 2 with {secret}"}}
    assert "refused ***" in said and "INTAKT_OIDC_CLIENT_SECRET" not in tap.given["env"]
    assert "s3cret" not in f"{said}{caplog.text}{tap.given['arguments']}{place.stored_text()}"


def test_a_bookmark_cannot_be_of_a_masked_column(place, tap):
    lines = [schema("a", bookmark="mail", mail={"type": "string"}), record("a", 1, mail="zebra"), state(a="zebra")]
    assert "which is masked" in run(place, tap, *lines, datasets={"crm.a": {"columns": {"mail": {"mask": "hash"}}}})
    assert place.execute("select value from intakt_ledger.cursors where value ~ 'zebra'") == []
