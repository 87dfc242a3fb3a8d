"""Searching records, their history, and the difference between writes."""

import csv
import html
import io
import json
import random
import re
from datetime import UTC

import pytest
from playwright.sync_api import expect
from support.place import Place
from support.visitors import console_of, fits_a_phone, tab_of

from intakt.api.remote import search
from intakt.server.console.excerpts import excerpts

pytestmark = pytest.mark.long

COWS = [
    {
        "id": n,
        "name": {1: "=1+1", 2: "100%_sure", 3: "Ärla"}.get(n, f"Cow {n}"),
        "kg": None if n % 10 == 0 else n % 7 + 0.5,
        "born": f"2020-01-{n % 28 + 1:02}",
        "seen": f"2025-04-{n % 3 + 1:02}T10:{n % 60:02}:07.25Z",
    }
    for n in range(1, 121)
]
LONG = "word " * 100
MANY = search.LARGE + 50
STATES = [
    {n: chance.randrange(2) for n in range(150) if chance.random() < 0.8} for chance in map(random.Random, range(4))
]


def load(place, into, records, name="a.jsonl", tenant="hill", **arguments):
    content = "".join(f"{json.dumps(each)}\n" for each in records)
    report = place.load(content, into, name=name, tenant=tenant, key="id", **arguments)
    assert report.status == "written", report
    return report.write


@pytest.fixture(scope="module")
def served(new_database, tmp_path_factory):
    place = Place(tmp_path_factory.mktemp("records"), new_database())
    place.file("intakt.yaml", "datasets: {retiring: {key: [id], mode: snapshot, on_remove: retire, shared: true}}")
    load(place, "cows", COWS)
    load(place, "cows", [COWS[0] | {"name": "moor's secret"}], tenant="moor")
    place.execute("comment on column cows.kg is 'Her <weight>.'")
    load(place, "many", [{"id": n, "odd": n % 2} for n in range(MANY)])
    writes = {"notes": [load(place, "notes", [{"id": 1, "note": f"{LONG}{n} end"}]) for n in range(53)]}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(place.folder)
        for into in ("deleting", "retiring"):
            states = [[{"id": id_, "v": v} for id_, v in state.items()] for state in (*STATES, STATES[0])]
            writes[into] = [
                load(place, into, state, f"{into}-{n}.jsonl", mode="snapshot", force=True)
                for n, state in enumerate(states)
            ]
    load(place, "notes", [{"id": 2, "note": "mistake"}], "wrong.jsonl")
    place.api.withdraw("wrong.jsonl", tenant="hill")
    writes["rekeyed"] = [
        load(place, "rekeyed", [{"id": n, "tag": n + 1000} for n in range(60)], tenant=tenant)
        for tenant in ("hill", "moor")
    ]
    place.cli("schema", "rekeyed", "--key", "tag", "--yes")
    place.execute("""
        create type mood as enum ('calm', 'wild');
        create table older (id int primary key, mood mood, price money, tags text[], spot point, doc json);
        insert into older values (1, 'wild', 1234.5, '{a,b}', '(1,2)', '{"a": 1}'), (2, 'calm', 3, null, null, null)
    """)
    place.cli("adopt", "older")
    with console_of(place, tmp_path_factory.mktemp("provider"), {"TZ": "Australia/Sydney"}) as running:
        running.writes = writes
        yield running
    place.close()


def link(text, rel):
    found = re.search(rf'rel="{rel}" href="([^"]*)"', text)
    return found and html.unescape(found[1])


def ids_in(text):
    return [int(id_) for id_ in re.findall(r'/record\?key=hill&amp;key=(\d+)[^"]*">', text)]


def status(text):
    return " ".join(re.search(r'role="status">(.*?)</p>', text, re.DOTALL)[1].split())


def pages(person, address, rel="next", **query):
    found = [person.get(address, params=query or None).text]
    while following := link(found[-1], rel):
        found.append(person.get(following).text)
    return found


def where(*conditions):
    return dict(zip(("column", "test", "value"), map(list, zip(*conditions, strict=True)), strict=True))


