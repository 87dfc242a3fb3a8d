import pytest

from intakt import UsageError
from intakt.config.file import read_config
from intakt.schema.spec import Column, DatasetSpec, checked


def read(tmp_path, text):
    path = tmp_path / "intakt.yaml"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return read_config(path).datasets


def test_values_stay_as_they_were_written(tmp_path):
    text = """\ufeffdatasets:
  Raw.Milk:
    key: farm, cow
    max_skips: 10
    version:
    columns:
      kg: Decimal(6, 2)
      note:
      no: {constant: 1.10, required: yes}
      sex: {allowed: [no, 007, null], source: }
  bare:
"""
    columns = {
        "kg": Column(type="numeric(6,2)"),
        "note": Column(),
        "no": Column(constant="1.10", required=True),
        "sex": Column(allowed=("no", "007", "null")),
    }
    expected = {"raw.milk": DatasetSpec(key=("farm", "cow"), max_skips=10, columns=columns), "bare": DatasetSpec()}
    assert read(tmp_path, text.replace("\n", "\r\n")) == expected
    assert read(tmp_path, "# nothing yet\n") == {}


@pytest.mark.parametrize(
    ("declaration", "said"),
    [
        ("{keys: [id]}", "no setting `keys`. Choose from: "),
        ("{mode: merge}", "`mode` cannot be 'merge'. Choose from: append, upsert, snapshot"),
        ("{new_fields: drop}", "Choose from: evolve, freeze, skip"),
        ("{max_skips: few}", "`max_skips` is wrong: expected a whole number"),
        ("{max_skips: -1}", "max_skips cannot be negative"),
        ("{shared: perhaps}", "`shared` is wrong: expected true or false"),
        ("{key: id, mode: append}", "takes no key"),
        ("{key: [id, id]}", "each once"),
        ("{key: _feed}", "one or more of the columns"),
        ("{partition: {year: day}}", "`partition` is wrong: there is no setting `year`"),
        ("{partition: {tenant_buckets: 500}}", "between 1 and 64"),
        ("{columns: [a, b]}", "`columns` is wrong: expected a mapping, got a list"),
        ("[id]", "expected a mapping"),
        ("{columns: {kg: money}}", "column kg: 'money' is not a column type"),
        ("{columns: {kg: 'numeric(2,5)'}}", "column kg: 'numeric(2,5)' is not a column type"),
        ("{columns: {kg: {typ: text}}}", "column kg: there is no setting `typ`"),
        ("{columns: {kg: {allowed: {a: b}}}}", "column kg: `allowed` is wrong: expected a list"),
        ("{columns: {kg: {allowed: []}}}", "column kg: `allowed` is empty"),
        ("{columns: {kg: {min: 0}}}", "column kg: it has a range, so it needs a type"),
        ("{columns: {kg: {type: numeric, min: '1,5'}}}", "column kg: a rule names '1,5'"),
        ("{columns: {kg: {type: numeric, min: 10, max: 9}}}", "column kg: its min is above its max"),
        ("{columns: {day: {type: date, max: 03/04/2025}}}", "Write it like 2025-04-03"),
        ("{columns: {kg: {constant: 1, source: a}}}", "column kg: it may have only one of"),
        ("{columns: {kg: {from_file_name: '('}}}", "column kg: from_file_name is no regular expression"),
        ("{columns: {kg: {path: 'a[*].b'}}}", "column kg: 'a[*].b' is no path"),
        ("{columns: {kg: {path: ''}}}", "is no path"),
        ("{columns: {a: {source: x}, b: {source: x}}}", "a and b both have the source 'x'"),
        ("{columns: {a: text}, ignore: a}", "'a' is both ignored and wanted"),
        ("{columns: {Cow Id: text, cow_id: text}}", "same name in snake_case"),
        ("{columns: {'%': text}}", "'%' cannot name a column"),
    ],
)
def test_a_wrong_declaration_names_the_file_the_dataset_and_the_setting(tmp_path, declaration, said):
    with pytest.raises(UsageError, match=r"intakt\.yaml: dataset milk: ") as raised:
        read(tmp_path, f"datasets:\n  milk: {declaration}\n")
    assert said in str(raised.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("datasets:\n\tmilk: {}", "not valid YAML.*line 2"),
        (b"datasets: {caf\xe9: {}}", "not valid YAML"),
        ("- milk", "must hold a mapping"),
        ("dataset: {}", "no setting `dataset`"),
        ("datasets: [milk]", "must map each"),
        ("datasets:\n  milk: {}\n  milk: {}", "repeated in the block at line 2"),
        ("datasets: {milk: {}, Milk: {}}", "milk is declared twice"),
        ("datasets: {my milk: {}}", "cannot name a dataset"),
        ("datasets: {milk: {columns: {kg: numeric(6,2)}}}", "Put it in quotes"),
    ],
)
def test_a_wrong_file_says_why(tmp_path, text, said):
    with pytest.raises(UsageError, match=said):
        read(tmp_path, text)


def test_a_missing_file_that_was_named_is_an_error(tmp_path):
    with pytest.raises(UsageError, match="cannot read"):
        read_config(tmp_path / "other.yaml")


def test_an_adapter_may_declare_with_plain_python_values():
    written = DatasetSpec(key="cow", ignore=["x"], columns={"n": Column(type="int", min=0, allowed=[1], source=["N"])})
    column = Column(type="integer", min="0", allowed=("1",), source=("N",))
    assert checked("t", written) == DatasetSpec(key=("cow",), ignore=("x",), columns={"n": column})


def test_a_nul_in_a_declaration_is_refused_and_harms_no_other_dataset(place):
    place.load("k\n1\n", "other")
    with pytest.raises(UsageError, match="NUL"):
        place.load("k\n1\n", key="k\0")
    place.declare(r'{columns: {a: {constant: "exports\01"}}}')
    assert "at line 2" in place.cli("load", "data.csv", "--into", "t", status=2).stderr
    place.file("intakt.yaml", "")
    assert place.api.verify(deep=True).sound
