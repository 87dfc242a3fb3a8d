"""A forgotten mail address does not come back by another column or dataset. It has the word `zebra`."""

import json

import pytest
from support.remains import assert_sound, holding
from support.samples import WRITERS

from intakt import RemnantsError, UsageError

pytestmark = pytest.mark.long
HEAD, SUBJECT = "id,mail,note\n", {"mail": "zebra@example.org"}
REFUSED = "has a forgotten subject's mail address"


@pytest.fixture
def forgotten(place):
    place.load(HEAD + "1,ann@example.org,x\n7,zebra@example.org,y\n", key="id")
    place.api.forget("t", SUBJECT)
    yield place
    assert holding(place, "zebra", "Zebra") == []


def test_no_format_brings_it_into_another_dataset(forgotten):
    for name, write in WRITERS.items():
        sample = write(["n", "who"], [(1, "ann@example.org"), (2, "Zebra@example.org")])
        descriptor = sample.options.protobuf_descriptor
        options = {"protobuf_descriptor_file": forgotten.file("row.desc", descriptor)} if descriptor else {}
        error = forgotten.load(sample.data, "visits", name=f"v.{name}", options=options).error
        assert REFUSED in error and "'who' at position" in error and "zebra" not in error.lower(), name


def test_nor_does_another_column_a_nested_value_or_a_name(forgotten):
    for name, content in {
        "note.csv": HEAD + "1,ann@example.org,ask zebra@example.org.\n",
        "nested.jsonl": json.dumps({"id": 1, "mail": "ann@example.org", "note": {"to": ["zebra@example.org"]}}),
        "keys.jsonl": json.dumps({"id": 1, "mail": "ann@example.org", "zebra@example.org": 1}),
        "for_zebra@example.org.csv": HEAD + "1,ann@example.org,z\n",
    }.items():
        assert REFUSED in forgotten.load(content, name=name).error, name
    assert forgotten.texts("note") == ["x"]


AMONG_TEXT = [
    "login user=zebra@example.org ok",
    "https://x.org/u?a=1&mail=zebra@example.org&b=2",
    "https://x.org/u/zebra@example.org/p",
    "https://x.org/?next=m%3Dzebra%40example.org",
    "invoice_zebra@example.org_2024.pdf",
    "zebra@example.org-bounced",
    "Hi\\nzebra@example.org.Thanks",
    "where mail='zebra@example.org'",
    "_zebra@example.org_",
    "请联系zebra@example.org谢谢",
]


@pytest.mark.parametrize("text", AMONG_TEXT)
def test_among_other_text_it_is_a_doubt_before_and_refused_after(place, text):
    place.load(HEAD + "7,zebra@example.org,y\n", key="id")
    place.load(f"n,said\n1,{text}\n", "before", name="a.csv")
    with pytest.raises(RemnantsError, match="before has the subject's value in 'said'"):
        place.api.forget("t", SUBJECT)
    assert REFUSED in place.load(f"n,said\n2,{text}\n", "after", name="b.csv").error


@pytest.mark.parametrize("subject", [SUBJECT, SUBJECT | {"note": "y"}])
def test_each_address_that_only_they_have_had_in_that_column_is_searched_for(place, subject):
    place.load(HEAD + "7,zebra@old.org,y\n", key="id")
    place.load(HEAD + "7,zebra@example.org,y\n", name="b.csv")
    place.load("who\nzebra@old.org\n", "earlier", name="c.csv")
    place.load("who\nzebra@example.org\n", "later", name="d.csv")
    with pytest.raises(RemnantsError, match=r"(?s)earlier has the subject's value.*later has"):
        place.api.forget("t", subject)


def test_a_stored_record_that_gets_it_is_a_question(forgotten):
    later = HEAD + "1,zebra@example.org,x\n"
    assert "run `intakt forget t id=1`" in forgotten.load(later, name="b.csv").error and forgotten.texts("id") == ["1"]
    forgotten.api.forget("t", {"id": 1})
    assert forgotten.load(later + "2,ben@example.org,x\n", name="b.csv").new == 1 and forgotten.texts("id") == ["2"]


