"""A button does what its page shows and a badge tells the truth, for staff and for a member."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx
import pytest
from playwright.sync_api import expect
from support.browser import back_through_the_cache, keep_cached_pages, open_page
from support.place import Place
from support.provider import running_provider
from support.remains import holding
from support.server import answer, serving
from support.syncing import Farm as Client

from intakt import LoadError

pytestmark = pytest.mark.long
CAPABILITIES = ("records.read", "jobs.operate", "sources.manage", "animal_records.edit_own")
numbers = count(1)


@pytest.fixture(scope="module")
def served(new_database, tmp_path_factory):
    place = Place(tmp_path_factory.mktemp("actions"), new_database())
    place.file("intakt.yaml", "{}")
    place.api.set_owner("first", "north")
    place.api.grant("staff@farm.test", "staff")
    for capability in CAPABILITIES:
        place.api.grant("member@farm.test", capability, organisation="north")
        place.api.grant("staff@farm.test", capability, organisation="north")
    with running_provider(tmp_path_factory.mktemp("provider")) as provider:
        settings = {"INTAKT_REQUESTS_A_MINUTE": "1000000"}
        with serving(place, provider, settings) as running:
            yield running
    place.close()


class Farm:
    def __init__(self, served, page, login):
        self.api, self.place, self.page, self.login = served.place.api, served.place, page, f"{login}@farm.test"
        self.name = f"farm{next(numbers)}"
        self.api.set_owner(self.name, "north")

    def load(self, name, content, **how):
        try:
            return self.api.load(content, self.name, name=name, tenant=self.name, **{"key": "id"} | how)[-1]
        except LoadError as error:
            return error.reports[-1]

    def rows(self, columns="count(*)"):
        self.api.work(drain=True)
        return self.place.rows(f"select {columns} from {self.name}")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()


@pytest.fixture(params=["member", "staff"])
def farm(request, browser, served):
    token = served.signed_in(request.param).headers["Authorization"].split()[1]
    with open_page(browser, base_url=served.url) as page:
        page.context.add_cookies([{"name": "intakt_session", "value": token, "url": served.url}])
        page.on("dialog", lambda dialog: dialog.accept())
        yield Farm(served, page, request.param)


def test_a_retry_takes_its_fields_and_is_previewed_again_when_they_change(farm):
    page, job = farm.page, farm.load("a.csv", "id,name\n1,Größe\n".encode("cp1252")).job
    page.goto(f"/jobs/{job}/retry")
    expect(page.get_by_text("It would fail")).to_contain_text("encoding")
    assert [word for word in ("--", "codec") if word in page.inner_text("main")] == []
    expect(page.get_by_role("button", name="Retry")).to_have_count(0)
    options = page.get_by_label("Other reading options")
    options.fill("encodng=cp1252")
    farm.press("Preview again")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean encoding?")
    expect(options).to_have_attribute("aria-invalid", "true")
    options.fill("encoding=cp1251")
    farm.press("Preview again")
    options.fill("encoding=cp1252")
    farm.press("Retry")
    expect(page.get_by_role("status")).to_contain_text("Nothing was done")
    page.get_by_role("button", name="Retry").dblclick()
    expect(page.locator("h1 .badge")).to_have_text("done")
    expect(page.get_by_role("row", name="retried")).to_contain_text("encoding=cp1252")
    assert farm.rows("name") == [("Größe",)]


def test_a_retry_shows_the_options_of_the_one_before_and_can_be_cancelled(farm):
    page, job = farm.page, farm.load("a.csv", "id,name\n1,Größe\n".encode("cp1252"), queue=True).job
    farm.api.work(drain=True)
    farm.api.retry_job(job, options={"encoding": "ascii"})
    farm.api.work(drain=True)
    page.goto(f"/jobs/{job}/retry?options=encoding=cp1252")
    expect(page.get_by_text("It was retried")).to_contain_text("encoding=ascii")
    page.get_by_role("link", name="Cancel").click()
    expect(page.locator("h1 .badge")).to_have_text("dead")


def test_a_dead_jobs_delivery_shows_as_failed_and_its_feed_leads_the_farms_card(farm):
    page = farm.page
    for number in range(6):
        farm.load("a.csv", f"id\n{number}\n".encode(), feed=f"sound{number}")
    for name, content in (("bad.csv", b"id\n\xff\n"), ("next.csv", b"id\n9\n")):
        farm.load(name, content, queue=True)
    farm.api.work(drain=True)
    for state, name in (("pending", "next.csv"), ("failed", "bad.csv")):
        page.goto(f"/deliveries?tenant={farm.name}&state={state}")
        expect(page.locator("tbody th")).to_have_text([name])
    page.get_by_role("link", name="bad.csv").click()
    expect(page.locator("h1 .badge")).to_have_text("failed")
    page.get_by_role("link", name=re.compile(r"^Run \d+")).click()
    expect(page.get_by_role("region", name="Deliveries").locator(".badge")).to_have_text(["failed"])
    page.goto(f"/farms?search={farm.name}")
    expect(page.locator(".card").first.locator(".badge")).to_have_text(["blocked", *["ok"] * 5])


def test_a_correction_names_its_options_and_files_and_is_previewed_again_when_they_change(farm, served):
    def correct(**options):
        answer(person.post("/v1/feeds", json=client.registration | {"options": first | options}), 201)

    def yields():
        farm.api.work(drain=True)
        return farm.place.rows(f"select round(number)::int from dairy.observations where _tenant = '{farm.name}'")

    page, person = farm.page, served.signed_in("member")
    first = {"timezone": "UTC", "milk_unit": "kg", "date_order": "ymd"}
    client = Client(served, person, farm.name, "delpro_report", options=first)
    client.sync({"m.csv": b"Animal Number,Begin Time,Yield\n1,2025-05-20 05:00,22\n"})
    assert yields() == [(22,)]
    stamp = "update intakt_ledger.deliveries set received_at = now() - interval '3 days'"
    farm.place.execute(f"{stamp} where feed_id = {client.feed}")
    client.sync({})
    page.goto(f"/feeds/{client.feed}")
    expect(page.locator(".notice.good")).to_contain_text("Data last arrived 3 days ago. The last sync was")

    correct(timezone="Europe/Rome")
    page.reload()
    expect(page.get_by_role("link", name="Re-parse…")).to_have_count(0)  # it would read with the old options
    page.get_by_role("link", name="See what would change…").click()
    expect(page.locator(".facts")).to_contain_text("timezone Europe/Rome")
    expect(page.get_by_role("link", name="m.csv")).to_be_visible()
    correct(milk_unit="lb")
    farm.press("Re-parse")
    expect(page.get_by_role("status")).to_contain_text("Nothing was done")
    expect(page.locator(".facts")).to_contain_text("milk_unit lb")
    assert yields() == [(22,)]
    page.get_by_role("button", name="Re-parse").dblclick()
    expect(page.locator("h1 .badge")).to_have_text("queued")
    assert yields() == [(10,)]

    correct()
    farm.api.withdraw("m.csv", tenant=farm.name)
    page.goto(f"/feeds/{client.feed}/correction")
    farm.press("Keep it as it is")  # there is nothing left to re-parse
    expect(page.locator("h1 .badge")).to_have_text("ok")


def test_a_reparse_rewrites_the_files_that_it_names_with_todays_declarations(farm):
    page = farm.page
    for day in (1, 2, 3):
        farm.load(f"{day}.csv", f"id,seen,note\n{day},0{day}/04/2025,x\n".encode(), options={"date_order": "dmy"})
    stamp = "update intakt_ledger.deliveries set received_at = ('2025-12-0' || left(name, 1))::date + time '12:00'"
    farm.place.execute(f"{stamp} where feed_id = (select max(id) from intakt_ledger.feeds where name = '{farm.name}')")
    config = farm.place.file(
        "intakt.yaml", json.dumps({"datasets": {farm.name: {"key": "id", "columns": {"note": {"allowed": ["y"]}}}}})
    )
    os.utime(config)
    page.goto(f"/mend/reparse?tenant={farm.name}&feed={farm.name}&preview=1&options=date_order=mdy")
    page.get_by_label("Received from").fill("2025-12-02")
    farm.press("Preview")
    expect(page.get_by_role("link", name="1.csv")).to_have_count(0)
    page.go_back()
    page.get_by_label("Received from").fill("2025-12-02")
    farm.press("Re-parse")
    expect(page.get_by_role("status")).to_contain_text("Nothing was done")
    expect(page.get_by_role("link", name=".csv")).to_have_text(["2.csv", "3.csv"])
    page.get_by_role("button", name="Re-parse").dblclick()
    expect(page.get_by_role("row", name="asked for")).to_contain_text(farm.login)
    assert farm.rows("seen::text, note") == [("2025-02-04", None), ("2025-03-04", None), ("2025-04-01", "x")]


def test_a_stale_page_forces_nothing_and_a_withdrawal_previews_past_a_held_job(farm):
    page, whole = farm.page, "id\n" + "".join(f"{n}\n" for n in range(100))
    farm.load("a.csv", whole.encode(), mode="snapshot")
    held = farm.load("b.csv", b"id\n1\n", mode="snapshot").job
    page.goto(f"/jobs/{held}/force")
    farm.api.give_up_job(held)
    farm.press("Force")
    expect(page.locator("h1 .badge")).to_have_text("cancelled")
    assert farm.rows() == [(100,)]

    files = [farm.place.file("c.csv", whole + "100\n"), farm.place.file("d.csv", "id\n2\n")]
    farm.api.load(files, farm.name, tenant=farm.name, mode="snapshot", queue=True)
    farm.api.work(drain=True)
    page.goto(f"/mend/withdraw?tenant={farm.name}&run={farm.api.runs(tenant=farm.name)[0].run}")
    expect(page.get_by_role("region", name="Differences").locator(".badge")).to_have_text(["removed"])
    expect(page.get_by_text("No record would change")).to_have_count(0)
    page.get_by_role("button", name="Withdraw").dblclick()
    expect(page.locator("h1")).to_contain_text("Job")
    assert farm.rows() == [(100,)]


def test_a_forgotten_animal_s_entries_are_listed_no_longer(farm):
    for cow in ("zebra9", "52"):
        farm.page.goto(f"/entry?tenant={farm.name}")
        for label, text in {"farm number": cow, "Day or time": "2025-05-20", "Value": "600", "Unit": "kg"}.items():
            farm.page.get_by_label(label).fill(text)
        farm.page.get_by_label("zone").fill("UTC")
        farm.page.get_by_label("What was measured").select_option("body_weight")
        farm.press("Save")
    expect(farm.page.get_by_role("link", name="Edit or cancel")).to_have_count(2)
    [(subject,)] = farm.place.rows(
        f"select subject from dairy.observations where _tenant = '{farm.name}' and subject ~* 'zebra'"
    )
    farm.place.api.forget("dairy.observations", {"subject": subject}, tenant=farm.name)
    farm.page.reload()
    expect(farm.page.get_by_role("link", name="Edit or cancel")).to_have_count(1)


def test_going_back_overwrites_and_revives_no_entry_and_a_fault_marks_its_field(farm):
    def weights():
        query = f"select number::int from dairy.observations where _tenant = '{farm.name}'"
        return [kg for (kg,) in farm.place.rows(query)]

    def fill(cow, kg, unit="kg"):
        for label, text in {
            "farm number": cow,
            "Day or time": "2025-05-20",
            "Value": kg,
            "Unit": unit,
            "zone": "UTC",
        }.items():
            page.get_by_label(label).fill(text)
        page.get_by_label("What was measured").select_option("body_weight")
        farm.press("Save")

    page = farm.page
    keep_cached_pages(page)
    page.goto(f"/entry?tenant={farm.name}")
    fill("51", "640", "stone")
    expect(page.get_by_role("alert")).to_contain_text("'stone'. What fits body_weight: kg, g, lb.")
    expect(page.get_by_label("Unit")).to_have_attribute("aria-invalid", "true")
    page.goto(f"/entry?tenant={farm.name}")
    first_form = page.locator("[name=seen]").input_value()
    fill("51", "640")
    expect(page.get_by_role("link", name="Edit or cancel")).to_have_count(1)
    back_through_the_cache(page)
    assert page.locator("[name=seen]").input_value() == first_form
    fill("52", "610")
    page.get_by_role("link", name="Edit or cancel").first.click()
    assert weights() == [610, 640]
    entry = {"id": page.locator("[name=id]").input_value()}
    farm.api.cancel(entry, by="north", adapter="dairy.entries", tenant=farm.name)
    farm.press("Save")
    expect(page.get_by_role("alert")).to_contain_text("was cancelled")
    assert weights() == [640]


def test_an_upload_asks_for_its_date_order_and_encoding_in_its_own_form(farm):
    page, content = farm.page, "id,animal,time,event,remark\n1,51,03/04/2025,heat,früh\n".encode("cp1252")
    page.goto(f"/uploads?tenant={farm.name}")
    page.get_by_label("zone").fill("Europe/Rome")
    page.get_by_label("File").set_input_files({"name": "e.csv", "mimeType": "text/csv", "buffer": content})
    farm.press("Upload")
    expect(page.get_by_label("Text encoding")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Text encoding").select_option("cp1252")
    farm.press("Go on with e.csv")
    expect(page.get_by_label("Order of a date")).to_have_attribute("aria-invalid", "true")
    page.goto(f"/uploads?tenant={farm.name}")  # it can be answered later, with no file at hand
    expect(page.locator("tbody .badge")).to_have_text(["needs an answer"])
    page.get_by_role("link", name="Answer").click()
    page.get_by_label("Order of a date").select_option("dmy")
    farm.press("Go on with e.csv")
    expect(page.locator("h1 .badge")).to_have_text("done")
    assert {job.state for job in farm.api.jobs(tenant=farm.name)} == {"cancelled", "done"}
    events = f"select day::text, remark from dairy.stated_events where _tenant = '{farm.name}'"
    assert farm.place.rows(events) == [("2025-04-03", "früh")]
    content = b"id,animal,time,type,value,unit\n2,51,2025-04-05,body_weight,6000,kg\n"
    farm.api.enter(
        content, name="w.csv", by="north", adapter="dairy.entries", tenant=farm.name, options={"timezone": "UTC"}
    )
    page.goto(f"/uploads?tenant={farm.name}")
    expect(page.locator("tbody .badge")).to_have_text(["written, with 1 skip", "written"])


def test_a_second_click_on_another_server_gets_the_answer_of_the_first(served):
    farm, token = Farm(served, None, "member"), served.signed_in("member").headers["Authorization"].split()[1]
    farm.load("a.csv", b"id\n1\n")
    how = {"cookies": {"intakt_session": token}, "headers": {"Sec-Fetch-Site": "same-origin"}, "timeout": 60}
    fields = {"tenant": farm.name, "feed": farm.name, "preview": 1}
    page = httpx.get(f"{served.url}/mend/reparse", params=fields, **how).text
    fields |= dict(re.findall(r'name="(seen|as_of)" value="(.*?)"', page))
    with serving(served.place, served.provider, log_name="other.log") as other, ThreadPoolExecutor(3) as clicks:
        urls = (served.url, other.url, other.url)
        replies = list(clicks.map(lambda url: httpx.post(f"{url}/mend/reparse", data=fields, **how), urls))
    (job,) = [job.job for job in farm.api.jobs(tenant=farm.name) if job.kind == "reparse"]
    assert [reply.headers["location"] for reply in replies] == [f"/jobs/{job}"] * 3


def test_a_preview_warns_of_garbled_text_and_counts_its_skips(farm):
    farm.load("a.csv", b"id,name,kg\n1,Bell,5\n")
    farm.load("b.csv", "id,name,kg\n2,Größe,5\n3,Tor,heavy\n".encode())
    address = f"/mend/reparse?tenant={farm.name}&feed={farm.name}&preview=1&options=encoding="
    farm.page.goto(f"{address}cp1252")
    expect(farm.page.get_by_role("alert")).to_contain_text("“Größe” becomes “GrÃ¶ÃŸe”")
    expect(farm.page.get_by_role("region", name="Counts").locator("td").last).to_have_text("1")
    farm.page.goto(f"{address}utf-8")
    expect(farm.page.get_by_role("alert")).to_have_count(0)


def test_the_overview_tells_a_held_load_once(served):
    farm = Farm(served, None, "staff")
    farm.load("a.csv", ("id\n" + "".join(f"{n}\n" for n in range(100))).encode(), mode="snapshot")
    assert farm.load("b.csv", b"id\n1\n", mode="snapshot").status == "held"
    needs = served.signed_in("staff").get("/overview").text.partition('id="feeds"')[0]
    assert len(re.findall(rf"{farm.name} at {farm.name}\b", needs)) == 1


def test_a_feed_is_ok_only_when_its_data_is_in_the_tables(farm, served):
    def state(name=farm.name):
        feeds = answer(served.signed_in("member").get("/v1/feeds", params={"tenant": farm.name}))["items"]
        (feed,) = [each for each in feeds if each["name"] == name]
        farm.page.goto(f"/feeds/{feed['feed']}")
        expect(farm.page.locator("h1 .badge")).to_have_text(feed["state"].replace("_", " "))
        return feed["state"]

    farm.load("a.csv", b"id\n\xff\n")
    assert state() == "failing"
    job = farm.load("b.csv", b"id\n1\n", queue=True).job
    assert state() == "queued"
    farm.place.execute(f"update intakt_ledger.jobs set created_at = now() - interval '3 days' where id = {job}")
    assert (state(), farm.rows(), state()) == ("stalled", [(1,)], "ok")
    farm.api.give_up_job(farm.load("c.csv", b"id\n2\n", queue=True).job)
    assert state() == "given_up"
    farm.load("d.csv", b"id\n3\n")
    assert state() == "ok"

    milkings = b"Animal Number,Begin Time,Yield\n1,2025-05-20 05:00,1200\n2,2025-05-20 06:00,900\n"
    options = {"timezone": "UTC", "milk_unit": "kg"}
    farm.api.load(milkings, name="m.csv", adapter="dairy.delpro_report", tenant=farm.name, options=options)
    assert state("dairy.delpro_report") == "skipping"
    expect(farm.page.locator(".notice").first).to_contain_text("impossible")
    farm.page.goto(f"/jobs?tenant={farm.name}&feed=dairy.delpro_report")
    expect(farm.page.get_by_role("region", name="Jobs")).to_contain_text("2 rows read")

    gone = {"source": {"type": "directory", "path": "gone"}, "into": "never", "tenant": farm.name}
    config = farm.place.file("other.yaml", json.dumps({"feeds": {"folder": gone}}))
    farm.place.cli("run", "--once", status=1, env={"INTAKT_CONFIG": str(config)})
    assert state("folder") == "failing"
    assert "unhealthy" in farm.place.cli("status", "folder", status=1, env={"INTAKT_CONFIG": str(config)}).stdout


def test_an_error_page_keeps_the_menu(farm):
    farm.page.goto("/jobs?state=odd")
    expect(farm.page.get_by_role("navigation", name="Main")).to_be_visible()
    assert "openapi" not in farm.page.inner_text("main")


def test_a_person_is_forgotten_as_previewed_and_the_value_reaches_no_address(farm, served):
    page, visited = farm.page, []
    farm.load("a.csv", b"id,mail\n1,ann@example.org\n7,zebra@example.org\n")
    assert page.goto(f"/datasets/{farm.name}/forget").status == 403
    farm.api.grant(farm.login, "records.forget", tenant=farm.name)
    page.on("request", lambda request: visited.append(request.url))
    page.goto(f"/datasets/{farm.name}")
    page.get_by_role("link", name="Forget a person").click()
    page.get_by_label("Value").fill("seven")
    farm.press("Preview")
    expect(page.get_by_role("alert")).to_contain_text("is no bigint")
    page.get_by_label("Column").select_option("mail")
    page.get_by_label("Value").fill("ann@example.org")
    farm.press("Preview")
    expect(page.get_by_text("1 row of 1 raw file: a.csv")).to_be_visible()
    page.get_by_label("Value").fill("zebra@example.org")
    farm.press("Forget")
    expect(page.get_by_role("status")).to_contain_text("Nothing was done")
    page.get_by_role("button", name="Forget", exact=True).dblclick()
    expect(page.get_by_role("status")).to_contain_text("They are forgotten", timeout=60_000)
    expect(page.get_by_role("row", name=farm.login)).to_have_count(1)
    assert farm.rows("mail") == [("ann@example.org",)] and not [url for url in visited if "zebra" in url]
    assert holding(farm.place, "zebra") == []
    farm.api.revoke(farm.login, "records.forget", tenant=farm.name)
