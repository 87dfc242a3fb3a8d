"""Paging, and the presets against servers that answer as the hubs' references say."""

import json
import time
from urllib.parse import quote

import pytest
from support import commands
from support.place import wait_until
from support.pulling import Puller
from support.running import configure, ids, run_thread
from support.web import reply, serving

RECORDS = [{"id": number, "kg": number + 0.5} for number in range(7)]
ALL, MOST = list(range(7)), 3
"""No server here gives more than MOST records a page, whatever it is asked for."""


@pytest.fixture
def web():
    with serving() as web:
        yield web


def page_of(asked, name="offset", records=RECORDS):
    start = int(asked.query.get(name, 0))
    return records[start : start + MOST], start + MOST if start + MOST < len(records) else None


def by_offset(asked, records=RECORDS):
    return {"made": time.time(), "meta": {"total": len(records)}, "data": page_of(asked, records=records)[0]}


def by_header(asked):
    records, after = page_of(asked)
    return reply(records, Link=after and f'</a,b>; title="x; <y>"; rel=prev, <?offset={after}>; rel="last next"')


def by_links(asked):
    records, after = page_of(asked)
    links = [{"rel": "self", "href": "/"}] + [{"rel": "next", "href": f"/?offset={after}"}] * bool(after)
    return {"type": "FeatureCollection", "features": records, "links": links}


def by_cursor(asked):
    """Its first page is empty, and its last cursor stays the same."""
    start = int(asked.query.get("after", "at +-3")[4:])
    return {"data": RECORDS[start : start + MOST], "next": f"at +{min(start + MOST, 9)}"}


OFFSET = {"paging": "offset", "records": "data", "page_size": 5}
COUNTED = OFFSET | {"total": "meta.total"}


@pytest.mark.parametrize(
    ("answer", "settings", "at", "requests"),
    [
        (by_offset, OFFSET, "data", 8),
        (by_offset, COUNTED, "data", 6),
        (by_offset, COUNTED | {"recheck": False}, "data", 3),
        (by_header, {"paging": "link"}, None, 3),
        (by_links, {"paging": "link", "next": "links.next.href"}, "features", 3),
        (by_cursor, {"paging": "cursor", "records": "data", "next": "next", "page_param": "after"}, "data", 5),
    ],
)
def test_each_kind_of_paging_reaches_the_end_and_an_unchanged_pull_is_no_news(web, answer, settings, at, requests):
    web.answer, puller = answer, Puller(web.url, **settings)
    assert puller.ids(lambda page: page[at] if at else page) == ALL
    assert len(web.requests) == requests
    assert puller.pull() == {} and not puller.problems
    assert len(web.requests) <= requests + 5


def test_no_records_are_still_a_file(web):
    web.answer = lambda asked: by_offset(asked, [])
    assert list(Puller(f"{web.url}/notes", **COUNTED).pull()) == ["notes-00001.json"]


@pytest.mark.parametrize(
    ("second_page", "words"),
    [
        ({"meta": {"total": 7}, "data": []}, "ended with 3 of its 7 records"),
        ({"meta": {"total": 6}, "data": RECORDS[4:]}, "from 7 to 6 records"),
        ({"meta": {"total": 7}, "data": RECORDS[:3]}, "the same page twice"),
        ({"error": "quota"}, 'no array of records at data. Give the way to them as `records`. It begins: {"error'),
        (reply(b'{"data": [{"id": 3}', Content_Length=None), "is not JSON, or is cut short"),
        (reply(status=404), "answered 404"),
        (reply(status=204), "answered 204"),
        (reply(status=500), "answered 500"),
    ],
)
def test_a_pull_that_ends_early_is_a_failure(web, second_page, words):
    web.answer = lambda asked: second_page if asked.query["offset"] == "3" else by_offset(asked)
    assert words in Puller(web.url, attempts=1, **COUNTED).failure()


def test_a_pull_starts_again_when_the_records_change_under_it(web):
    web.answer = lambda asked: by_offset(asked, RECORDS[len(web.requests) > 1 :])
    assert Puller(web.url, **COUNTED).ids(lambda page: page["data"]) == ALL[1:]


def test_links_that_never_end_are_a_failure(web):
    web.answer = lambda asked: reply([{"id": len(web.requests)}], Link="</again>; rel=next")
    assert "in a circle" in Puller(web.url, paging="link").failure()
    web.answer = lambda asked: reply([], Link=f"</{len(web.requests)}>; rel=next")
    assert "over 5 pages" in Puller(web.url, paging="link", max_pages=5).failure()


def test_a_token_in_the_address_is_neither_archived_nor_sent_to_another_server(web, monkeypatch):
    def answer(asked):
        records, after = page_of(asked)
        return {"data": records, "next": after and f"{host}/?key={quote(asked.query['key'])}&offset={after}"}

    monkeypatch.setenv("KEY", "s3cret/key+")
    web.answer, host = answer, web.url
    settings = {"paging": "link", "records": "data", "next": "next", "token": {"env": "KEY"}, "token_param": "key"}
    pages = Puller(web.url, **settings).pull()
    assert len(pages) == 3 and b"s3cret" not in b"".join(pages.values())
    assert {request.query["key"] for request in web.requests} == {"s3cret/key+"}
    with serving(answer) as other:
        host = other.url
        assert "on another server" in Puller(web.url, **settings).failure()
    assert not other.requests


