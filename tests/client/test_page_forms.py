"""The set-up page's forms and cards, in Chromium."""

import re
from contextlib import closing

import pytest
from playwright.sync_api import expect
from support.browser import open_page
from support.sync_client import Computer, events, export

from .test_page import address_of_page, browser, fill, shot, sign_in  # noqa: F401

pytestmark = pytest.mark.long
REPORT = (
    "Animal Number,Begin Time,Yield,Device Name\n7,5/4/2025 6:55 AM,20,Rob\xf3t\n8,5/4/2025 7:10 PM,11.5,Rob\xf3t\n"
)
NOT_FOR_PEOPLE = re.compile(r"--[a-z]|codec|Errno|Error:|_unit|_order|_density")


@pytest.fixture
def page(browser):  # noqa: F811
    with open_page(browser, timezone_id="Europe/Rome") as page:
        yield page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def expect_fault(page, field, words):
    expect(page.locator(".fault")).to_contain_text(words)
    expect(page.locator("[aria-invalid]")).to_have_attribute("name", field)
    expect(page.locator("main")).not_to_contain_text(NOT_FOR_PEOPLE, use_inner_text=True)


def both_widths(page, name):
    shot(page, name)
    page.set_viewport_size({"width": 380, "height": 700})
    shot(page, f"{name}-narrow")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    page.set_viewport_size({"width": 1100, "height": 800})


def test_a_wrong_answer_is_seen_before_saving_and_a_saved_one_is_corrected(page, computer):
    export(computer.exports, "m.csv", REPORT.encode("cp1252"))
    page.goto(address_of_page(computer))
    page.get_by_role("button", name="DeLaval DelPro (scheduled report)").click()
    choose, card = lambda name, value: page.locator(f"[name={name}]").select_option(value), page.locator(".card")
    fill(page, {"folder": str(computer.exports / "absent"), "timezone": "Europe/Roma"})
    steps = [
        ("folder", "No such file or directory", lambda: fill(page, {"folder": str(computer.exports)})),
        ("milk_unit", "kg, lb, L", lambda: (choose("milk_unit", "L"), choose("date_order", "dmy"))),
        ("timezone", "such as Europe/Rome", lambda: fill(page, {"timezone": "Europe/Rome"})),
        ("encoding", "not UTF-8 text", lambda: fill(page, {"encoding": "western"})),
        ("encoding", "such as cp1252", lambda: fill(page, {"encoding": "cp1252"})),
        ("milk_density", "density", lambda: fill(page, {"milk_density": "7"})),
        ("milk_density", "from 1.01 to 1.049", lambda: (fill(page, {"milk_density": ""}), choose("milk_unit", "kg"))),
    ]
    for field, words, mend in steps:
        for button in ("Test connection", "Save")[: 1 if field == "folder" else 2]:
            press(page, button)
            expect_fault(page, field, words)
        if field == "timezone":
            both_widths(page, "fault")
        mend()

    press(page, "Test connection")
    expect(page.locator("#sample tbody tr").first.locator("td")).to_have_text(
        ["7", "5 April 2025, 06:55 CEST", "milk yield 20 kg"]
    )
    both_widths(page, "sample")
    assert not computer.served.place.api.jobs(tenant=computer.farm)
    choose("milk_unit", "lb")
    expect(page.locator("#sample")).to_be_hidden()  # it showed other answers
    choose("milk_unit", "kg")

    press(page, "Save")
    page.get_by_label("Name", exact=True).wait_for()
    page.go_back()
    expect(page.locator("[name=encoding]")).to_have_value("cp1252")
    press(page, "Save")
    page.get_by_label("Name", exact=True).fill("stranger")
    press(page, "Sign in")
    expect(page.locator("#notice")).to_contain_text("may not set up this farm")
    press(page, "Change farm or account")
    press(page, "Sign in")
    sign_in(page)
    expect(page.locator("#account")).to_contain_text("owner")
    press(page, "Cancel")
    expect(page.locator("[name=folder]")).to_have_value(str(computer.exports))
    press(page, "Save")
    press(page, "Sync now")
    expect(card).to_contain_text("Up to date")
    milk = ("day, number", "observations", "type = 'milk_yield' and subject = 'number:7'")
    assert computer.rows(*milk) == ["2025-04-05 20"]

    page.get_by_role("button", name="DeLaval DelPro (scheduled report)").click()
    fill(page, {"folder": str(computer.exports)})
    choose("milk_unit", "lb"), choose("date_order", "mdy")
    press(page, "Save")
    expect_fault(page, " feed", "has this name already")
    press(page, "Back")

    press(page, "Edit")
    choose("milk_unit", "lb"), choose("date_order", "mdy")
    press(page, "Test connection")
    expect(page.locator("#sample")).to_contain_text("4 May 2025, 06:55 CESTmilk yield 9.0718474 kg")
    press(page, "Save")
    expect(card).to_contain_text(re.compile("Needs a re-parse.*would change 0 records, add 4 and remove 4"))
    page.get_by_text("Settings", exact=True).click()
    expect(card).to_contain_text("The unit of milklbThe order of day, month and year in datesmonth, day, year")
    both_widths(page, "offer")
    assert computer.rows(*milk) == ["2025-04-05 20"]
    press(page, "Re-parse")
    expect(card).to_contain_text("Up to date")
    assert computer.rows(*milk) == ["2025-05-04 9.0718474"]

    press(page, "Edit")
    choose("milk_unit", "kg")
    press(page, "Save")
    press(page, "Keep it as it is")
    expect(card).to_contain_text("Up to date")
    assert computer.rows(*milk) == ["2025-05-04 9.0718474"]


