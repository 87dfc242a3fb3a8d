"""A pull has all the records, or it fails and shows what the reply holds."""

import pytest
from support.pulling import Puller
from support.web import reply, serving

RECORDS = [{"id": number, "day": number // 3} for number in range(1, 26)]
ALL = list(range(1, 26))


@pytest.fixture
def web():
    with serving() as web:
        yield web


def from_place(start, flag=True, records=RECORDS, **beside):
    more = {"has_more": start + 10 < len(records)} if flag else {}
    return {"data": records[start : start + 10], **more, **beside}


def by_token(asked, name="scroll"):
    start = int(asked.query.get("cursor", 0))
    return from_place(start, False, **({name: str(start + 10)} if start + 10 < 25 else {}))


def by_number(asked, first=1, flag=True):
    return from_place(max(int(asked.query.get("page", first)) - first, 0) * 10, flag)


def by_strict_number(asked, first):
    if int(asked.query.get("page", -1)) < first:
        return reply(status=400)
    return page if (page := by_number(asked, first, False))["data"] else reply(status=404)


def after_id(asked, flag=True, again=0):
    return from_place(max(int(asked.query.get("after", 0)) - again, 0), flag)


def after_day(asked):
    return from_place(0, True, [each for each in RECORDS if each["day"] > int(asked.query.get("after", -1))])


def in_body(asked):
    start = asked.json["variables"].get("after", 0)
    assert asked.json["filter"] == {"open": True, "code": "007"} and asked.headers["Content-Type"] == "application/json"
    return {"data": RECORDS[start : start + 10], "info": {"end": start + 10 if start < 20 else None}}


BY_TOKEN = {"paging": "cursor", "next": "scroll"}
BY_ID = {"paging": "cursor", "next": "data[-1].id", "page_param": "after"}
POSTED = {"body": {"filter": {"open": True, "code": "007"}, "variables": {}}, "page_param": "variables.after"}


@pytest.mark.parametrize(
    ("answer", "settings"),
    [
        (by_number, {"paging": "page"}),
        (lambda asked: by_number(asked, flag=False), {"paging": "page"}),
        (lambda asked: by_number(asked, 0), {"paging": "page"}),
        (lambda asked: by_strict_number(asked, 0), {"paging": "page"}),
        (lambda asked: by_strict_number(asked, 1), {"paging": "page"}),
        (lambda asked: by_number(asked, 5), {"paging": "page", "first_page": 5}),
        (after_id, BY_ID),
        (lambda asked: after_id(asked, False), BY_ID),
        (lambda asked: after_id(asked, False, again=1), BY_ID),
        (by_token, BY_TOKEN),
        (lambda asked: by_token(asked, "@odata.next"), BY_TOKEN | {"next": "@odata.next"}),
        (lambda asked: from_place(int(asked.query["offset"]) - 1), {"paging": "offset", "first_page": 1}),
        (in_body, {"paging": "cursor", "next": "info.end", **POSTED}),
        (lambda asked: from_place(int(asked.query["offset"]), next_cursor=None, count=10), {"paging": "offset"}),
    ],
)
def test_every_record_arrives(web, answer, settings):
    web.answer = answer
    assert sorted(set(Puller(web.url, records="data", **settings).ids(lambda page: page["data"]))) == ALL


@pytest.mark.parametrize(
    ("answer", "settings", "words"),
    [
        (by_token, {"paging": "cursor", "next": "nxt"}, "finds nothing at nxt, after 10 records"),
        (by_token, {"paging": "cursor", "next": "scrol", "page_size": 99}, "Try `next: scroll`"),
        (by_token, {"paging": "link", "next": "links.next"}, "the reply has scroll: '10'"),
        (lambda asked: by_token(asked, "nextToken"), {"paging": "cursor", "next": "x", "page_size": 99}, "nextToken"),
        (lambda asked: by_token(asked, "next_cursor"), {"paging": "link"}, "a next page at next_cursor"),
        (after_id, BY_ID | {"next": "data[-1].key"}, "the last record has id, day"),
        (after_day, BY_ID | {"next": "data[-1].day"}, "Page by a field that is unique"),
        (by_number, {"paging": "offset", "page_param": "page"}, "use `paging: page`"),
        (lambda asked: by_number(asked, flag=False), {"paging": "offset", "page_param": "page"}, "`paging: page`"),
        (by_number, {"paging": "page", "page_param": "p"}, "the same page twice"),
        (by_number, {}, "has_more: true"),
        (lambda asked: from_place(0, False, startAt=0, total=25), {}, "total: 25"),
        (lambda asked: from_place(0, False, offset="itr10"), {"paging": "link"}, "a next page at offset"),
        (lambda asked: from_place(0, False, hits={"total": {"value": 25}}), {}, "hits.total.value"),
        (lambda asked: from_place(0, False, LastEvaluatedKey={"id": {"N": "9"}}), {}, "LastEvaluatedKey"),
        (lambda asked: {"data": [], "ok": False}, {}, "has errors"),
        (lambda asked: {"data": [], "error": "x"} if asked.query else by_token(asked), BY_TOKEN, "has errors"),
        (lambda asked: from_place(max(int(asked.query["offset"]) - 1, 0)), {"paging": "offset"}, "first_page: 1"),
        (by_number, {"paging": "link"}, "has_more: true"),
        (lambda asked: from_place(0, False, meta={"total": 25}), {}, "meta.total: 25"),
        (lambda asked: from_place(0, False, total_pages=3), {}, "total_pages: 3"),
        (lambda asked: reply(from_place(0, False), X_Total_Count=25), {"paging": "link"}, "x-total-count is 25"),
        (lambda asked: from_place(0, False, next=None, errors=[{"a": 1}]), {"paging": "link"}, "has errors"),
    ],
)
def test_a_pull_that_may_have_ended_early_fails(web, answer, settings, words):
    web.answer = answer
    assert words in Puller(web.url, records="data", **settings).failure()


@pytest.mark.parametrize(
    ("page", "settings"),
    [
        ({"data": RECORDS[:7], "etag": "x"}, {"paging": "cursor", "next": "nextPageToken"}),
        ({"data": RECORDS[:10], "next": None}, {"paging": "cursor", "next": "next.after"}),
        ({"data": RECORDS[:10], "has_more": False}, {"paging": "cursor", "next": "next"}),
        ({"data": RECORDS[:10], "nextSyncToken": "x"}, {"paging": "cursor", "next": "nextPageToken", "page_size": 50}),
        ({"data": RECORDS[:10], "has_more": True}, {"paging": "none"}),
        ({"data": RECORDS[:2], "invoice": "A-1", "total": 500}, {}),
        ({"data": RECORDS[:2], "next": None, "total": 500}, {"paging": "link", "next": "next", "total": "none"}),
    ],
)
def test_an_ordinary_last_page_is_no_failure(web, page, settings):
    web.answer = lambda asked: page
    assert len(Puller(web.url, records="data", **settings).ids(lambda page: page["data"])) == len(page["data"])


def test_a_path_that_has_led_somewhere_is_not_doubted_on_a_full_page(web):
    web.answer, puller = by_token, Puller(web.url, records="data", paging="cursor", next="scroll")
    assert puller.ids(lambda page: page["data"]) == ALL
    web.answer = lambda asked: from_place(0, False)
    assert puller.ids(lambda page: page["data"]) == ALL[:10]


@pytest.mark.parametrize("mode", ["upsert", "snapshot"])
@pytest.mark.parametrize("paging", ["offset", "page"])
def test_a_record_that_falls_between_two_pages_is_not_missed(web, paging, mode):
    def answer(asked):
        start = int(asked.query.get("offset", 0)) or (int(asked.query.get("page", 1)) - 1) * 10
        if start and records[0]["id"] == 1:  # the total stays the same
            records[:] = [*records[1:], {"id": 26}]
        return from_place(start, False, records, total=25)

    web.answer, records = answer, list(RECORDS)
    assert Puller(web.url, mode, records="data", paging=paging).ids(lambda page: page["data"]) == [*ALL[1:], 26]


def test_a_check_waits_out_a_quota_and_no_other_failure(web):
    web.answer = lambda asked: reply(status=429, Retry_After=0) if len(web.requests) < 3 else by_number(asked)
    assert Puller(web.url, records="data", paging="page", first_page=1).check() == []
    web.answer = lambda asked: reply(status=503)
    with pytest.raises(Exception, match="answered 503"):
        Puller(web.url, paging="page").check()
    assert len(web.requests) == 4


def test_arcgis_is_asked_again_after_its_quota_error_and_for_heights(web):
    def answer(asked):
        if len(web.requests) in (1, 4):
            return {"error": {"code": 429, "message": "Too many requests.", "details": ["Retry after 0 sec."]}}
        if not asked.path.endswith("query"):
            return {"hasZ": True, "fields": [{"name": "id", "type": "esriFieldTypeOID"}]}
        if asked.query.get("returnCountOnly"):
            return {"count": 1}
        return {"type": "FeatureCollection", "features": [{"id": asked.query.get("returnZ")}]}

    web.answer = answer
    assert Puller(f"{web.url}/0", preset="arcgis").ids(lambda page: page["features"]) == ["true"]
