"""What people come to do, in a real browser."""

import html
import re
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.long


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def state(page):
    return page.locator("h1 .badge")


def test_every_kind_of_link_leads_to_a_page_that_fits_a_phone(demo, page):
    todo, kinds = ["/overview"], set()
    with httpx.Client(base_url=demo.url, cookies={"intakt_session": demo.session}, timeout=60) as http:
        for address in todo:
            reply = http.get(address)
            assert reply.status_code in (200, 303), (address, reply.text)
            assert not re.search(r'(src|href)="(https?:)?//', reply.text)
            for link in map(html.unescape, re.findall(r'href="(/[^"]*)"', reply.text)):
                parts = urlsplit(link)
                kind = re.sub(r"\d+|(?<=/datasets/)[^/]+|(?<=/pipelines/).+", "*", parts.path), *parse_qs(parts.query)
                todo += [link] * (kind not in kinds)
                kinds.add(kind)
    pages = {kind[0] for kind in kinds}
    assert {"/datasets/*/origin", "/deliveries/*/rows/*", "/jobs/*/retry", "/pipelines/*", "/uploads"} <= pages

    page.set_viewport_size({"width": 360, "height": 740})
    for address in {re.sub(r"\d+", "", urlsplit(each).path): each for each in todo}.values():
        if not re.search(r"/raw|/download|/static/", address):
            page.goto(address)
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), address


def test_a_dead_job_is_found_and_mended_and_its_feed_flows(page):
    page.goto("/")
    follow(page, re.compile(r"Job \d+ of milking robot at Cold Moor, with 1 job waiting"))
    expect(state(page)).to_have_text("dead")
    follow(page, "Retry…")
    expect(page.get_by_text("It would fail")).to_contain_text("encoding")
    page.get_by_label("Other reading options").fill("encoding=cp1252")
    press(page, "Preview again")
    expect(page.get_by_role("region", name="Differences").first).to_contain_text("milk_yield")
    press(page, "Retry")
    expect(state(page)).to_have_text("done")  # the page follows the job by itself

    page.goto("/jobs?tenant=Cold+Moor&feed=milking+robot")
    follow(page, re.compile(r"^Job \d+"))
    expect(state(page)).to_have_text("done")
    page.goto("/overview")
    expect(page.get_by_role("row", name="Cold Moor")).to_contain_text("ok")
    expect(page.get_by_text("dead job")).to_have_count(0)


def test_a_value_is_traced_to_its_raw_line_in_one_click(page):
    page.goto("/datasets/depots/records")
    page.get_by_role("row", name="Depot 3").get_by_role("link", name="9", exact=True).click()
    expect(page.locator("figcaption")).to_contain_text("depots-wednesday.csv, line 4")
    expect(page.locator("pre").last).to_have_text("3,Depot 3,9,165")
    expect(page.locator("mark")).to_have_text("9")

    follow(page, "The record's history")
    follow(page, "165")
    expect(page.locator("figcaption")).to_contain_text("depots-monday.csv")  # which first gave that value


def test_a_skip_is_traced_to_its_raw_line(page):
    page.goto("/skips")
    follow(page, "impossible")
    follow(page, "milkings-")
    expect(page.locator("mark")).to_have_text("-1")


def test_records_are_read_at_an_earlier_write_by_keyboard_and_compared(page):
    rows = page.get_by_role("region", name="Records").locator("tbody tr")
    page.goto("/datasets/depots/records")
    expect(rows.last).to_contain_text("Depot 13")
    follow(page, "← Earlier")
    expect(rows.last).to_contain_text("Depot 12")
    page.get_by_role("slider").press("Home")
    expect(rows).to_have_count(6)
    first = parse_qs(urlsplit(page.url).query)["at"][0]

    follow(page, "Changes")
    changes = page.get_by_role("region", name="Differences").locator(".badge")
    expect(changes).to_have_text(["changed", "removed", "new"])
    page.get_by_label("From write").fill(first)
    press(page, "Compare")
    expect(changes).to_have_text(["changed", *["new"] * 6])


