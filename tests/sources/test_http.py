"""Downloads, log-ins, retries and redirects."""

import gzip
from base64 import b64encode

import pytest
from support.pulling import Puller
from support.tls import Certificates
from support.web import reply, serving

from intakt import UsageError
from intakt.backoff import Backoff
from intakt.sources.http import client

CSV, SECRET = b"id,name\n1,a\n2,b\n", "s3cret/+ word"
OLD = "Mon, 01 Jan 2001 00:00:00 GMT"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(client, "BACKOFF", Backoff(0.01, 60))
    monkeypatch.setenv("SECRET", SECRET)


@pytest.fixture
def web():
    with serving(lambda _: reply(CSV)) as web:
        yield web


def in_turn(*replies):
    waiting = list(replies)
    return lambda _: waiting.pop(0) if len(waiting) > 1 else waiting[0]


@pytest.mark.parametrize(
    ("path", "headers", "name"),
    [
        ("/a b/Zoë.csv.gz?x=1 2", {}, "Zoë.csv"),
        ("/get.php", {"Content_Disposition": 'attachment; filename="../2026-01-01.xlsx"'}, "get.xlsx"),
        ("/items/", {"Content_Type": "application/geo+json; charset=utf-8"}, "items.geojson"),
        ("", {"Content_Type": "application/octet-stream"}, "reply"),
    ],
)
def test_a_download_has_a_steady_name_that_tells_its_format(web, path, headers, name):
    web.answer = lambda _: reply(gzip.compress(CSV), Content_Encoding="gzip", **headers)
    assert Puller(web.url + path).pull() == {name: CSV}


@pytest.mark.parametrize(
    ("header", "value", "condition"), [("ETag", 'W/"1"', "If-None-Match"), ("Last_Modified", OLD, "If-Modified-Since")]
)
def test_an_unchanged_file_is_not_fetched_again(web, header, value, condition):
    web.answer = lambda asked: reply(status=304) if asked.headers[condition] == value else reply(CSV, **{header: value})
    puller = Puller(f"{web.url}/t.csv")
    assert puller.pull() and puller.pull() == {} and not puller.problems
    assert web.requests[1].headers[condition] == value
    other = Puller(f"{web.url}/t.csv", params={"year": "2026"})
    other.cursors = puller.cursors
    assert other.pull()


def test_a_date_that_is_too_fresh_is_no_condition_and_the_same_bytes_are_no_news(web):
    web.answer = in_turn(*(reply(body, Last_Modified=OLD, Date=OLD) for body in (CSV, CSV, CSV + b"3,c\n", CSV)))
    puller = Puller(f"{web.url}/t.csv")
    assert [bool(puller.pull()) for _ in range(4)] == [True, False, True, True]
    assert not any(request.headers["If-Modified-Since"] for request in web.requests)


CUT = {
    "length": reply(CSV[:12], Content_Length=len(CSV)),
    "chunks": reply(b"c\r\n" + CSV[:12] + b"\r\n", Content_Length=None, Transfer_Encoding="chunked"),
    "gzip": reply(gzip.compress(CSV)[:-9], Content_Encoding="gzip"),
    "busy": reply(b"<h1>Bad gateway</h1>", 502),
}


@pytest.mark.parametrize("fault", CUT)
def test_a_reply_that_is_cut_short_is_fetched_again_and_never_taken(web, fault):
    web.answer = in_turn(CUT[fault], CUT[fault], reply(CSV))
    assert Puller(f"{web.url}/t.csv").pull() == {"t.csv": CSV}
    web.answer = in_turn(CUT[fault])
    assert "/t.csv" in Puller(f"{web.url}/t.csv", attempts=2).failure()
    assert len(web.requests) == 5


def test_a_reply_with_no_length_counts_when_two_fetches_agree(web):
    web.answer = in_turn(reply(CSV[:12], Content_Length=None), reply(CSV, Content_Length=None))
    assert Puller(f"{web.url}/t.csv").pull() == {"t.csv": CSV}


def test_a_part_is_not_taken_for_the_whole(web):
    web.answer = lambda _: reply(CSV, Link='</t.csv?page=2>; rel="next"')
    assert "paging: link" in Puller(web.url).failure()
    web.answer = lambda _: reply(CSV, 206)
    with pytest.raises(UsageError, match="answered 206"):
        Puller(web.url).pull()


@pytest.mark.parametrize("stated", [{"Retry_After": 1}, {"Retry_After": OLD.replace(":00 ", ":01 "), "Date": OLD}])
def test_retry_after_is_honoured(web, stated):
    web.answer = in_turn(reply(status=429, **stated), reply(CSV))
    assert Puller(web.url).pull()
    assert web.requests[1].at - web.requests[0].at >= 1


def test_a_wait_that_is_too_long_fails_the_pull_and_delays_the_next(web):
    web.answer = lambda _: reply(b"Quota spent", 503, Retry_After=7200)
    puller = Puller(web.url, poll_seconds=10)
    assert "answered 503: Quota spent. It asks for a wait of 7,200 s" in puller.failure()
    assert (len(web.requests), puller.rest) == (1, 7200)


LOGINS = [
    ({"token": {"env": "SECRET"}}, "Authorization", f"Bearer {SECRET}"),
    ({"token": {"env": "SECRET"}, "token_header": "X-Key"}, "X-Key", SECRET),
    ({"token": {"env": "SECRET"}, "token_prefix": "Token"}, "Authorization", f"Token {SECRET}"),
    (
        {"user": "zoë", "password": {"env": "SECRET"}},
        "Authorization",
        f"Basic {b64encode(f'zoë:{SECRET}'.encode()).decode()}",
    ),
    ({"headers": {"X-Tenant": "north"}}, "X-Tenant", "north"),
]


