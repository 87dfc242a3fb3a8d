import io
import zipfile

import pytest
from support.ledger import counts

from intakt.schema.dataset import Dataset, StoredColumn
from intakt.schema.matching import match_fields
from intakt.schema.spec import Column, DatasetSpec


def matched(fields, *names, **sources):
    """Match against declared columns: some by their names, and some with a `source`."""
    spec = DatasetSpec(columns={name: Column(source=source) for name, source in sources.items()})
    dataset = Dataset(name="t", spec=spec, columns=tuple(StoredColumn(name, "text") for name in (*names, *sources)))
    matches, backwards = match_fields(fields, dataset), match_fields(fields[::-1], dataset)
    assert matches.columns == backwards.columns
    return matches.columns, matches.ambiguous, matches.unmatched


@pytest.mark.parametrize(
    "field", ["totalYield", "Total Yield", "TOTAL-YIELD", "totalyield", "total@yield", "total (yield)"]
)
def test_every_spelling_meets_its_column(field):
    assert matched([field, "other"], "total_yield") == ({field: "total_yield"}, [], ["other"])


def test_an_exact_name_comes_first():
    assert matched(["CowId", "cow_id"], "cow_id") == ({"cow_id": "cow_id"}, [], ["CowId"])
    assert matched(["AB", "a_b"], "a_b", "ab") == ({"a_b": "a_b", "AB": "ab"}, [], [])


def test_nothing_is_guessed():
    assert matched(["CowId", "Cow ID"], "cow_id") == ({}, ["CowId", "Cow ID"], [])
    assert matched(["A B"], "a_b", "ab") == ({}, ["A B"], [])
    assert matched(["Fat %", "Fat #"], "fat") == ({}, ["Fat %", "Fat #"], [])


def test_a_declared_source_outranks_the_columns_own_name():
    assert matched(["A", "B"], a="b", b="a") == ({"A": "b", "B": "a"}, [], [])
    assert matched(["kg", "WEIGHT"], kg="Weight") == ({"WEIGHT": "kg"}, [], ["kg"])
    assert matched(["kg"], kg="Weight") == ({"kg": "kg"}, [], [])
    assert matched(["Old", "New"], kg=("New", "Old")) == ({"New": "kg"}, [], ["Old"])


def test_fields_are_matched_by_name_and_never_by_position(place):
    place.load("Cow Id,Total Yield\n1,10\n", key="Cow Id")
    assert counts(place.load('{"totalYield": 10, "cowId": 1}\n', name="same.jsonl")) == {"unchanged": 1}
    place.load("COW_ID,Litres\n2,20\n", force=True)
    assert place.texts("cow_id", "total_yield", "litres") == [("1", "10", None), ("2", None, "20")]


def test_rival_fields_are_skipped_with_a_warning(place):
    place.load("id,cow_name\n1,Ada\n", key="id")
    rivals = "id,CowName,Cow Name\n2,Bea,\n3,Cy,Di\n"
    assert "no single field for t.cow_name" in place.load(rivals).error
    report = place.load(rivals, force=True)
    assert counts(report) == {"new": 2, "skipped_values": 3}
    assert any("'CowName', 'Cow Name'" in notice for notice in report.notices)
    assert place.texts("cow_name") == ["Ada", None, None] and list(place.types()) == ["id", "cow_name"]
    assert place.skips()[0] == (2, "CowName", "Bea", "ambiguous_field")
    assert "no single field matches the key column id" in place.load("ID,Id\n4,5\n").error


def test_files_that_are_read_as_one_may_spell_a_field_differently(place):
    contents = {"1.csv": "id,Total Kg\n1,1\n", "2.csv": "ID,totalKg\n2,2.5\n"}
    files = [place.file(name, content) for name, content in contents.items()]
    assert counts(place.api.load(files, "t", key="id", together=True)[0]) == {"new": 2}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    assert counts(place.load(packed.getvalue(), "u", key="id", name="both.zip")) == {"new": 2}
    for dataset in "tu":
        assert place.texts("id", "total_kg", dataset=dataset) == [("1", "1"), ("2", "2.5")]