def test_a_preview_changes_nothing_until_it_is_confirmed(demo, page):
    def depots():
        return len(demo.api.sql("select * from depots"))

    page.goto("/overview")
    follow(page, re.compile("of depots at"))
    follow(page, "Force…")
    expect(page.get_by_role("region", name="Differences").locator(".badge")).to_have_text(["removed"] * 9)
    assert depots() == 12
    page.get_by_role("button", name="Force").dblclick()
    expect(state(page)).to_have_text("done")
    assert depots() == 3

    follow(page, "depots-thursday.csv")
    follow(page, "Withdraw…")
    expect(page.get_by_role("region", name="Differences").locator(".badge")).to_have_text(["new"] * 9)
    assert depots() == 3
    press(page, "Withdraw")
    expect(state(page)).to_have_text("done")
    assert depots() == 12


def test_a_feed_is_reparsed_over_a_period(demo, page):
    page.goto("/farm?tenant=Dove+Meadow")
    follow(page, "milking robot")
    follow(page, "Re-parse…")
    page.get_by_label("Received from").fill("2001-01-01")
    page.get_by_label("Other options").fill("milk_unit = lb")
    press(page, "Preview")
    expect(page.get_by_role("region", name="Differences").locator(".badge").first).to_have_text("changed")
    press(page, "Re-parse")
    expect(state(page)).to_have_text("done")
    assert demo.api.sql("select max(number) from dairy.observations where _tenant = 'Dove Meadow'")[0]["max"] < 10


def test_a_feed_is_paused_and_rescheduled(page):
    page.goto("/farm?tenant=Brook+Vale")
    follow(page, "milking robot")
    press(page, "Pause")
    expect(state(page)).to_have_text("paused")
    page.get_by_label("Or by a cron line").fill("0 */61 * *")
    press(page, "Save schedule")
    expect(page.get_by_label("Or by a cron line")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Or by a cron line").fill("0 */6 * * *")
    press(page, "Save schedule")
    expect(page.get_by_text("It runs 0 */6 * * *")).to_be_visible()
    page.get_by_label("Every day at").fill("06:15")
    press(page, "Save schedule")
    expect(page.get_by_text("It runs every day at 06:15 (Europe/Rome).")).to_be_visible()
    press(page, "Resume")
    expect(state(page)).to_have_text("ok")


def test_a_pipeline_is_triggered_and_its_signs_are_drawn_with_their_ways(page):
    page.goto("/pipelines/LUMS")
    expect(page.locator(".graph g.done")).to_have_count(5)
    press(page, "Run now")
    expect(state(page)).to_have_text("unchanged")
    page.goto("/datasets/roads.lums_ways/map")
    expect(page.locator("#map .shape.line")).to_have_count(48)


def test_entries_and_uploads_are_made_edited_and_cancelled_and_stay_text(demo, page):
    def weights():
        query = "select number::text from dairy.observations where type = 'body_weight' and _tenant = 'Brook Vale'"
        return [row["number"] for row in demo.api.sql(query)]

    markup = "<img src=x onerror=alert(1)>"
    page.goto("/entries?tenant=Brook+Vale")
    follow(page, "New entry")
    for label, text in {"farm number": "105", "Day or time": "2025-05-20", "Value": markup, "Unit": "kg"}.items():
        page.get_by_label(label).fill(text)
    page.get_by_label("What was measured").select_option("body_weight")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text(markup)
    for value in ("640", "604"):
        page.get_by_label("Value").fill(value)
        press(page, "Save")
        follow(page, "Edit or cancel")
        assert weights() == [value]
    press(page, "Cancel this entry")
    expect(page.get_by_text("No entry")).to_be_visible()
    assert weights() == []

    follow(page, "Uploads")
    content = b"id,animal,time,type,value,unit\nu,106,2025-05-20,body_weight,590,kg\n"
    page.get_by_label("File").set_input_files({"name": f"{markup}.csv", "mimeType": "text/csv", "buffer": content})
    press(page, "Upload")
    expect(state(page)).to_have_text("done")
    assert weights() == ["590"]
    page.goto("/uploads?tenant=Brook+Vale")
    expect(page.get_by_role("link", name=f"{markup}.csv")).to_be_visible()
    press(page, "Delete")
    expect(page.locator("tbody .badge")).to_have_text("withdrawn")
    assert weights() == []

    page.goto("/datasets/dairy.observations/records?tenant=Brook+Vale")
    follow(page, "History")
    expect(page.get_by_text("cannot be edited here")).to_contain_text("came from milking robot")