def test_a_redacted_file_never_lacks_a_row_silently(place):
    place.load(both := HEAD + "1,ann@example.org,x\n7,zebra@example.org,y\n", key="id")
    place.api.forget("t", SUBJECT)
    assert "left out 1 row of forgotten subjects" in place.load(both, "copy").notices
    place.api.lift_forgetting("t", SUBJECT)
    assert "such as an empty first line" in place.load(both, "fresh").error
    assert place.load("\n" + both, "fresh").new == 2 and place.load("\n" + both).new == 1


def test_a_reference_from_a_child_is_refused_before_its_first_load_too(forgotten):
    declared = "o: {key: [id], children: {items: items}}, items: {columns: {who: {references: t(mail)}}}"
    forgotten.file("intakt.yaml", f"datasets: {{{declared}}}")
    with pytest.raises(UsageError, match="its items lie inside the records of o"):
        forgotten.api.forget("t", SUBJECT)


def test_an_address_that_is_only_like_it_and_another_tenants_are_no_obstacle(place):
    place.load(HEAD + "7,zebra@example.org,y\n", key="id", tenant="north")
    place.api.forget("t", SUBJECT, tenant="north")
    alike = "who\nno.zebra@example.org\nzebra@example.org.uk\nNo_Zebra@example.org\nask no-zebra@example.org\n"
    assert place.load(alike, "visits", name="v.csv", tenant="north").new == 4
    assert place.load("who\nzebra@example.org\n", "visits", name="w.csv", tenant="south").new == 1


@pytest.mark.parametrize(
    ("column", "again", "numbers"),
    [("references: t(mail)", "t", ["1"]), ("mask: drop", None, ["1", "2"]), ("type: text", "visits", ["0", "1"])],
)
def test_each_remedy_lets_the_file_in(forgotten, new_database, column, again, numbers):
    visits = "n,who\n1,ann@example.org\n2,zebra@example.org\n"
    if again == "visits":
        forgotten.load("n,who\n0,ann@example.org\n", "visits", name="first.csv")
    assert REFUSED in forgotten.load(visits, "visits", name="v.csv").error
    forgotten.file("intakt.yaml", f"datasets: {{visits: {{columns: {{who: {{{column}}}}}}}}}")
    if again:
        forgotten.api.forget(again, SUBJECT if again == "t" else {"who": SUBJECT["mail"]})
    assert forgotten.load(visits, "visits", name="v.csv").error is None
    assert forgotten.texts("n", dataset="visits") == numbers
    assert_sound(forgotten, new_database())


def test_another_datasets_unreadable_row_loses_its_text_and_such_a_file_is_not_stored(forgotten):
    rows = "".join(f"{n},a\n" for n in range(9))
    assert forgotten.load(f"n,m\n{rows}9,b,zebra@example.org\n{rows}", "other", name="torn.csv").new == 18
    assert forgotten.skips("other") == [(11, None, "(removed)", "too_many_fields")]
    undecodable = f"n,m\n{rows}9,zebra@example.org\n10,é\n".encode("cp1252")
    assert "so it was not stored" in forgotten.load(undecodable, "other", name="old.csv").error


def test_a_hashed_address_is_found_in_its_usual_capitals(place):
    place.declare("{key: [id], columns: {mail: {mask: hash}}}")
    mails = ["z.lee@example.org", "Z.lee@example.org", "Z.Lee@Example.org", "Z.LEE@EXAMPLE.ORG", "ann@example.org"]
    place.load(HEAD + "".join(f"{n},{mail},{'x' if 'ann' in mail else 'zebra'}\n" for n, mail in enumerate(mails)))
    assert place.api.forget("t", {"mail": "z.lee@example.org"}).rows == 4
    assert place.texts("id") == ["4"] and holding(place, "zebra") == []
