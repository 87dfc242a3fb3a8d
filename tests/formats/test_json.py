import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.documents import original, read, share_read_for_first_batch

from intakt import limits
from intakt.errors import InputError
from intakt.formats import text
from intakt.formats.json import cursor as json_cursor
from intakt.schema import jsontext, objects

TWO = [{"a": "1"}, {"a": "2"}]


@pytest.mark.parametrize("name", ["x.json", "x.jsonl", "-"])
@pytest.mark.parametrize(
    "content",
    [
        '[{"a":1},{"a":2}]',
        '\ufeff[\r\n  {"a": 1},\r\n  {"a": 2}\r\n]\r\n',
        '{"a":1}\n{"a":2}\n',
        '{\n  "a": 1\n}\n{\n  "a": 2\n}\n',
        '[{"a":1}]\n[]\n[{"a":2}]\n',
    ],
)
def test_the_shape_decides_whatever_the_name_says(name, content):
    assert read(name, content).rows == TWO


@pytest.mark.parametrize("content", ['{"a":1}{"a":2}', '{"a":1}\n{\n"a":2}', '\x1e{"a":1}\n\x1e{"a":2}\n'])
def test_objects_one_after_another(content):
    assert read("x.json", content).rows == TWO


def test_lines_in_a_json_file_are_read_as_lines():
    found = read("x.json", '{"a":1}\n{"a":\n\n{"a":2}\n')
    assert (found.format, found.rows, found.positions) == ("jsonl", TWO, [1, 4])
    assert found.skips == [(2, "not_json", '{"a":')]


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("data.items", '{"n":[[{}]],"data":{"items":[{"a":1},{"a":2}],"z":0}}'),
        ("$.pages[*].items", '{"pages":[{"items":[{"a":1}]},{"items":null},{"items":{"a":2}}]}'),
        ('"a.b"[1]', '{"a.b":[{"a":0},[{"a":1},{"a":2}]]}'),
        ("items", '{"items":[{"a":1}]}\n{"items":[{"a":2}]}\n'),
    ],
)
def test_records_under_a_path(path, content):
    assert read("x.json", content, records_path=path).rows == TWO
    assert read("x.jsonl", content, records_path=path).rows == TWO


def test_what_lies_beside_the_path_is_named():
    assert "count, next" in read("x.json", '{"count":0,"items":[],"next":null}', records_path="items").notices


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"rows":[],"n":1}', "it has rows, n"), ("[]", "an array"), ('{"items":[],"items":[{}]}', "twice")],
)
def test_a_path_that_leads_nowhere_or_to_two_places(content, message):
    with pytest.raises(InputError, match=message):
        read("x.json", content, records_path="items")


def test_a_wrapper_stays_one_record_and_the_notice_gives_the_path():
    found = read("x.json", '{"ok":true,"result":{"the.rows":[{"a":1},{"a":2}]}}')
    assert found.rows == [{"ok": "true", "result": '{"the.rows":[{"a":1},{"a":2}]}'}]
    assert '--records-path result."the.rows"' in found.notices
    assert not read("x.json", '{"tags":["a"]}').notices


def test_a_document_cut_anywhere_is_refused():
    whole = '{"n":1,"items":[{"a":-1.5e3,"b":"\\u00e9"},{"a":[true,null]}],"z":12}'
    for end in range(len(whole)):
        for options in ({}, {"records_path": "items"}):
            with pytest.raises(InputError, match=r"cut short|not valid JSON|empty"):
                read("x.json", whole[:end], **options)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"a":1},\n {"a":2},\n]', "a comma has nothing after it at line 3, column 1"),
        ('// saved\n[{"a":1}]', "no comments"),
        ('[{"a":1}\n {"a":2}]', "line 2, column 2"),
        ('[{"a":1},{"a":"x', "cut short"),
        ("[1,2]", "none of its records is a JSON object"),
        ('[{"a":"ü"}]'.encode("cp1252"), "--encoding"),
    ],
)
def test_a_refusal_names_the_cause(content, message, monkeypatch):
    monkeypatch.setattr(json_cursor, "WINDOW", 3)
    with pytest.raises(InputError, match=message):
        read("x.json", content)


LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=20)
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=6)


@settings(max_examples=60)
@given(st.lists(VALUES, max_size=5), st.integers(1, 20), st.sampled_from([None, 1]), st.booleans())
def test_values_are_the_same_wherever_the_window_ends(values, window, indent, escaped):
    written = json.dumps(values, indent=indent, ensure_ascii=escaped)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_cursor, "WINDOW", window)
        cursor = json_cursor.Cursor([written])
        assert [cursor.value()[0] for _ in cursor.items()] == jsontext.loads(written)


def test_records_come_before_the_document_is_read(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 1000)
    monkeypatch.setattr(objects, "BATCH_ROWS", 10)
    content = '{"items":[' + '{"a":1},' * 50_000 + "{}]}"
    assert share_read_for_first_batch("x.json", content, records_path="items") < 0.1


def test_limits(monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 1000)
    monkeypatch.setattr(json_cursor, "WINDOW", 64)
    wrapper = '{"other":[' + "[1]," * 1000 + '0],"items":[' + '{"a":1},' * 1000 + "{}]}"
    assert len(read("x.json", wrapper, records_path="items").rows) == 1001
    with pytest.raises(InputError, match=r"larger than the limit.*--records-path"):
        read("x.json", wrapper)
    monkeypatch.undo()
    for depth in (limits.NESTING + 1, 50_000):
        with pytest.raises(InputError, match="nested deeper"):
            read("x.json", '[{"a":' + "[" * depth + "]" * depth + "}]")


def test_the_original_is_the_records_own_text():
    content = '{"d": [ {"a": 1.50}, 7,\n {"a":\n 2} ]}'
    assert original("x.json", content, 3, records_path="d") == ("record 3", '{"a":\n 2}')
    assert original("x.json", content, 4, records_path="d")[1] is None


def test_values_arrive_exactly_or_are_skips(place):
    content = """[
        {"id": 1, "n": 0.10000000000000000001, "doc": {"big": 40000000000000000001, "kg": 1.50}, "s": "007"},
        {"id": 2, "n": 1, "n": 2, "doc": {"k": 1, "k": 2}, "s": "x", "s": "x"},
        null
    ]"""
    report = place.load(content, name="x.json")
    assert (report.read, report.new, report.skipped, report.skipped_values) == (3, 2, 1, 2)
    assert place.texts("n", "doc", "s") == [
        ("0.10000000000000000001", '{"kg": 1.50, "big": 40000000000000000001}', "007"),
        (None, None, "x"),
    ]
    assert place.skips() == [
        (2, "doc", '{"k":[1,2]}', "repeated_key"),
        (2, "n", "[1,2]", "repeated_key"),
        (3, None, "null", "not_an_object"),
    ]


def test_an_array_under_the_other_suffix_is_traced_and_a_cut_one_writes_nothing(place):
    assert place.load('[\n{"id":1},\n{"id":2}\n]', name="x.jsonl", key="id").new == 2
    (found,) = place.api.why("t", {"id": 2})
    assert (found.place, found.original) == ("record 2", '{"id":2}')
    assert place.load('[\n{"id":3},\n{"id":4}\n', name="y.jsonl").status == "failed"
    assert place.texts("id") == ["1", "2"]
