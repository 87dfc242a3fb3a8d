"""Every masked value has the word `zebra`, or is 4711."""

import json

import pytest
from support import commands
from support.remains import assert_sound, holding, reads, restored
from support.samples import WRITERS, zipped

from intakt import IntaktError, LoadError, RemnantsError, SchemaError, UsageError

MASKED = "{key: [mail], columns: {pin: {mask: drop}, mail: {mask: hash}}}"
NAMES, ROWS = ["id", "Mail", "PIN"], [(1, "zebra@a.org", "zebra1"), (2, "zebra@b.org", "zebra2")]
TEXT = "id,mail,pin\n1,zebra@a.org,zebra1\n2,zebra@b.org,zebra2\n"
LONG = pytest.mark.long


def hidden(place):
    return holding(place, "zebra") == []


@pytest.mark.parametrize("name", [pytest.param(each, marks=[LONG] * (each not in ("csv", "json"))) for each in WRITERS])
def test_no_format_stores_a_masked_value_and_a_hash_is_the_same_in_each(place, new_database, name):
    place.declare(MASKED)
    sample = WRITERS[name](NAMES, ROWS)
    descriptor = sample.options.protobuf_descriptor
    options = {"protobuf_descriptor_file": place.file("row.desc", descriptor)} if descriptor else {}
    assert place.load(sample.data, name=f"a.{name}", options=options).new == 2
    assert place.load(sample.data, name=f"a.{name}", options=options).status == "duplicate"
    assert place.load("id,mail,pin\n1, zebra@a.org ,zebra9\n", name="b.csv").unchanged == 1
    assert hidden(place) and place.texts("pin") == [None, None] and place.api.why("t", {"id": 2})[0].redacted_sha256
    assert_sound(place, new_database())


def test_a_hash_joins_and_forgetting_takes_the_plain_value(place):
    place.file("intakt.yaml", f"datasets: {{t: {MASKED}, visits: {{columns: {{who: {{mask: hash, references: t}}}}}}}}")
    place.load(TEXT)
    place.load("who,page\nzebra@b.org,home\nzebra@a.org,shop\n,none\n", "visits", name="v.csv")
    assert place.rows("select id, page from t join visits on who = mail") == [(1, "shop"), (2, "home")]
    [(digest,)] = place.rows("select mail from t where id = 1")
    place.api.forget("t", {"mail": "zebra@a.org"})
    place.load(TEXT + "3,c,\n", name="b.csv")
    assert place.texts("id") == ["2", "3"] and holding(place, digest, "shop", "zebra") == []


def test_why_takes_the_plain_value_of_a_hashed_key(place):
    place.declare(MASKED)
    place.load(TEXT)
    assert place.api.why("t", "zebra@b.org")[0].place == place.api.why("t", {"id": 2})[0].place


def test_masks_reach_into_nested_values_and_children(place, new_database):
    place.file(
        "intakt.yaml",
        """
        datasets:
          t: {key: [id], children: {cards: cards}, spread: [home],
              columns: {id: {mask: hash}, mail: {path: contact.mail, mask: hash}, home_door_code: {mask: drop}}}
          cards: {columns: {number: {mask: hash}}}
        """,
    )
    record = {
        "id": "zebra",
        "contact": {"mail": "zebra@a.org", "by": "post"},
        "home": {"door": {"code": "zebra", "side": 1}},
    }
    assert place.load(json.dumps([record | {"cards": [{"number": "zebra", "kind": "gold"}]}]), name="a.json").new
    assert hidden(place) and place.rows("select contact ->> 'mail' = mail, home_door_side from t") == [(True, 1)]
    assert place.rows("select kind from cards join t on t_id = id and number = id") == [("gold",)]
    assert_sound(place, new_database())


def test_a_mask_reaches_into_an_array_that_stands_for_one_object(place):
    place.declare("{columns: {phone: {path: contact.phone, mask: hash}}}")
    report = place.load('{"contact": [{"phone": "zebra1"}, [{"phone": "zebra2"}]]}', name="a.jsonl")
    assert report.new == 1 and hidden(place)


