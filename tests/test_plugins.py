"""Third-party formats and adapters, found by real entry points. The sound ones are the examples of the manual."""

import re
import sys
import tomllib
from datetime import date
from decimal import Decimal

import pytest
from support.entry_points import declare_entry_points
from support.ledger import counts
from support.needs import ROOT

from intakt import UsageError, registry

PAGE = (ROOT / "docs/reference/plugins.md").read_text(encoding="utf-8")
EXPORT = """cow,name,status,left,right
1,Ada,milked,4.50,5
2,Bea,milked,-1,6
3,Cy,asleep,,
0,,rinse,3.5,11
"""
ODD_ADAPTERS = """
from datetime import date
from decimal import Decimal

import polars as pl

from intakt import InputError
from intakt.plugin import Adapter, Records


class Odd(Adapter):
    version = "1"

    def datasets(self, into, options):
        return {into: None}

    def adapt(self, batches, reading):
        habit = reading.options.extra.get("habit")
        for batch in batches if habit != "reads_nothing" else []:
            rows = batch.to_frame()
            if habit == "types":
                rows = rows.with_columns(day=date(2025, 4, 3), kg=Decimal("1.10"), tags=["a"], big=2**62 + 1)
            if habit == "twice":
                rows = pl.concat([rows, rows])
            rows = {"loses": rows.head(-1), "no_positions": rows.drop("_position")}.get(habit, rows)
            yield Records.from_frame("other" if habit == "strays" else reading.into, rows, reading)
        if habit == "raises":
            raise KeyError("cow")
        if habit == "refuses":
            raise InputError("it is no parlour export. Export it again.")
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site-packages")
    for code, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", PAGE, re.DOTALL):
        (folder / name).write_text(code, encoding="utf-8")
    (folder / "parlour_odd.py").write_text(ODD_ADAPTERS)
    groups = tomllib.loads(re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])["project"]["entry-points"]
    groups["intakt.adapters"] |= {"odd": "parlour_odd:Odd", "absent": "parlour_absent:Absent"}
    sections = [
        f"[{group}]\n" + "".join(f"{n} = {to}\n" for n, to in points.items()) for group, points in groups.items()
    ]
    declare_entry_points(folder, "parlour", "\n".join(sections))
    return folder


@pytest.fixture(autouse=True)
def installed(package, monkeypatch):
    monkeypatch.syspath_prepend(package)
    registry.by_group.cache_clear()
    yield
    registry.by_group.cache_clear()
    for name in [name for name in sys.modules if name.startswith("parlour_")]:
        del sys.modules[name]


def test_a_format_is_chosen_by_suffix_content_or_option(place):
    place.declare("{key: cow, columns: {cow: integer, left: numeric}}")
    report = place.load("left=4.50 cow=7\n\nnonsense\ncow=8\n", name="day.pairs")
    assert counts(report) == {"new": 2, "skipped": 1}
    assert place.skips() == [(3, None, "nonsense", "not_pairs")]
    place.load("cow=9 left=1\n", name="no suffix")
    place.load("left=2 cow=10\n", name="misnamed.csv", options={"format": "pairs"})
    assert place.texts("cow", "left") == [("7", "4.50"), ("8", None), ("9", "1"), ("10", "2")]
    assert place.api.why("t", {"cow": 8})[0].position == 4


def test_an_adapter_writes_several_datasets_in_one_write(place):
    report = place.load(EXPORT, None, adapter="parlour")
    assert (report.error, report.write, report.rows) == (None, 1, 4)
    assert {name: counts(each) for name, each in report.datasets.items()} == {
        "cows": {"new": 2, "skipped": 1},
        "yields": {"new": 4, "skipped_values": 1},
    }
    assert place.rows("select cow, side, kg::text, _position from yields") == [
        (1, "left", "4.50", 2),
        (1, "right", "5", 2),
        (2, "left", None, 3),
        (2, "right", "6", 3),
    ]
    assert place.skips("cows") == [(4, "status", "asleep", "unknown_status")]
    assert place.skips("yields") == [(3, "kg", "-1", "below_min")]
    assert place.load(EXPORT, None, adapter="parlour").status == "duplicate"

    sold = place.load("cow=1 name=Ada status=sold left=0 right=0\n", None, adapter="parlour", name="sold.pairs")
    assert counts(sold) == {"changed": 1, "removed": 1}
    assert place.rows("select cow from cows") == [(2,)] and len(place.rows("select cow from cows", at=1)) == 2


def test_the_command_line_finds_plug_ins_too(place, package):
    export = place.file("export.csv", EXPORT)
    (report,) = place.json(
        "load", export, "--adapter", "parlour", "--tenant", "north", env={"PYTHONPATH": str(package)}
    )
    assert (report["status"], report["new"]) == ("written", 6)
    assert place.rows("select distinct _tenant from yields") == [("north",)]


def test_a_frames_typed_columns_keep_their_types_and_a_files_fields_are_never_marks(place):
    place.load("n,_position,_deleted\n007,x,true\n", adapter="odd", options={"habit": "types"})
    stored = place.rows("select n, position, deleted, day, kg, tags, big from t")
    assert stored == [("007", "x", True, date(2025, 4, 3), Decimal("1.10"), ["a"], 2**62 + 1)]


def test_equal_records_of_one_row_are_all_appended(place):
    arguments = {"adapter": "odd", "options": {"habit": "twice"}}
    assert counts(place.load("n\n1\n", **arguments)) == {"new": 2}
    assert counts(place.load("n\n1\n2\n", **arguments)) == {"unchanged": 2, "new": 2}


def test_a_faulty_adapter_changes_nothing(place):
    place.load("n\n0\n", adapter="odd", name="first.csv")
    for habit, said in {
        "loses": "adapter odd did not account for the row at position 3",
        "reads_nothing": "did not account for the row at position 2",
        "strays": "other, which it did not declare",
        "no_positions": "without their _position",
        "raises": "KeyError: 'cow'",
        "refuses": "it is no parlour export",
    }.items():
        report = place.load("n\n1\n2\n", adapter="odd", options={"habit": habit})
        assert report.status == "failed" and said in report.error
    assert place.texts("n") == ["0"]
    assert counts(place.load("n\n1\n2\n", adapter="odd")) == {"new": 2}


def test_a_wrong_choice_of_adapter_is_explained(place):
    for arguments, said in (
        ({"adapter": "parlor"}, "Choose one of: .*parlour"),
        ({"adapter": "absent"}, "cannot be imported"),
        ({"adapter": "parlour", "key": "name"}, "sets its own keys"),
    ):
        with pytest.raises(UsageError, match=said):
            place.load(EXPORT, None, **arguments)