@pytest.mark.parametrize(
    ("conditions", "holds"),
    [
        ([("", "matches", "cow 11")], lambda cow: "Cow 11" in cow["name"]),
        ([("", "matches", "6.5")], lambda cow: cow["kg"] == 6.5),
        ([("", "is", "2020-01-05")], lambda cow: cow["born"] == "2020-01-05"),
        ([("", "is empty", "")], lambda cow: cow["kg"] is None),
        ([("id", "matches", "11")], lambda cow: cow["id"] == 11),
        ([("name", "contains", "%_")], lambda cow: cow["id"] == 2),
        ([("kg", "is not", "1.5")], lambda cow: cow["kg"] != 1.5),
        ([("kg", "is not empty", ""), ("id", "is above", "99.5")], lambda cow: cow["kg"] and cow["id"] > 99),
        ([("kg", "is at least", "2.5"), ("kg", "is below", "4.5")], lambda cow: cow["kg"] in (2.5, 3.5)),
        ([("seen", "is", "2025-04-02")], lambda cow: cow["id"] % 3 == 1),
        ([("seen", "is at most", "2025-04-02")], lambda cow: cow["id"] % 3 != 2),
        ([("seen", "is", "2025-04-02 10:04:07 UTC")], lambda cow: cow["id"] in (4, 64)),
        ([("seen", "is", "2025-04-02T12:04:07.25+02:00")], lambda cow: cow["id"] in (4, 64)),
        ([("seen", "contains", "02T10:04")], lambda cow: cow["id"] in (4, 64)),
    ],
)
def test_a_search_finds_counts_and_downloads_the_same_records(served, conditions, holds):
    expected, member = [cow["id"] for cow in COWS if holds(cow)], served.people["member"]
    found = pages(member, "/datasets/cows/records", **where(*conditions))
    assert [id_ for text in found for id_ in ids_in(text)] == expected
    assert re.search(rf"(^|of ){len(expected)} records?$", status(found[0]))
    download = html.unescape(re.search(r'href="([^"]*/download[^"]*)"', found[0])[1])
    rows = csv.DictReader(io.StringIO(member.get(download).content.decode("utf-8-sig")))
    assert [int(row["id"]) for row in rows] == expected


@pytest.mark.parametrize("order", [{}, {"sort": "kg"}, {"sort": "kg", "order": "desc"}])
def test_pages_hold_each_record_once_forwards_and_backwards(served, order):
    member, sign = served.people["member"], -1 if "order" in order else 1
    cows = sorted(COWS, key=lambda cow: sign * cow["kg"] if cow["kg"] else 99) if order else COWS
    forwards = pages(member, "/datasets/cows/records", **order)
    assert [id_ for text in forwards for id_ in ids_in(text)] == [cow["id"] for cow in cows]
    backwards = pages(member, link(forwards[-1], "prev"), "prev")
    assert [(status(text), ids_in(text)) for text in backwards] == [(status(t), ids_in(t)) for t in forwards[-2::-1]]
    assert status(forwards[1]) == "51 to 100 of 120 records"


def test_a_count_is_exact_or_says_that_there_are_more(served):
    def said(**query):
        return status(served.people["staff"].get("/datasets/many/records", params=query | {"wait": 1}).text)

    assert said() == f"1 to 50 of {MANY:,} records"
    assert said(**where(("id", "is below", "10000"))) == "1 to 50 of 10,000 records"
    assert said(**where(("odd", "is below", "2"))) == "1 to 50 of more than 10,000 records"


def test_a_slow_search_is_given_up_with_no_result_and_can_be_waited_for(served):
    staff, db = served.people["staff"], served.place.session()
    with db.transaction():
        db.execute("lock table many")
        text = staff.get("/datasets/many/records?column=id&value=7").text
    assert "This search takes longer" in text and "No record" not in text
    assert ids_in(staff.get(html.unescape(re.search(r'href="([^"]*wait=1)"', text)[1])).text) == [7]