@LONG
def test_a_later_mask_names_a_held_file_that_may_have_the_column_under_another_name(place):
    place.load(TEXT, key="id")
    assert place.load("id,address,pin\n1,zebra@a.org,1\n2,zebra@b.org,2\n", name="held.csv").status == "held"
    place.declare("{columns: {mail: {mask: hash}, pin: {mask: drop}}}")
    with pytest.raises(RemnantsError, match=r"held.csv .* If one of 'address' is that"):
        place.api.apply_masks("t")
    place.declare("{columns: {mail: {mask: hash, source: [mail, address]}}}")
    assert place.api.apply_masks("t").doubts == [] and hidden(place)


def test_skips_and_messages_have_no_masked_value(place):
    place.declare("{key: [id], columns: {pin: {mask: drop}, mail: {mask: hash}}}")
    rows = "".join(f"{n},zebra@{n}.org,zebra\n" for n in range(9))
    report = place.load(
        f"Export for zebra\n\nid,mail,pin\n{rows}9,zebra,zebra,zebra\n,zebra@c.org,zebra\n1,zebra@d.org,1\n"
    )
    assert (report.skipped, report.superseded) == (2, 1) and hidden(place) and "zebra" not in repr(report)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", "id,mail,pin\n3,zebra@c.org,zébra\n".encode("cp1252"), "cannot be masked"),
        ("a.json", '[{"id": 3, "mail": "zebra", ', "cannot be masked"),
        ("a.csv", "id,mail,secret\n3,x,zebra\n", "no value for the masked column pin"),
        ("a.csv", "3,zebra@c.org,zebra\n", "no value for the masked column"),
        ("a.jsonl", '{"id": 3, "mail": "x", "secret": "zebra"}', "no value for the masked column pin"),
        ("a.json", '[{"mail": "x", "pin": 1}, {"mail": "y", "pin_code": "zebra"}]', "If one of 'pin_code' is that"),
        ("a.zip", zipped({"a.csv": TEXT, "b.csv": "id,mail,secret\n3,x,zebra\n"}), "If one of 'secret' is that"),
        ("pin=4711/a.csv", "id,mail\n3,zebra\n", "a name cannot be masked"),
    ],
)
def test_a_file_that_cannot_be_masked_is_refused_and_not_stored(place, name, content, words):
    place.declare(MASKED)
    place.load(TEXT)
    report = place.load(content, name=name)
    assert report.status == "failed" and words in report.error and hidden(place)
    assert place.execute("select count(*) from intakt_ledger.deliveries") == [(1,)]


def test_records_may_lack_a_masked_field_unless_a_new_one_stands_in_its_place(place):
    place.declare("{key: [id], partial: true, columns: {mail: {mask: hash}}}")
    place.api.load([{"id": 1, "size": 1}], "t")
    [second] = place.api.load([{"id": 1, "mail": "zebra", "colour": "red"}, {"id": 2, "colour": "blue"}], "t")
    assert second.new == 1 and place.api.load([{"id": 3, "colour": "red"}], "t")[0].new == 1
    for renamed in ("e_mail", "contact"):
        with pytest.raises(LoadError, match=f"one of '{renamed}' is that"):
            place.api.load([{"id": 4, "mail": "zebra"}, {"id": 5, renamed: "zebra", "size": 1}], "t")
    place.declare("{key: [id], partial: true, columns: {mail: {mask: hash}, weight: numeric}}")
    assert place.api.load([{"id": 6, "weight": 1}], "t")[0].new == 1 and hidden(place)


