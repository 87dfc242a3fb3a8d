"""A forgotten mail address does not come back by another column or dataset. It has the word `zebra`."""

import json

import pytest
from support.remains import assert_sound, holding
from support.samples import WRITERS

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
        "zebra@example.org.csv": HEAD + "1,ann@example.org,z\n",
    }.items():
        assert REFUSED in forgotten.load(content, name=name).error, name
    assert forgotten.texts("note") == ["x"]


def test_an_address_that_is_only_like_it_and_another_tenants_are_no_obstacle(place):
    place.load(HEAD + "7,zebra@example.org,y\n", key="id", tenant="north")
    place.api.forget("t", SUBJECT, tenant="north")
    alike = "who\nno.zebra@example.org\nzebra@example.org.uk\n"
    assert place.load(alike, "visits", name="v.csv", tenant="north").new == 2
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