def features(records):
    point = {"type": "Point", "coordinates": [144.9, -37.8]}
    found = [{"type": "Feature", "geometry": point, "properties": record} for record in records]
    return {"type": "FeatureCollection", "features": found}


def ckan(asked, records):
    assert asked.path == "/data/api/3/action/datastore_search" and asked.headers["Authorization"] == "T0KEN"
    assert asked.query.items() >= {"resource_id": "sites", "sort": "_id"}.items()
    page = [{"_id": 100 + record["id"], **record} for record in page_of(asked, records=records)[0]]
    return {"success": True, "result": {"records": page, "total": 7, "_links": {"next": "/always"}}}


def arcgis(asked, records):
    if asked.headers["X-Esri-Authorization"] != "Bearer T0KEN":
        return {"error": {"code": 499, "message": "Token Required"}}
    if asked.path == "/data":
        return {"maxRecordCount": 1000, "fields": [{"name": "kg"}, {"name": "FID", "type": "esriFieldTypeOID"}]}
    if asked.query.get("returnCountOnly"):
        return {"count": 7}
    assert asked.query.items() >= {"where": "1=1", "outFields": "*", "orderByFields": "FID", "f": "geojson"}.items()
    return features(page_of(asked, "resultOffset", records)[0])


def wfs(asked, records):
    assert asked.query.items() >= {"request": "GetFeature", "version": "2.0.0", "typeNames": "sites"}.items()
    return features(page_of(asked, "startIndex", records)[0]) | {"numberMatched": 7, "timeStamp": time.time()}


def opendatasoft(asked, records):
    assert asked.headers["Authorization"] == "Apikey T0KEN"
    if asked.path == "/data/api/explore/v2.1/catalog/datasets/sites/records":
        return {"total_count": 7, "results": []}
    assert asked.path.endswith("/sites/exports/jsonl")
    return reply("".join(json.dumps(record) + "\n" for record in records).encode(), Content_Length=None)


@pytest.mark.parametrize("hub", [ckan, arcgis, wfs, opendatasoft])
def test_a_preset_loads_a_whole_dataset_or_nothing(place, web, monkeypatch, hub):
    monkeypatch.setenv("TOKEN", "T0KEN")
    source = {"type": "http", "url": f"{web.url}/data", "preset": hub.__name__, "token": {"env": "TOKEN"}}
    source |= {} if hub is arcgis else {"dataset": "sites"}
    configure(place, {"f": {"source": source, "into": "t"}}, {"t": {"mode": "snapshot"}})
    web.answer = lambda asked: hub(asked, RECORDS)
    assert "records: 7" in commands.run(place, "check").stdout
    for _ in range(2):
        assert place.api.run(once=True).healthy
    assert ids(place) == ALL and place.texts("kg")[0] == "0.5"
    web.answer = lambda asked: hub(asked, RECORDS[:6])
    assert "none was taken" in place.api.run(once=True).feeds[0].problems[0]
    assert ids(place) == ALL and place.execute("select count(*) from intakt_ledger.jobs") == [(1,)]


def test_a_hub_that_pages_in_no_steady_order_or_answers_with_an_error_is_a_failure(web):
    web.answer = lambda asked: wfs(asked, [*RECORDS[:3], *RECORDS[2:6]])
    assert "on two pages" in Puller(web.url, preset="wfs", dataset="sites").failure()
    web.answer = lambda _: reply(b"<ows:ExceptionText>Cannot do natural order</ows:ExceptionText>")
    assert "It begins: Cannot do natural order" in Puller(web.url, preset="wfs", dataset="sites").failure()
    web.answer = lambda asked: arcgis(asked, RECORDS)
    assert "Token Required" in Puller(web.url, preset="arcgis").failure()


def test_a_standing_feed_follows_its_api_and_is_unhealthy_while_pulls_fail(place, web):
    source = {"type": "http", "url": web.url, "poll_seconds": 0.2, "attempts": 1, **COUNTED}
    configure(place, {"f": {"source": source, "into": "t"}}, {"t": {"key": ["id"], "mode": "snapshot"}})
    web.answer = by_offset
    with run_thread(place):
        wait_until(lambda: ids(place) == ALL, "the first pull")
        web.answer = lambda asked: reply(status=500) if asked.query["offset"] == "6" else by_offset(asked)
        wait_until(lambda: place.api.status().feeds[0].problems, "the failure")
        assert ids(place) == ALL and not place.api.status().healthy
        web.answer = lambda asked: by_offset(asked, RECORDS[:6])
        wait_until(lambda: ids(place) == ALL[:6] and place.api.status().healthy, "the removal")
    assert not place.api.verify(deep=True).problems
    configure(place, {"f": {"source": source, "into": "appended"}})
    assert "append all its records again" in place.api.check()[0].error