@pytest.mark.parametrize(
    ("declared", "shape"),
    [
        ("{t: {key: [id], columns: {phone: {path: contact.phone, mask: drop}}}}", lambda inner: inner),
        ("{t: {columns: {contact: jsonb, phone: {path: contact.phone, mask: drop}}}}", lambda inner: inner),
        ("{t: {key: [id], spread: [contact], columns: {contact_phone: {mask: hash}}}}", lambda inner: inner),
        ("{t: {key: [id], children: {contact: c}}, c: {columns: {phone: {mask: drop}}}}", lambda inner: [inner]),
    ],
    ids=["path", "declared", "spread", "child"],
)
def test_a_masked_key_that_is_renamed_inside_a_nested_value_is_refused(place, declared, shape):
    def load(id_, **inner):
        return place.load(json.dumps({"id": id_, "contact": shape(inner)}), name=f"{id_}.jsonl")

    place.file("intakt.yaml", f"datasets: {declared}")
    for report in (
        load(1, phone="zebra", city="Bonn"),
        load(2, city="Kiel"),
        load(3, phone="zebra", city="A", floor=2),
    ):
        assert report.new, report.error
    assert "one of 'contact.mobile' is that" in load(4, mobile="zebra", city="Ulm").error and hidden(place)


@pytest.mark.parametrize(
    ("moved", "named"),
    [
        ({"contact": {"phone": "1", "mail": "zebra"}}, "contact.mail"),
        ({"contact": {"phone": "1"}, "email": "zebra"}, "email"),
        ({"mail": "a", "contact": {"city": "Bonn"}, "mobile": "zebra"}, "mobile"),
        ({"mail": "a", "contact": {"home": {"phone": "zebra"}}}, "contact.home.phone"),
        ({"mail": "a", "other": {"n": 1, "phone": "zebra"}}, "other.phone"),
        ({"mail": "a", "contact": "zebra"}, None),
    ],
)
def test_a_masked_field_that_moves_to_another_level_is_not_stored(place, moved, named):
    place.declare("{key: [id], columns: {mail: {mask: hash}, phone: {path: contact.phone, mask: hash}}}")
    contact = {"phone": "zebra", "city": "Bonn", "home": {"floor": 1}}
    place.load(
        json.dumps({"id": 1, "mail": "zebra", "email": None, "contact": contact, "other": {"n": 1}}), name="a.jsonl"
    )
    error = place.load(json.dumps({"id": 2, **moved}), name="b.jsonl").error
    assert (f"one of '{named}' is that" in error if named else not error) and hidden(place)


def test_records_of_several_shapes_need_no_answer_where_none_can_be_the_masked_field(place):
    place.declare("{key: [id], columns: {mail: {mask: hash}, counts: jsonb}}")
    rows = [{"id": 1, "mail": "zebra@a.org"}, {"id": 2, "age": 4, "counts": {"monday": 1}}]
    assert place.load(json.dumps(rows), name="a.json").new == 2
    assert place.load(json.dumps([{"id": 3, "counts": {"tuesday": 1}}]), name="b.json").new == 1


@pytest.mark.parametrize(
    "source",
    [
        "{type: database, url: 'sqlite:///a.db', table: t, cursor: Mail}",
        "{type: http, url: 'http://127.0.0.1:1/', incremental: {field: mail, param: after}}",
    ],
)
def test_a_cursor_cannot_be_of_a_masked_column(place, source):
    place.file("intakt.yaml", f"datasets: {{t: {MASKED}}}\nfeeds: {{f: {{into: t, source: {source}}}}}")
    assert "which is masked" in commands.refusal(place, "run", "--once", status=2)


def test_a_mask_stays_without_its_declaration_and_a_missing_or_other_key_stops_the_load(
    place, monkeypatch, new_database
):
    place.declare(MASKED)
    place.load(TEXT)
    (place.folder / "intakt.yaml").unlink()
    key = (file := place.home / "mask.key").read_text()
    assert holding(place, key.strip()) == [] and file.stat().st_mode & 0o077 == 0
    file.unlink()
    more = "id,mail,pin\n3,zebra@c.org,zebra3\n"
    assert "is missing" in place.load(more, name="b.csv").error and not file.exists()
    monkeypatch.setenv("INTAKT_MASK_KEY", "another" * 8)
    assert "not the one here" in place.load(more, name="b.csv").error
    monkeypatch.setenv("INTAKT_MASK_KEY", key)
    assert place.load(more, name="b.csv").new == 1 and hidden(place)
    monkeypatch.delenv("INTAKT_MASK_KEY")
    assert "is missing" in assert_sound(place, new_database()).load(TEXT + "4,d,\n", name="c.csv").error