@pytest.mark.parametrize(("login", "header", "value"), LOGINS)
def test_a_credential_follows_a_redirect_only_within_its_server(web, login, header, value):
    with serving(lambda _: reply(CSV)) as other:
        web.answer = in_turn(
            reply(status=301, Location="/moved"), reply(status=302, Location=f"{other.url}/signed?s=1")
        )
        assert Puller(web.url, **login).pull()
    assert [request.headers[header] for request in web.requests + other.requests] == [value, value, None]


def test_a_redirect_neither_carries_the_token_away_nor_drops_tls(web, tmp_path):
    with serving(
        lambda asked: reply(status=302, Location=f"{web.url}/?key={asked.query['key'].replace(' ', '%20')}")
    ) as own:
        said = Puller(own.url, token={"env": "SECRET"}, token_param="key").failure()
    assert "goes to no other server" in said and "s3cret" not in said
    made = Certificates(tmp_path)
    for location in (web.url, f"file://{made.ca}"):
        with serving(lambda _, location=location: reply(status=302, Location=location), made) as own:
            assert "not https" in Puller(own.url, tls={"ca_file": str(made.ca)}).failure()
    assert not web.requests
    web.answer = lambda _: reply(status=307, Location="/")
    assert "redirects over 10 times" in Puller(web.url).failure()


def test_an_error_shows_no_secret(web, monkeypatch):
    web.answer = lambda asked: reply({"unknown": asked.headers["Authorization"]}, 403)
    for login, _, value in LOGINS[:4:3]:
        with pytest.raises(UsageError, match=r"403: .*\*\*\*.* Check the log-in") as caught:
            Puller(web.url, **login).pull()
        assert value not in str(caught.value)
    monkeypatch.setenv("SECRET", "two\nlines")
    with pytest.raises(UsageError, match="cannot be made") as caught:
        Puller(web.url, token={"env": "SECRET"}).pull()
    assert "two" not in str(caught.value)


@pytest.mark.parametrize("send_as", ["basic", "form"])
def test_an_oauth_token_is_kept_until_it_is_refused(web, send_as):
    def grant(asked):
        basic = "Basic " + b64encode(b"my+app:s3cret%2F%2B+word").decode()
        if asked.headers["Authorization"] != basic and asked.form.get("client_secret") != SECRET:
            return reply({"error": "invalid_client"}, 401)
        assert asked.form.items() >= {"grant_type": "client_credentials", "scope": "read"}.items()
        count = len(provider.requests)
        return reply(status=503) if count == 1 else {"access_token": f"granted-{count}", "expires_in": "600"}

    def pages(asked):
        offset = int(asked.query["offset"])
        if asked.headers["Authorization"] != f"Bearer granted-{2 if offset < 2 else 3}":
            return reply(status=401)
        return [{"id": offset}] if offset < 4 else []

    web.answer = pages
    with serving(grant) as provider:
        oauth = {"token_url": provider.url, "client_id": "my app", "client_secret": {"env": "SECRET"}}
        oauth |= {"send_as": send_as, "params": {"scope": "read"}}
        assert Puller(web.url, oauth=oauth, paging="offset", recheck=False).ids() == [0, 1, 2, 3]
        assert len(provider.requests) == 3
        provider.answer = lambda _: reply({"error": "invalid_client"}, 401)
        with pytest.raises(UsageError, match=r"401 \(invalid_client\) and gave no token"):
            Puller(web.url, oauth=oauth).pull()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"url": "file:///data.csv"}, "is an address such as"),
        ({"url": "https://me:hunter2@example.org"}, "holds a log-in"),
        ({"headers": {"authorization": "hunter2"}}, "holds a credential"),
        ({"token": "hunter2"}, "`token` is a secret"),
        ({"oauth": {"token_url": "https://example.org", "client_id": "a", "client_secret": "hunter2"}}, "is a secret"),
        ({"paging": "cursor"}, "needs `next`"),
        ({"next": "links.next"}, "needs `paging`"),
        ({"preset": "ckan"}, "need `dataset`"),
        ({"preset": "arcgis", "paging": "link"}, "leave out `paging`"),
    ],
)
def test_a_wrong_setting_is_named(settings, words):
    with pytest.raises(UsageError, match=words) as caught:
        Puller(**{"url": "https://example.org"} | settings)
    assert "hunter2" not in str(caught.value)


def test_a_tag_that_cannot_be_sent_back_is_no_condition(web):
    web.answer = lambda _: reply(CSV, ETag='"é"')
    puller = Puller(f"{web.url}/t.csv")
    assert puller.pull() and puller.pull() == {} and not puller.problems


def test_a_coding_that_was_not_asked_for_is_named(web):
    web.answer = lambda _: reply(CSV, Content_Encoding="br")
    assert "as br" in Puller(f"{web.url}/t.csv").failure()


def test_a_token_that_a_redirect_encodes_again_goes_to_no_other_server(web, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cr+t/TOK=en99")
    location = f"{web.url}/in?back=key%3Ds3cr%252Bt%252FTOK%253Den99"
    with serving(lambda _: reply(status=302, Location=location)) as own:
        assert "goes to no other server" in Puller(own.url, token={"env": "TOKEN"}, token_param="key").failure()
    assert not web.requests
