"""Columns that intakt.yaml declares."""

import json
import re

from support.ledger import counts
from support.needs import ROOT

from intakt.config.declaration import declaration_yaml
from intakt.ledger import catalog


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def reasons(place):
    return {(field, text): reason for _, field, text, reason in place.skips()}


def test_a_row_without_a_required_value_is_skipped_whole(place):
    place.declare("{columns: {id: integer, kg: {type: numeric, required: true, min: 0}}}")
    assert counts(place.load("id,kg\n1,2\n2,\nx,heavy\n4,-1\n5,NA\n")) == {"new": 1, "skipped": 4}
    assert [skip[3] for skip in place.skips()] == ["missing_required", "not_a_number", "below_min", "missing_required"]


def test_ranges_are_exact_and_include_their_bounds(place):
    place.declare("""# block style
columns:
  kg: {type: numeric, min: 0.1, max: 100}
  n: {type: integer, min: 0.5, max: 1e12}
  at: {type: timestamptz, min: 2025-01-01T00:00:00+01:00, max: 2025-01-02T00:00:00Z}
  day: {type: date, max: 2025-02-01}
""")
    place.load("""kg,n,at,day
0.1,1,2024-12-31T23:00:00Z,01/02/2025
100.00,7,2025-01-02T05:00:00+05:00,31/01/2025
0.09999999999999999999,0,2024-12-31T22:59:59.9Z,02/02/2025
100.00000000000000000001,,2025-01-02T00:00:00.5Z,
""")
    assert place.rows("select count(kg), count(n), count(at), count(day) from t where _position < 4") == [(2, 2, 2, 2)]
    assert sorted(reasons(place).values()) == ["above_max"] * 3 + ["below_min"] * 3


def test_allowed_values_compare_as_their_type_does(place):
    place.declare(
        "{columns: {sex: {allowed: [F, no]}, score: {type: numeric, allowed: [1.5, 2]}, pen: {allowed: [1, A]}}}"
    )
    place.load("sex,score,pen\nF,1.50,1\nno,2.0,1\nf,3,2\n,,\nF,,\n")
    assert reasons(place) == dict.fromkeys([("sex", "f"), ("score", "3"), ("pen", "2")], "not_allowed")
    assert counts(place.load("sex,score,pen\nF,2,A\n")) == {"new": 1}


def test_a_sized_numeric_never_rounds(place):
    place.declare("{key: id, columns: {kg: 'numeric(5,2)'}}")
    place.load("id,kg\n1,999.99\n2,1.500\n3,1.239\n4,1000\n5,-0.01\n")
    assert place.texts("kg") == ["999.99", "1.50", None, None, "-0.01"]
    assert reasons(place) == {("kg", "1.239"): "inexact", ("kg", "1000"): "out_of_range"}
    assert counts(place.load("id,kg\n2,1.5\n")) == {"unchanged": 1}


def test_a_column_takes_a_field_of_another_name(place):
    place.declare("{key: cow, columns: {cow: {source: [Animal No., Tier]}, Yield (kg): numeric, fat_pct: numeric}}")
    place.load("Animal No.,Yield (kg),Fat (pct)\n1,2,3\n")
    place.load("TIER,yield_kg,fat_pct\n2,3,4\n")
    assert list(place.types()) == ["cow", "yield_kg", "fat_pct"]
    assert place.texts("cow", "yield_kg", "fat_pct") == [("1", "2", "3"), ("2", "3", "4")]


def test_an_existing_column_follows_its_renamed_field(place):
    place.load("Id,Weight\n1,2\n", key="id")
    place.declare("{columns: {weight: {source: Body Mass}}}")
    assert counts(place.load("Id,Body Mass\n1,2\n")) == {"unchanged": 1}
    assert counts(place.load("Id,Weight\n1,2.0\n")) == {"unchanged": 1}


def test_a_load_neither_renames_nor_retypes(place):
    place.load("Id,Weight\n1,2\n", key="id")
    place.declare("{columns: {kg: {source: weight}}}")
    assert "rename weight kg" in place.load("Id,Weight\n1,3\n").error
    place.declare("{columns: {weight: text}}")
    assert "is numeric, not text" in place.load("Id,Weight\n1,3\n").error
    assert place.types() == {"id": "bigint", "weight": "numeric"} and place.texts("weight") == ["2"]


def test_ignored_fields_leave_no_column_skip_or_change(place):
    place.declare("{key: id, ignore: [exported_at, ID, cost_eur]}")
    assert counts(place.load("id,ID,ExportedAt,Cost (EUR)\n1,a,noon,3\n")) == {"new": 1}
    assert counts(place.load("id,ID,ExportedAt,Cost (EUR)\n1,b,dusk,4\n")) == {"unchanged": 1}
    assert list(place.types()) == ["id"]


def test_a_constant_does_not_follow_the_habits_of_the_file(place):
    place.declare("{key: [farm, id], columns: {farm: {constant: '007'}, factor: {constant: 1.500}}}")
    place.load("id;kg\n1;2,5\n", options={"decimal": ","})
    place.load("id;kg\n2;1.250,5\n")
    assert place.texts("farm", "factor", "kg") == [("007", "1.500", "2.5"), ("007", "1.500", "1250.5")]