def test_the_same_file_gives_an_unmasked_dataset_its_plain_values(place, new_database):
    place.declare(MASKED)
    place.load(TEXT)
    place.load(TEXT, "plain")
    assert place.texts("pin", dataset="plain") == ["zebra1", "zebra2"] and place.texts("pin") == [None, None]
    assert_sound(place, new_database())


def test_a_file_that_failed_before_the_mask_was_declared_is_masked_when_it_comes_again(place):
    assert place.load(TEXT, key="nothing").status == "failed"
    place.declare(MASKED)
    assert place.load(TEXT).new == 2 and hidden(place)


@LONG
def test_a_later_mask_is_applied_to_records_history_and_files(place, new_database, databases):
    place.declare("{key: [id], ignore: [note], columns: {age: integer}}")
    head = "id,mail,age,pin,note\n"
    place.load(
        head + "47110001,zebra@a.org,30,zebra1,zebra\n47110002,zebra@b.org,x,zebra2,zebra\n,zebra@c.org,1,zebra,zebra\n"
    )
    backup = restored(place, databases)
    place.load(head + "47110001,zebra@d.org,31,zebra3,zebra\n", name="b.csv")
    place.load(b"PK\x03\x04zebra", name="broken.xlsx")
    place.execute("create view mine as select id, age from t")
    before = reads(place, "select age, _delivery, _position from t")
    place.declare(
        "{columns: {age: integer, id: {mask: hash}, mail: {mask: hash}, pin: {mask: drop}, note: {mask: drop}}}"
    )
    with pytest.raises(SchemaError, match="--apply-masks"):
        place.load(head + "3,zebra,1,1,1\n", name="c.csv")

    said = commands.run(place, "schema", "t", "--apply-masks", "--yes").stderr

    assert "3 raw files" in said and "broken.xlsx" in said and holding(place, "zebra", "4711000") == []
    assert reads(place, "select age, _delivery, _position from t").items() >= before.items()
    assert place.load(head + "47110002,zebra@b.org,,zebra5,zebra\n", name="c.csv").unchanged == 1
    assert ("age", "x") in [skip[1:3] for skip in place.skips()] and len(place.rows("select * from mine")) == 2
    query = "select id, mail, age, pin, _delivery from t"
    assert place.api.verify(deep=True).problems == []
    for other in (type(place)(place.folder, new_database()), backup):
        report = other.api.rebuild()
        assert (report.stopped, report.differing) == (None, []) and other.api.verify(deep=True).problems == []
        assert reads(other, query) == reads(place, query) and holding(other, "zebra", "4711000") == []


@pytest.mark.parametrize(
    "columns", ["{mail: {mask: hash}}", "{mail: {mask: drop}}", "{mail: {path: contact.mail, mask: hash}}"]
)
def test_a_later_mask_that_changes_no_type_is_applied_too(place, databases, columns):
    field = '"contact": {"mail": "%s"}' if "path" in columns else '"mail": "%s"'
    place.declare("{columns: {mail: {path: contact.mail}}}" if "path" in columns else "{}")
    for number in range(2):
        place.load(f'{{"id": 1, {field % f"zebra{number}"}}}', name=f"{number}.jsonl", key="id")
    backup = restored(place, databases)
    place.declare(f"{{columns: {columns}}}")
    place.api.apply_masks("t")
    assert backup.api.rebuild().stopped is None and holding(place, "zebra") == holding(backup, "zebra") == []


