"""Incremental pulls, dependent requests, refresh tokens and shared settings."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Lock

import pytest
from support.pulling import Puller
from support.web import reply, serving

from intakt import UsageError
from intakt.config.file import read_config


@pytest.fixture
def web():
    with serving() as web:
        yield web


@pytest.mark.parametrize(
    ("values", "settings", "since"),
    [
        (["2025-04-03T10:30:00.250Z", "2025-04-03T12:00:00+02:00"], {}, "2025-04-03T10:25:00.000Z"),
        (["2025-04-03T12:00:30.9+02:00", None], {"overlap": 60}, "2025-04-03T11:59:30.0+02:00"),
        (["2025-04-03 10:30:00.9", "2099-01-01 00:00:00"], {}, "2025-04-03 10:25:00.0"),
        (["2025-04-03"], {}, "2025-04-02"),
        ([1743676200.9], {}, "1743675900"),
        ([1743676200900], {}, "1743675900000"),
        (["2025-04-03T10:30:00.9Z"], {"format": "epoch"}, "1743675900"),
        (["Thu, 03 Apr 2025 10:30:00 GMT"], {"format": "%d.%m.%Y"}, "03.04.2025"),
        ([9, 10, 7], {"overlap": 2}, "8"),
    ],
)
def test_the_next_pull_asks_from_a_little_before_the_latest_record(web, values, settings, since, monkeypatch):
    monkeypatch.setattr("intakt.sources.http.reader.time", _Still())
    web.answer = lambda asked: [] if asked.query else [{"id": n, "meta": {"at": at}} for n, at in enumerate(values)]
    puller = Puller(web.url, "upsert", incremental={"field": "meta.at", "param": "since", **settings})
    assert len(puller.ids()) == len(values) and puller.ids() == []
    puller.pull()
    assert [each.query for each in web.requests] == [{}, {"since": since}, {"since": since}]


class _Still:
    """A pull then takes no time."""

    monotonic, sleep, now = staticmethod(time.monotonic), staticmethod(time.sleep), time.time()

    def time(self):
        return self.now


def test_a_failed_pull_leaves_the_parameter_where_it_was(web):
    settings = {"incremental": {"field": "n", "start": "5"}, "body": {"where": "n > {since}", "from": "{since}"}}
    web.answer, puller = (lambda asked: [{"id": 1, "n": 8}]), Puller(web.url, "upsert", attempts=1, **settings)
    puller.pull()
    web.answer = lambda asked: reply(status=500)
    puller.failure()
    puller.failure()
    assert [each.json for each in web.requests] == [{"where": f"n > {n}", "from": n} for n in (5, 8, 8)]


@pytest.mark.parametrize(("record", "words"), [({"id": 1}, "no record has the field at"), ({"at": "x"}, "neither a")])
def test_a_field_that_gives_no_order_is_named(web, record, words):
    web.answer = lambda asked: [record]
    assert words in Puller(web.url, "upsert", incremental={"field": "at", "param": "since"}).failure()


def test_an_incremental_pull_is_never_a_snapshot(web):
    with pytest.raises(UsageError, match="mode: upsert"):
        Puller(web.url, incremental={"field": "at", "param": "since"}).pull()


def shop(asked):
    page = int(asked.query.get("page", 1))
    if asked.path == "/v1/orders":
        orders = [{"id": id_, "buyer": None if id_ == "a/b" else 7} for id_ in (1, 2, 3, "a/b")]
        return {"data": orders[page * 2 - 2 : page * 2]}
    if asked.path == "/v1/buyers/7":
        return reply(b'{"name": "Ann", "credit": 12345678901234567890.10}')
    if asked.path.startswith("/v1/orders/2/"):
        return reply(status=404)
    return {"data": [{"sku": f"{asked.path.split('/')[3]} {page}"}] * (page < 3)}


DEPENDENT = {"items": "{id}/items", "person": {"url": "/v1/buyers/{buyer}", "paging": "none", "records": "$"}}


def test_each_record_gets_the_answers_of_its_dependent_requests(web):
    web.answer = shop
    pages = Puller(f"{web.url}/v1/orders", paging="page", records="data", dependent=DEPENDENT).pull().values()
    orders = [each for page in pages for each in json.loads(page, parse_float=str)["data"]]
    assert [each["items"] for each in orders] == [
        [{"sku": "1 1"}, {"sku": "1 2"}],
        None,
        [{"sku": "3 1"}, {"sku": "3 2"}],
        [{"sku": "a%2Fb 1"}, {"sku": "a%2Fb 2"}],
    ]
    assert [each["person"] for each in orders] == [{"name": "Ann", "credit": "12345678901234567890.10"}] * 3 + [None]


@pytest.mark.parametrize(
    ("dependent", "words"),
    [
        ({"items": "2/{id}"}, "was found for no record"),
        ({"items": "{number}/items"}, "needs {number}"),
        ({"buyer": "{id}/items"}, "has a field buyer already"),
        ({"person": {"url": "/v1/buyers/{buyer}", "paging": "none"}}, "has nothing at data"),
    ],
)
def test_a_dependent_request_that_is_wrong_fails_the_pull(web, dependent, words):
    web.answer = shop
    assert words in Puller(f"{web.url}/v1/orders", paging="page", records="data", dependent=dependent).failure()


def test_dependent_requests_go_a_few_at_a_time_and_within_the_rate(web):
    open_, most, counting = [], [], Lock()

    def answer(asked):
        with counting:
            open_.append(asked)
            most.append(len(open_))
        time.sleep(0.1)
        with counting:
            open_.pop()
        return [{"id": number} for number in range(12)] if asked.path == "/" else []

    web.answer, started = answer, time.time()
    Puller(web.url, dependent={"items": "{id}"}, concurrency=3, requests_per_second=50).pull()
    assert 1 < max(most) <= 3
    assert all(each.at - started >= number / 50 for number, each in enumerate(web.requests))


class Provider:
    """Each refresh token serves once, and only the latest access token counts."""

    def __init__(self):
        self.number, self._turn = 0, Lock()

    def __call__(self, asked):
        if asked.path != "/token":
            return (
                [{"id": 1}] if asked.headers["Authorization"] == f"Bearer access-{self.number}" else reply(status=401)
            )
        with self._turn:
            if asked.form != {
                "grant_type": "refresh_token",
                "refresh_token": f"refresh-{self.number}",
                "client_id": "c",
            }:
                return reply({"error": "invalid_grant"}, 400)
            self.number += 1
            return {"access_token": f"access-{self.number}", "refresh_token": f"refresh-{self.number}"}


@pytest.fixture
def refreshing(web, tmp_path, monkeypatch):
    monkeypatch.setenv("REFRESH", "refresh-0")
    web.answer, oauth = (
        Provider(),
        {"token_url": f"{web.url}/token", "client_id": "c", "refresh_token": {"env": "REFRESH"}},
    )
    return lambda home=tmp_path, **more: Puller(web.url, home=home, oauth=oauth | more)


def test_a_refresh_token_that_rotates_is_kept_for_other_feeds_and_later_processes(web, refreshing, tmp_path):
    with ThreadPoolExecutor() as threads:
        assert list(threads.map(lambda _: refreshing().ids(), range(4))) == [[1]] * 4
    assert web.answer.number == 1
    (kept,) = tmp_path.glob("tokens/*.json")
    kept.write_text(kept.read_text().replace("access-1", "revoked"))
    puller = refreshing()
    assert (puller.ids(), web.answer.number, kept.stat().st_mode & 0o77) == ([1], 2, 0)
    assert "refresh-" not in repr(puller.cursors)


def test_a_refresh_token_is_not_spent_where_the_next_could_not_be_kept(web, refreshing, tmp_path):
    (tmp_path / "file").touch()
    for puller in (refreshing(home=None), refreshing(token_file=str(tmp_path / "file/tokens.json"))):
        with pytest.raises(UsageError, match="token_file"):
            puller.pull()
    assert not web.requests


def test_a_new_refresh_token_takes_the_place_of_a_chain_that_broke(web, refreshing, monkeypatch):
    refreshing().ids()
    web.answer.number = 9
    with pytest.raises(UsageError, match="Get a new refresh token"):
        refreshing().pull()
    monkeypatch.setenv("REFRESH", "refresh-9")
    assert refreshing().ids() == [1]


def test_endpoints_share_the_settings_of_their_api(tmp_path):
    (path := tmp_path / "intakt.yaml").write_text(
        """
        apis:
          shop: {url: "https://shop.test/v1/", token: {env: T}, paging: cursor, next: n, records: data, params: {v: 2}}
        feeds:
          a: {into: a, source: {api: shop, url: /orders, params: {open: true}, dependent: {items: "/items/{id}"}}}
          b: {into: b, source: {api: shop, url: search, paging: page, body: {n: 1.50, code: "7", all: [true, no]}}}
        """
    )
    a, b = (feed.source for feed in read_config(path).feeds.values())
    assert (a.url, a.params, a.next, a.token.env) == (
        "https://shop.test/v1/orders",
        {"v": "2", "open": "true"},
        "n",
        "T",
    )
    assert (a.plan_of("items").url, a.plan_of("items").params) == ("https://shop.test/v1/items/{id}", {"v": "2"})
    assert (b.url, b.next, b.records) == ("https://shop.test/v1/search", None, "data")
    assert repr(b.body) == "{'n': Decimal('1.50'), 'code': '7', 'all': [True, 'no']}"


def test_only_a_404_of_the_first_page_says_that_a_record_has_none(web):
    def answer(asked):
        if asked.path == "/":
            return {"data": [{"id": 1}], "next": None}
        return reply(status=404) if asked.query else {"data": [{"n": 1}], "next": "2"}

    web.answer, settings = answer, {"paging": "cursor", "next": "next", "records": "data"}
    assert "answered 404" in Puller(web.url, dependent={"items": "{id}"}, **settings).failure()


def test_a_token_that_a_reply_echoes_is_not_archived(web, monkeypatch):
    monkeypatch.setenv("TOKEN", "t0ken-of-the-api")
    web.answer = lambda asked: {"data": [], "request": asked.headers["Authorization"]}
    for settings in ({}, {"paging": "link"}):
        (page,) = Puller(web.url, token={"env": "TOKEN"}, records="data", **settings).pull().values()
        assert json.loads(page)["request"] == "Bearer ***"