def test_a_column_from_the_files_name_may_be_in_the_key(place):
    place.declare(r"{key: [day, id], columns: {day: {type: date, from_file_name: '_(\d{8})\.'}}}")
    for day in ("20250403", "20250404"):
        assert counts(place.load("id,v\n1,a\n", name=f"x_19990101.d/milk_{day}.csv")) == {"new": 1}
    assert counts(place.load("id,v\n1,b\n", name="again_20250403.csv")) == {"changed": 1}
    assert place.texts("day", "v") == [("2025-04-04", "a"), ("2025-04-03", "b")]
    assert "'milk.csv' does not match" in place.load("id,v\n1,c\n", name="milk.csv").error


def test_paths_reach_into_nested_values(place):
    place.declare("""# block style
key: id
new_fields: freeze
columns:
  id: {path: cow.id}
  lon: {path: "position.coordinates[0]"}
  dotted: {path: 'cow."a.b"'}
  tags: {path: cow.tags}
  first_tag: {path: "cow.tags[0]"}
  code: {type: integer, path: cow.ear_code}
""")
    first = '{"cow": {"id": 1, "a.b": "x", "tags": ["a"], "earCode": 7}, '
    first += '"position": {"coordinates": [0.10000000000000000001]}}\n'
    others = {"cow": {"id": 2, "tags": "b", "earCode": "seven"}, "position": 5}, {"cow": None}
    assert counts(place.load(first + lines(*others), name="x.jsonl")) == {"new": 2, "skipped": 1, "skipped_values": 1}
    assert place.texts("id", "lon", "dotted", "tags", "first_tag", "code") == [
        ("1", "0.10000000000000000001", "x", '["a"]', "a", "7"),
        ("2", None, None, '"b"', "b", None),
    ]
    report = place.load(lines({"cow": {"id": 3}}), name="y.jsonl")
    assert "not in the delivery, so NULL in its records: lon" in report.notices


def test_paths_read_json_in_a_text_field_and_may_copy_a_plain_one(place):
    place.declare("{columns: {kg: {path: extra.kg}, as_written: {type: text, path: n}}}")
    place.load('n,extra\n1.50,"{""kg"": 2}"\n2,{broken\n3,"{""kg"": 1, ""kg"": 2}"\n4,"{""Kg"": 1, ""KG"": 2}"\n')
    assert place.texts("as_written", "kg") == [("1.50", "2"), ("2", None), ("3", None), ("4", None)]
    assert [skip[3] for skip in place.skips()] == ["not_json", "repeated_key", "repeated_key"]
    assert place.types()["n"] == "numeric"


def exported(place, name="t"):
    return declaration_yaml(catalog.existing_table(place.session(), name).dataset)


def test_an_inferred_dataset_is_written_out_to_edit(place):
    place.load("Cow Id,kg,Empty,later\n1,2.5,,\n", "raw.milk", key="Cow Id")
    assert exported(place, "raw.milk").splitlines() == [
        "datasets:",
        "  raw.milk:",
        "    key: [cow_id]",
        "    mode: upsert",
        "    columns:",
        "      cow_id: {type: bigint, source: Cow Id}",
        "      kg: numeric",
        "      empty: {source: Empty}",
        "      later: {}",
    ]


def test_what_is_written_out_declares_the_same_dataset(place):
    place.declare(r"""# block style
key: [_feed, farm, Id]
mode: snapshot
version: At
shared: true
on_remove: retire
partition: {month: At}
max_skips: 0
ignore: [x]
columns:
  farm: {from_file_name: '^(\w+)'}
  kg: {type: 'numeric(5,2)', min: 0, required: true}
  sex: {allowed: ['no', 'null', '~'], source: [Sex, Gender]}
""")
    header = f"Id,At,kg,Sex,x,null,~,yes,name,Name,a: b #c,{'é' * 40},Empty,,1.10\n"
    row = "1,2025-01-01 10:00:00,1.5,null,1,2,3,true,a,b,c,d,,e,2025-01-01\n"
    assert counts(place.load(header + row)) == {"new": 1}
    text, types = exported(place), place.types()
    place.file("intakt.yaml", text)
    again = place.load(header + row + "\n")
    assert (again.status, again.notices, counts(again)) == ("unchanged", [], {"unchanged": 1})
    assert (exported(place), place.types()) == (text, types)
    place.file("intakt.yaml", text.replace("  t:", "  u:"))
    assert counts(place.load(header + row, "u")) == {"new": 1}
    assert place.types("u") == types and place.texts(*types, dataset="u") == place.texts(*types)


def test_the_declaration_in_the_manual_loads_a_file(place):
    page = (ROOT / "docs/reference/datasets.md").read_text(encoding="utf-8")
    place.file("intakt.yaml", re.search(r"```yaml\n(datasets:\n  milkings.*?)```", page, re.DOTALL)[1])
    record = {"CowNo": 7, "started": "2025-04-03 05:00", "kg": 12.5, "side": "left", "sample": {"fat": 4.1}}
    report = place.load(lines({**record, "exportedAt": "noon"}), "milkings", name="north_1.jsonl")
    assert (counts(report), report.notices) == ({"new": 1}, [])
    stored = place.texts("farm", "cow", "kg", "fat", "system", dataset="milkings")
    assert stored == [("north", "7", "12.50", "4.1", "parlour 2")]


def test_a_field_is_still_examined_where_a_text_column_only_shares_its_name(place):
    place.declare("{columns: {kg: {type: text, source: note}, weight: {type: numeric, source: kg}, tag: text}}")
    place.load('kg,note,tag\n"1,5",x,1.5\n')
    assert place.texts("weight", "kg", "tag") == [("1.5", "x", "1.5")]