@pytest.mark.parametrize(
    ("declaration", "words"),
    [
        ("{key: [a], columns: {a: {mask: drop}}}", "mask: hash"),
        ("{columns: {a: {mask: hash, type: date}}}", "a hash is text"),
        ("{columns: {a: {mask: drop, required: true}}}", "Leave its rules out"),
        ("{columns: {a: {mask: hash, from_file_name: x}}}", "cannot have a mask"),
        ("{key: [b], version: a, columns: {a: {mask: hash}}}", "orders its records"),
        ("{columns: {a: {mask: drop}, b: {path: a.b}}}", "masked as a whole"),
        ("{columns: {a: {mask: blur}}}", "mask"),
    ],
)
def test_a_mask_that_cannot_work_is_refused(place, declaration, words):
    place.declare(declaration)
    with pytest.raises(UsageError, match=words):
        place.load("a,b\n1,2\n")


def test_a_drop_takes_the_files_along_when_asked(place, new_database):
    place.load(TEXT + "3,zebra,zebra,zebra\n", key="id")
    place.load(TEXT.replace("zebra", "other"), "kept", name="k.csv")
    commands.run(place, "schema", "t", "--drop", "--yes")
    assert not hidden(place)
    commands.run(place, "schema", "t", "--drop", "--with-files", "--yes")
    assert hidden(place) and len(place.texts("id", dataset="kept")) == 2
    assert_sound(place, new_database())
    assert place.load(TEXT + "3,zebra,zebra,zebra\n", key="id").new == 2 and place.api.verify(deep=True).sound
    with pytest.raises(IntaktError, match="no dataset"):
        place.api.drop_with_files("never")


@pytest.mark.parametrize(
    ("column", "first", "later"),
    [
        ("{mask: drop}", '{"id": 1, "pin": "zebra1"}', '{"id": 2, "pin": " ", "secret": "zebra2"}'),
        (
            "{path: c.pin, mask: hash}",
            '{"id": 1, "c": {"pin": "zebra"}}',
            '{"id":2, "c": {"pin":null, "s": "zebra"}}',
        ),
    ],
)
def test_a_renaming_that_leaves_the_old_field_empty_is_refused(place, column, first, later):
    place.declare(f"{{key: [id], columns: {{pin: {column}}}}}")
    place.load(first, name="a.jsonl")
    assert "no value for the masked column pin" in place.load(later, name="b.jsonl").error
    assert place.load(first.replace("1,", '3, "town": "X",'), name="c.jsonl").new == 1 and hidden(place)


@pytest.mark.parametrize("old", ["", pytest.param('"pin": "", ', marks=LONG)])
def test_a_later_mask_doubts_a_field_that_stood_in_its_place_until_that_is_masked_too(place, old):
    place.load(TEXT, key="id")
    both = '{"id": 3, "mail": "c@d.org", "code": "zebra3"}\n{"id": 4, "mail": "e@f.org", "pin": "zebra4"}'
    assert place.load(both.replace('"code"', old + '"code"'), name="b.jsonl").new == 2
    place.declare("{key: [id], columns: {pin: {mask: drop}, mail: {mask: hash}}}")
    with pytest.raises(RemnantsError, match="'code' came only in rows that lack the masked column pin"):
        place.api.apply_masks("t")
    place.declare("{key: [id], columns: {pin: {mask: drop}, mail: {mask: hash}, code: {mask: drop}}}")
    place.api.apply_masks("t")
    assert hidden(place)


def test_a_repeated_column_a_plain_item_and_a_whole_float_are_masked_alike(place):
    place.file(
        "intakt.yaml",
        "datasets: {t: {key: [id], children: {cards: cards}, columns: {pin: {mask: hash}}}, "
        "cards: {columns: {code: {mask: drop}}}}",
    )
    place.load('{"id": 1, "pin": 4711.0, "cards": [{"code": "zebra1"}, "zebra2"]}', name="a.jsonl")
    place.load("id,pin,pin\n2,4711,zebra3\n")
    assert hidden(place) and len(set(place.rows("select pin from t"))) == 1


def test_a_dataset_that_an_adapter_fills_refuses_a_mask(place):
    place.file("intakt.yaml", "datasets: {dairy.observations: {columns: {number: {mask: drop}}}}")
    with pytest.raises(UsageError, match="only the adapter dairy"):
        place.api.load(place.file("a.csv", TEXT), adapter="dairy.delpro_report", tenant="hill")