def test_a_download_is_safe_in_a_spreadsheet_and_holds_no_other_organisation(served):
    texts = {login: person.get("/datasets/cows/download").text for login, person in served.people.items()}
    assert "1,'=1+1," in texts["member"]
    assert {login for login, text in texts.items() if "secret" in text} == {"rival", "staff"}
    assert "secret" not in served.people["staff"].get("/datasets/cows/download?tenant=hill").text
    assert "No record" in served.people["member"].get("/datasets/cows/records?value=secret").text


@pytest.mark.parametrize(
    ("query", "field", "words"),
    [
        (where(("id", "is", "1"), ("kg", "is above", "1,5")), 'value="1,5"', "For kg, type a number"),
        (where(("born", "is", "05/01/20")), 'value="05/01/20"', "such as 2025-04-25"),
        (where(("seen", "is", "2025-02-30")), 'value="2025-02-30"', "in UTC"),
        (where(("kg", "is", "")), 'name="value" value=""', "Type a value"),
        (where(("", "is above", "3")), 'name="column"', "Choose the column"),
        ({"at": "yesterday"}, 'value="yesterday" placeholder="now"', "Type a write from 0 to"),
        ({"at": "99999"}, 'value="99999" placeholder="now"', "Type a write from 0 to"),
    ],
)
def test_a_wrong_input_keeps_the_form_and_marks_its_field(served, query, field, words):
    reply = served.people["member"].get("/datasets/cows/records", params=query)
    assert reply.status_code == 422
    assert words in reply.text and f"{field} aria-invalid" in reply.text and reply.text.count("aria-invalid") == 1


def test_a_time_is_read_in_utc_and_takes_in_its_whole_second(served):
    member, times = served.people["member"], {each.write: each.time for each in served.place.api.log("notes")}
    shown = {write: f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S}" for write, time in times.items()}
    for write in served.writes["notes"][::20]:
        last_of_second = max(other for other in shown if shown[other] == shown[write])
        for typed in (shown[write], f"{shown[write]} UTC"):
            assert f'<output for="at">{last_of_second}<' in member.get(f"/datasets/notes/records?at={typed}").text


@pytest.mark.parametrize("name", ["deleting", "retiring"])
@pytest.mark.parametrize(("start", "end"), [(0, 1), (0, 3), (1, 3), (3, 1), (1, 2), (0, 4)])
def test_changes_are_net_and_fill_their_pages(served, name, start, end):
    before, after = ((*STATES, STATES[0])[n] for n in (start, end))
    differing = sorted(id_ for id_ in before | after if before.get(id_) != after.get(id_))
    new, removed = len(after.keys() - before.keys()), len(before.keys() - after.keys())
    writes = served.writes[name]
    found = pages(served.people["member"], f"/datasets/{name}/changes", start=writes[start], end=writes[end])
    assert [ids_in(text) for text in found] == [differing[n : n + 50] for n in range(0, len(differing) or 1, 50)]
    if differing:
        totals = f"{new} new, {len(differing) - new - removed} changed, {removed} removed."
        assert {status(text) for text in found} == {totals}
    else:
        assert "No difference" in found[0]


def test_changes_of_a_rekeyed_dataset_keep_to_the_chosen_tenant(served):
    found = pages(served.people["staff"], "/datasets/rekeyed/changes", tenant="hill", start=0)
    assert [len(ids_in(text)) for text in found] == [50, 10] and "key=moor" not in "".join(found)
    assert status(found[0]) == "60 new, 0 changed, 0 removed."


def test_an_adopted_tables_own_types_are_searched_sorted_and_downloaded(served):
    staff = served.people["staff"]
    for value in ("wil", "1234.5", "(1,2)"):
        assert status(staff.get("/datasets/older/records", params={"value": value}).text) == "1 record"
    for column in ("mood", "price", "tags", "spot", "doc"):
        assert status(staff.get(f"/datasets/older/records?sort={column}").text) == "2 records"
        assert "1,wild,1234.50," in staff.get(f"/datasets/older/download?sort={column}").text


def test_a_history_goes_on_to_its_first_revision(served):
    found = pages(served.people["member"], "/datasets/notes/record?key=hill&key=1")
    listed = [int(write) for text in found for write in re.findall(r'<th scope="row"><a [^>]*>(\d+)<', text)]
    assert listed == served.writes["notes"][::-1]


