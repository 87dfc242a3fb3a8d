"""Cloud feeds, from their credential to rows. Pulls run in this process, and the server in its own."""

import base64
import json
import re
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from threading import Event

import google.auth
import pytest
from google.oauth2.credentials import Credentials
from intakt_sync.strategies.icar_ade import IcarAde
from support import ade
from support.remains import holding
from support.server import answer
from support.vendor import TOKEN, Vendor, running

from intakt import Intakt, UsageError
from intakt.access import tokens
from intakt.api.syncs import sync_context
from intakt.archive.archive import Archive
from intakt.sync import credentials, pulling, secret_manager

pytestmark = pytest.mark.long

CONFIG = """
vendors:
  aia: {{type: dairy.icar_ade, title: AIA, url: "{0}", location_scheme: farm, resources: [milking-visits]}}
  any: {{type: dairy.icar_ade, url: "{0}", location_scheme: farm, auth: basic}}
  stream: {{type: dairy.icar_ade, url: "{0}", api: changes}}
  oauth: {{type: dairy.icar_ade, url: "{0}", api: changes, auth: client_credentials, token_url: "{1}/token"}}
"""
VISITS = "/locations/farm/1/milking-visits"
numbers = count()


@pytest.fixture(scope="module")
def servers():
    with running(Vendor()) as vendor, running(Vendor()) as elsewhere:
        yield vendor, elsewhere


@pytest.fixture(scope="module")
def served(site, servers):
    with site(config=CONFIG.format(*(server.url for server in servers))) as running_site:
        place = running_site.place
        running_site.api = Intakt(place.home, database_url=place.url, config=place.folder / "intakt.yaml")
        running_site.syncs = sync_context(running_site.api._site)
        yield running_site


@pytest.fixture
def vendor(served, servers):
    for server in servers:
        server.reset()
    servers[0].collections["milking-visits"] = servers[0].changes = [visit(n) for n in range(5)]
    yield servers[0]
    served.place.execute("update intakt_ledger.sync_feeds set paused = true")


@pytest.fixture
def elsewhere(servers, vendor):
    return servers[1]


def visit(number, milk=10):
    return ade.visit(f"v{number}", f"2025-06-0{number + 1}T05:00:00Z", milk + number)


class Cloud:
    def __init__(self, served, vendor="aia", credential=None):
        self._served, self.tenant = served, f"farm{next(numbers)}"
        served.api.set_owner(self.tenant, "north")
        new = {"tenant": self.tenant, "vendor": vendor, "options": {"timezone": "UTC", "location": "1"}}
        feed = answer(served.owner.post("/v1/feeds", json=new), 201)
        assert (feed["kind"], feed["state"]) == ("cloud", "needs_credential")
        self.feed, self.path = feed["feed"], f"/v1/feeds/{feed['feed']}"
        answer(served.owner.put(f"{self.path}/credential", json={"credential": credential or {"token": TOKEN}}), 204)

    def pull(self, due_now=True):
        answer(self._served.owner.patch(self.path, json={"due_now": due_now}))
        with self._served.syncs.session() as db:
            pulling.pull_due(self._served.syncs, db, Event())
        return answer(self._served.owner.get(self.path))

    def pages(self):
        return self._served.place.execute(f"select count(*) from intakt_ledger.deliveries where feed_id = {self.feed}")[
            0
        ][0]

    def yields(self):
        query = f"select number::int from dairy.observations where type = 'milk_yield' and _tenant = '{self.tenant}'"
        return [value for (value,) in self._served.place.rows(query)]


