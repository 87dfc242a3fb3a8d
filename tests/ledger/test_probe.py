"""The probe only saves work, also where a write replaces parts of a dataset."""

import random

import polars as pl
import pytest
from support.ledger import ENTRY, counts

from intakt.ledger import catalog, probe
from intakt.ledger.write import writing
from intakt.schema.dataset import Dataset, StoredColumn, effective_spec
from intakt.schema.spec import DatasetSpec, Partition

TYPES = {"visit": "text", "side": "numeric", "at": "timestamptz", "kg": "numeric"}
VISITS = ["", 'a"b', "c\\d", "e\tf", "NULL", "{g,h}"]
KINDS = {
    "plain": {},
    "retiring": {"on_remove": "retire"},
    "versioned": {"version": "kg"},
    "monthly": {"shared": True, "partition": Partition(month="at", tenant_buckets=2)},
}


def play(db, name, spec):
    """Yield each write's rows, marks and counts, and the records that then stand."""
    spec = effective_spec(name, None, DatasetSpec(key=("visit", "side"), **spec), tenant_named=False)
    dataset = Dataset(name=name, spec=spec, columns=tuple(StoredColumn(*column) for column in TYPES.items()))
    chance, schema = random.Random(5), dict.fromkeys(TYPES, pl.String) | {"_position": pl.Int64}
    choices = VISITS, ["1.5", "1.50", "2"], ["2025-01-31 23:00:00+00", "2025-02-01 00:00:00+00"], "12"
    for _ in range(25):
        rows = [(*map(chance.choice, choices), position) for position in range(chance.randrange(5))]
        marks = [(chance.choice(VISITS), chance.randrange(3)) for _ in range(chance.randrange(3))]
        with writing(db, catalog.tenant_named(db, "default"), {name: lambda _: dataset}) as write:
            change = write.change(name, expected_rows=len(rows))
            parts = pl.DataFrame(marks, {"visit": pl.String, "_position": pl.Int64}, orient="row")
            change.replace(parts.with_columns(_delivery=1))
            change.add(pl.DataFrame(rows, schema, orient="row").with_columns(_delivery=1))
            change.apply()
            write.seal(ENTRY)
        live = "where not _retired" * (spec.on_remove == "retire")
        stored = db.execute(f"select visit, side::float, extract(month from at)::int, kg::text from {name} {live}")
        yield rows, marks, counts(change.counts), sorted(stored)


@pytest.mark.parametrize("kind", KINDS)
def test_the_probe_gives_what_the_merge_gives(place, monkeypatch, kind):
    db = place.session()
    probed = list(play(db, "probed", KINDS[kind]))
    monkeypatch.setattr(probe, "MOST_ROWS", -1)
    assert list(play(db, "merged", KINDS[kind])) == probed


def test_a_replaced_part_holds_only_what_the_write_states_from_there_on(place):
    model = {}
    for rows, marks, _, stored in play(place.session(), "t", KINDS["monthly"]):
        for position in range(5):
            for visit in (visit for visit, at in marks if at == position):
                model = {key: values for key, values in model.items() if key[0] != visit}
            for visit, side, at, kg, _ in rows[position : position + 1]:
                model[visit, float(side)] = int(at[5:7]), kg
        assert stored == sorted((*key, *values) for key, values in model.items())


def test_a_reparse_makes_no_revision_for_a_key_that_is_spelled_otherwise(place):
    place.load("id,kg\n1.5,1\n", key="id")
    place.load("id,kg\n1.50,2\n", name="later.csv")
    assert [report.status for report in place.api.reparse("later.csv")] == ["unchanged"]


def test_a_dry_run_meets_the_records_of_its_own_earlier_files(place):
    files = [place.file("a.csv", "id,kg\n1,1\n2,2\n3,3\n"), place.file("b.csv", "id,kg\n1,5\n2,2\n")]
    _, second = place.api.load(files, "t", key="id", dry_run=True)
    assert (second.new, second.changed, second.unchanged) == (0, 1, 1)