def test_the_farm_changes_once_its_feeds_are_removed(page, computer):
    export(computer.exports, "events.csv", events((7, "one")))
    computer.add("dairycomp_events", {"folder": computer.exports})
    computer.served.place.api.set_owner(other := f"{computer.farm}-upper", "north")
    page.goto(address_of_page(computer))
    press(page, "Change farm or account")
    page.get_by_label("Server address").fill("http://intakt.test")
    press(page, "Sign in")
    expect_fault(page, "server", "https://")

    def move():
        page.get_by_label("Server address").fill(computer.served.url)
        press(page, "Sign in")
        sign_in(page)
        page.get_by_label("Farm", exact=True).select_option(other)
        press(page, "Connect")

    move()
    expect_fault(page, "tenant", "remove its feeds first")
    both_widths(page, "farm")
    press(page, "Cancel")
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Remove")
    expect(page.locator(".card")).to_have_count(0)
    press(page, "Change farm or account")
    move()
    expect(page.locator("#who")).to_contain_text(other)


def test_a_card_is_green_only_once_the_data_is_in_the_tables(page, installed, plain_server, store, line, tmp_path):
    served, place = plain_server, plain_server.place  # no worker runs
    place.api.set_owner("dale", "north")
    with closing(Computer(installed, tmp_path, served, "dale", store.address, line)) as computer:
        export(computer.exports, "1.csv", "Animal Number,Begin Time,Yield\n7,5/4/2025 6:55 AM,20\n")
        computer.connect("--link", place.api.sign_in_link(served.url))
        answers = {"folder": computer.exports, "milk_unit": "kg", "date_order": "dmy"}
        computer.add("delpro_report", answers, "--link", place.api.sign_in_link(served.url))
        page.goto(address_of_page(computer))
        state = page.locator(".state")
        press(page, "Sync now")
        expect(state).to_have_text("Received, not yet written")
        assert "queued, not yet written" in computer.run("status").stdout
        place.cli("run", "--once")
        expect(state).to_have_text("Up to date")

        export(computer.exports, "2.csv", "Animal Number,Begin Time,Yield\n7,5/20/2025 6:55 AM,20\n")
        press(page, "Edit")
        press(page, "Save")
        expect(page.locator("#feed > .message")).to_contain_text("Not saved yet")
        expect(page.locator("#sample .bad")).to_be_visible()
        shot(page, "unread")
        expect(page.locator("#sample")).to_contain_text("from 1 row: not a date, such as “5/20/2025 6:55 AM”. Check")
        press(page, "Back")
        press(page, "Sync now")
        expect(state).to_have_text("Received, not yet written")
        place.cli("run", "--once")
        expect(page.locator(".state.bad")).to_have_text("Most data not stored")
        assert "skipping most of its data" in computer.run("status").stdout

        export(computer.exports, "3.csv", REPORT.encode("cp1252"))
        press(page, "Sync now")
        expect(state).to_have_text("Received, not yet written")
        place.start("run", "--once").communicate()
        expect(state).to_have_text("Held on the server")
        expect(page.locator(".card .message")).to_contain_text("not UTF-8 text. Check the feed's settings")
        expect(page.locator(".card .message")).not_to_contain_text(NOT_FOR_PEOPLE)
        shot(page, "held")


def test_no_card_is_green_while_the_server_is_away(computer):
    export(computer.exports, "events.csv", events((7, "one")))
    answers = [f"--set=folder={computer.exports}", "--set=timezone=Europe/Rome"]
    assert "7 | 13 November 2024 | dry off" in computer.run("test", "dairycomp_events", *answers).stdout
    computer.add("dairycomp_events", {"folder": computer.exports})
    computer.sync()
    assert computer.rows("remark", "stated_events") == ["one"]
    assert computer.json("status")[0]["state"] == "ok"
    computer.line.is_down = True
    assert computer.json("status")[0]["state"] == "unknown"