def test_intakt_run_pulls_every_page_and_then_what_was_modified(served, vendor):
    cloud = Cloud(served)
    served.place.cli("run", "--once")
    assert (cloud.yields(), cloud.pages()) == ([10, 11, 12, 13, 14], 3)
    assert cloud.pull(due_now=False)["state"] == "ok" and len(vendor.requests) == 3
    vendor.changes[0] = visit(0, 20) | {"meta": ade.meta("v0", modified=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")}
    cloud.pull()
    served.api.work(drain=True)
    assert (cloud.yields(), cloud.pages()) == ([11, 12, 13, 14, 20], 4)


def test_pulled_pages_lose_a_forgotten_animal_and_later_ones_come_without_it(served, vendor):
    def zebras(day):
        return ade.visit(f"zebra{day}", f"2025-06-0{day}T05:00:00Z", 40, animal="FIzebra")

    vendor.changes = [visit(0), zebras(1), visit(1)]
    cloud = Cloud(served, "stream")
    cloud.pull()
    served.api.work(drain=True)
    [(subject,)] = served.place.rows("select distinct subject from dairy.observations where subject ~* 'zebra'")
    served.api.forget("dairy.observations", {"subject": subject}, tenant=cloud.tenant)
    vendor.changes += [zebras(2), visit(2)]
    assert cloud.pull()["state"] == "queued" and served.api.work(drain=True) == []
    assert cloud.yields() == [10, 11, 12] and holding(served.place, "zebra", "ZEBRA") == []
    assert served.api.verify(deep=True).sound


def test_changes_go_on_from_the_token_and_start_again_on_request(served, vendor):
    cloud = Cloud(served, "stream")
    cloud.pull()
    vendor.changes.append(ade.deletion("v1"))
    vendor.requests.clear()
    cloud.pull()
    assert [query for _, query, _ in vendor.requests] == [{}, {"since": "t+5"}, {"since": "t+6"}]
    served.api.work(drain=True)
    assert (cloud.yields(), cloud.pages()) == ([10, 12, 13, 14], 4)
    vendor.changes, replies = [visit(1, 30)], [(200, {"icar-full-sync": "true"}, [])]
    vendor.override = lambda path, query: query and replies and replies.pop()
    cloud.pull()
    served.api.work(drain=True)
    assert cloud.yields() == [31]


def test_the_puller_and_the_client_list_a_full_sync_alike(served, vendor):
    ids = [0, " ", 7, " v "]
    vendor.changes = [visit(n) | {"id": f"own{n}", "meta": ade.meta(id_)} for n, id_ in enumerate(ids)]
    cloud = Cloud(served, "stream")
    cloud.pull()
    vendor.override = lambda _, query: query.get("since") and asked and asked.pop()
    asked = [(200, {"icar-full-sync": "true"}, [])]
    cloud.pull()
    served.api.work(drain=True)
    assert cloud.yields() == [10, 11, 12, 13]

    asked = [(200, {"icar-full-sync": "true"}, [])]
    answers = {"url": vendor.url, "dataset": "all", "token": TOKEN, "token_header": "", "location_path": ""}
    *_, last = IcarAde(answers).extract({"token": "lost"})
    ((listing,),) = (json.loads(b"".join(file.content)) for file in last.files)
    assert [each["sourceIds"] for each in listing["held"]] == [["0", "7", "own1", "v"]]


def test_a_pull_that_ends_before_its_last_page_fails_and_moves_no_cursor(served, vendor):
    cloud = Cloud(served)
    vendor.override = lambda *_: (200, {}, {"view": {"currentPage": 1, "totalPages": 3}, "member": [visit(0)]})
    assert "2 pages short" in cloud.pull()["detail"]
    vendor.override = lambda *_: None
    vendor.requests.clear()
    assert cloud.pull()["state"] == "queued" and vendor.requests[0][1] == {}


def test_a_pull_that_fails_midway_keeps_its_pages_and_resumes(served, vendor):
    cloud = Cloud(served, "stream")
    vendor.override = lambda path, query: query.get("since") == "t+4" and (200, {}, b"<html>")
    feed = cloud.pull()
    assert (feed["state"], cloud.pages()) == ("failing", 2) and "not JSON" in feed["detail"]
    assert "not JSON" in served.place.cli("run", "--once", "--workers", 0, status=1).stderr
    vendor.override = lambda path, query: None
    assert (cloud.pull()["state"], cloud.pages()) == ("queued", 3)


def test_a_short_retry_after_is_waited_out(served, vendor):
    asked = []
    vendor.override = lambda *_: asked.append(time.monotonic()) or (len(asked) == 2 and (429, {"Retry-After": 1}, {}))
    assert Cloud(served).pull()["state"] == "queued" and asked[2] - asked[1] >= 1


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_a_long_retry_after_puts_the_pull_off_and_nobody_can_hurry_it(served, vendor, form):
    until = datetime.now(UTC) + timedelta(hours=2)
    vendor.override = lambda *_: (503, {"Retry-After": 7200 if form == "seconds" else format_datetime(until, True)}, {})
    cloud = Cloud(served)
    assert [cloud.pull()["state"], cloud.pull()["state"], len(vendor.requests)] == ["failing", "failing", 1]
    ((again,),) = served.place.execute(f"select not_before from intakt_ledger.sync_feeds where feed_id = {cloud.feed}")
    assert abs(again - until) < timedelta(minutes=10)


@pytest.mark.parametrize("way", ["next", "next without a scheme", "redirect", "login"])
def test_no_request_goes_to_a_host_that_a_reply_names(served, vendor, elsewhere, way):
    there = elsewhere.url + VISITS
    link = {"next without a scheme": there[5:], "login": f"{vendor.url}@{there[7:]}"}.get(way, there)
    page = {"view": {"next": link}, "member": [visit(0)]}
    vendor.override = lambda *_: (302, {"Location": link}, {}) if way == "redirect" else (200, {}, page)
    feed = Cloud(served).pull()
    assert feed["state"] == "failing" and "another address" in feed["detail"] and elsewhere.requests == []


def test_pages_that_end_short_of_their_count_fail_and_move_no_cursor(served, vendor):
    cloud = Cloud(served)
    vendor.override = lambda *_: (200, {}, {"View": {"TotalItems": 9, "Next": VISITS}, "Member": [visit(0)]})
    assert "8 items short" in cloud.pull()["detail"]
    assert served.place.execute(f"select name from intakt_ledger.cursors where feed_id = {cloud.feed}") == []


def test_with_no_resources_listed_it_takes_those_that_the_vendor_has(served, vendor):
    vendor.authorization = "Basic " + base64.b64encode("anna:pä:ss".encode()).decode()
    cloud = Cloud(served, "any", {"username": "anna", "password": "pä:ss"})
    assert (cloud.pull()["state"], cloud.pages()) == ("queued", 3)
    vendor.collections.clear()
    assert "nothing for this location" in cloud.pull()["detail"]


def test_an_access_token_that_expires_in_mid_pull_is_renewed(served, vendor, elsewhere):
    def expire(path, query):
        vendor.authorization = "Bearer 2" if query else "Bearer 1"

    vendor.override, elsewhere.override = expire, lambda *_: (200, {}, {"access_token": str(len(elsewhere.requests))})
    cloud = Cloud(served, "oauth", {"client_id": "me", "client_secret": "hush"})
    assert (cloud.pull()["state"], cloud.pages()) == ("queued", 3)
    form = {"grant_type": "client_credentials", "client_id": "me", "client_secret": "hush"}
    assert elsewhere.requests == [("/token", form, None)] * 2


def test_a_credential_is_in_no_reply_table_log_or_archive(served, vendor, caplog):
    cloud = Cloud(served)
    vendor.authorization = "Bearer other"
    assert "refused the credential" in cloud.pull()["detail"]
    vendor.override = lambda *_: (200, {}, {"member": [visit(0)], "view": {"first": f"/?token={TOKEN}"}})
    assert "repeats the credential" in cloud.pull()["detail"]
    token = answer(served.owner.post("/v1/clients", json={"tenant": cloud.tenant, "name": "PC"}), 201)["token"]
    told = answer(served.caller(token).get("/v1/client/configuration"))
    assert [feed["feed"] for feed in told["feeds"]] == [cloud.feed] and told["vendors"][0]["title"] == "AIA"
    wrong = served.owner.put(f"{cloud.path}/credential", json={"credential": {TOKEN: TOKEN}})
    answer(served.owner.get(f"{cloud.path}/credential"), 405)
    tables = served.place.execute("select tablename from pg_tables where schemaname = 'intakt_ledger'")
    rows = [served.place.execute(f"select t::text from intakt_ledger.{table} t") for (table,) in tables]
    assert TOKEN not in repr([told, answer(wrong, 422), rows, served.log.read_text(), caplog.text])
    assert list(served.place.store.keys(Archive(served.place.store, cloud.tenant).key("raw"))) == []


def test_a_credential_opens_only_with_its_key_and_for_its_feed(served, vendor, monkeypatch):
    first, second, key_file = Cloud(served), Cloud(served), served.place.home / "credential.key"
    copy = f"(select sealed from intakt_ledger.credentials where feed_id = {first.feed})"
    served.place.execute(f"update intakt_ledger.credentials set sealed = {copy} where feed_id = {second.feed}")
    assert "another key" in second.pull()["detail"] and key_file.stat().st_mode & 0o77 == 0
    key = key_file.read_text()
    key_file.unlink()
    assert "another key" in first.pull()["detail"]
    monkeypatch.setenv("INTAKT_CREDENTIAL_KEY", f"{'new' * 11},{key}")
    assert first.pull()["state"] == "queued"


def test_nothing_is_pulled_while_paused_or_with_an_earlier_owners_credential(served, vendor):
    paused, sold, withdrawn = Cloud(served), Cloud(served), Cloud(served)
    answer(served.owner.patch(paused.path, json={"paused": True}))
    answer(served.owner.delete(f"{withdrawn.path}/credential"), 204)
    served.api.set_owner(sold.tenant, "south")
    assert (withdrawn.pull()["state"], vendor.requests) == ("needs_credential", [])
    assert answer(served.rival.get(sold.path))["state"] == "needs_credential"


class SecretManager(BaseHTTPRequestHandler):
    """Stands in for the four calls of its REST API."""

    def handle_call(self):
        held, body = self.server.held, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        name, reply = re.search(r"intakt-\w+", self.path)[0], b"{}"
        assert self.headers["Authorization"] == "Bearer access"
        match self.command, self.path.removeprefix("/v1/projects/p/secrets").replace(name, "NAME"):
            case ("POST", "?secretId=NAME") | ("POST", "/NAME:addVersion"):
                held[name] = body
            case "GET", "/NAME/versions/latest:access":
                reply = held[name]
            case "DELETE", "/NAME":
                del held[name]
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_DELETE = handle_call


@pytest.fixture
def manager():
    with running(HTTPServer(("127.0.0.1", 0), SecretManager)) as server:
        yield server


def test_secret_manager_holds_a_credential_until_it_is_replaced_or_erased(served, vendor, manager, monkeypatch):
    held = manager.held = {}
    monkeypatch.setenv("INTAKT_SECRET_MANAGER_PROJECT", "p")
    monkeypatch.setenv("INTAKT_SECRET_MANAGER_URL", f"http://127.0.0.1:{manager.server_port}")
    monkeypatch.setattr(google.auth, "default", lambda scopes: (Credentials("access"), "p"))
    secret_manager._login.cache_clear()
    cloud, db = Cloud(served, credential={"token": "old"}), served.place.session()
    session = served.owner.headers["Authorization"].split()[1]
    person = tokens.caller_with(db, session, served.provider.env["INTAKT_OIDC_ISSUER"])
    for token in ("wrong", TOKEN):
        credentials.put_credential(served.syncs, person, cloud.feed, {"token": token})
    assert (cloud.pull()["state"], len(held)) == ("queued", 2)
    credentials.delete_discarded(db)
    assert len(held) == 1
    served.api.erase(cloud.tenant)
    credentials.delete_discarded(db)
    assert held == {}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("type: other", "one of: dairy.icar_ade"),
        ("type: dairy.icar_ade, url: 'http://ade.invalid', api: changes", "https://"),
        ("type: dairy.icar_ade, url: 'https://a:b@ade.invalid', api: changes", "login"),
        ("type: dairy.icar_ade, url: 'https://ade.invalid'", "location_scheme"),
        ("type: dairy.icar_ade, url: 'https://ade.invalid', api: changes, auth: client_credentials", "token_url"),
    ],
)
def test_wrong_settings_of_a_vendor_are_explained(tmp_path, settings, cause):
    (tmp_path / "intakt.yaml").write_text(f"vendors:\n  aia: {{{settings}}}")
    with pytest.raises(UsageError, match=f"vendor aia: .*{cause}"):
        Intakt(tmp_path, config=tmp_path / "intakt.yaml").status()