@pytest.mark.parametrize("name", ["deleting", "retiring"])
def test_a_removed_record_says_so_and_names_the_file(served, name):
    id_ = min(STATES[3].keys() - STATES[0].keys())
    said = status(served.people["member"].get(f"/datasets/{name}/record?key=hill&key={id_}").text)
    assert f"removed at write {served.writes[name][-1]}," in said and f">{name}-4.jsonl<" in said


def test_a_withdrawn_record_names_the_withdrawn_file(served):
    said = status(served.people["member"].get("/datasets/notes/record?key=hill&key=2").text)
    assert "the withdrawal of" in said and ">wrong.jsonl<" in said


def test_excerpts_keep_every_difference():
    assert excerpts("a", "b") == ("a", "b")
    assert excerpts("x" * 200, "x" * 201) == ("…" + "x" * 30, "…" + "x" * 31)
    before, after = excerpts(f"{LONG}1{LONG}2{LONG}", f"{LONG}3{LONG}4{LONG}")
    assert (re.findall(r"\d", before), re.findall(r"\d", after)) == (["1", "2"], ["3", "4"])


@pytest.mark.parametrize("login", ["staff", "member"])
def test_a_search_is_built_mended_sorted_and_downloaded_in_a_browser(browser, served, login):
    def add(number, column, test, value):
        row = page.get_by_role("group", name=f"Condition {number}")
        row.locator("[name=column]").select_option(column)
        row.get_by_label("Comparison").select_option(test)
        row.get_by_label("Value").fill(value)
        page.get_by_role("button", name="Filter").click()

    with tab_of(browser, served, login) as page:
        count, rows = page.locator(".found p"), page.get_by_role("region", name="Records").locator("tbody tr")
        page.goto("/datasets/cows/records?tenant=hill")
        add(1, "", "matches", "cow 1")
        expect(count).to_have_text("31 records")
        add(2, "id", "is at least", "many")
        expect(page.get_by_role("alert")).to_contain_text("type a number")
        expect(page.locator("[aria-invalid]")).to_have_value("many")
        add(2, "id", "is at least", "115")
        expect(count).to_have_text("6 records")
        for first in ("Cow 119", "Cow 118"):
            page.get_by_role("link", name="kg", exact=True).click()
            expect(rows.first).to_contain_text(first)
        with page.expect_download() as download:
            page.get_by_role("link", name="Download as CSV").click()
        lines = download.value.path().read_text("utf-8-sig").splitlines()
        assert [line.partition(",")[0] for line in lines] == ["id", "118", "117", "116", "115", "119", "120"]
        page.get_by_text("What the columns mean").click()
        expect(page.get_by_text("Her <weight>.")).to_be_visible()
        assert fits_a_phone(page)
        page.get_by_role("link", name="Remove").last.click()
        expect(count).to_have_text("31 records")

        page.goto(f"/datasets/notes/changes?end={served.writes['notes'][-1]}")
        expect(page.locator("del")).to_contain_text("51 end")
        expect(page.locator("ins")).to_contain_text("52 end")
        page.get_by_label("From write").fill("last week")
        page.get_by_role("button", name="Compare").click()
        expect(page.locator("[aria-invalid]")).to_have_value("last week")
        assert fits_a_phone(page)


@pytest.mark.parametrize("login", ["staff", "member"])
def test_a_history_is_paged_to_its_end_and_a_removal_leads_to_its_file_in_a_browser(browser, served, login):
    with tab_of(browser, served, login) as page:
        page.goto("/datasets/notes/record?key=hill&key=1")
        page.get_by_role("link", name="Next page").click()
        expect(page.locator("tbody .badge")).to_have_text(["changed", "changed", "new"])
        page.goto(f"/datasets/deleting/changes?end={served.writes['deleting'][-1]}")
        page.get_by_role("row", name="removed").first.get_by_role("link").click()
        expect(page.locator("h1 .badge")).to_have_text("removed")
        page.get_by_role("status").get_by_role("link").click()
        expect(page.locator("h1")).to_contain_text("deleting-4.jsonl")
