import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.documents import content_of, original, read

from intakt.errors import InputError
from intakt.formats.json.flat_lines import flat_batch
from intakt.formats.json.lines import JsonLines
from intakt.schema import jsontext, objects
from intakt.schema.options import Options
from intakt.schema.reading import Reading


def test_a_bad_line_costs_only_itself():
    content = '# saved\r\n{"a":1}\r\n\r\n{"a":2,,}\r[3]\n\ufeff{"a":"x\u2028y"} \n{"a":5},\n{"a":6'
    found = read("x.jsonl", content)
    assert (found.rows, found.positions) == ([{"a": "1"}, {"a": "x\u2028y"}, {"a": "5"}], [2, 6, 7])
    assert found.skips == [
        (1, "not_json", "# saved"),
        (4, "not_json", '{"a":2,,}'),
        (5, "not_an_object", "[3]"),
        (8, "not_json", '{"a":6'),
    ]
    assert original("x.jsonl", content, 2) == ("line 2", '{"a":1}')


def test_a_file_with_no_object_is_refused():
    with pytest.raises(InputError, match="--format"):
        read("x.jsonl", "a,b\n1,2\n")


def by_field_and_kind(batch):
    return {(values.field, values.kind): values.texts.to_list() for values in batch.columns}


TRICKY = st.lists(st.sampled_from([*'",:{}\\ a\n\0é', ',"a":', ', "b": ', "null"]), max_size=5).map("".join)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TRICKY


@settings(max_examples=60)
@given(
    st.lists(st.tuples(SCALARS, SCALARS, SCALARS), min_size=1, max_size=4),
    st.sampled_from([(",", ":"), (", ", ": ")]),
    st.booleans(),
)
def test_flat_lines_give_what_the_decoder_gives(rows, separators, escaped):
    records = [dict(zip(["a", "b", "c (.*), x"], row, strict=True)) for row in rows]
    lines = [json.dumps(record, separators=separators, ensure_ascii=escaped) for record in records]
    decoded = objects.batch_of(range(len(lines)), list(map(jsontext.loads, lines)), Reading("x", Options()))
    if any(isinstance(value, str) and value.endswith(separators[0]) for row in rows for value in row):
        assert flat_batch(0, lines) is None
    else:
        assert by_field_and_kind(flat_batch(0, lines)) == by_field_and_kind(decoded)


@pytest.mark.parametrize(
    ("odd", "row", "reason"),
    [
        ('{"b":"y","a":2}', {"a": "2", "b": "y"}, None),
        ('{"a":[2],"b":"\\ud83d\\ude00"}', {"a": "[2]", "b": "😀"}, None),
        ('{"a":2,"b":"y","a":3}', {"b": "y"}, "repeated_key"),
        ('{"a":2,"b":"\\ud83d"}', {"a": "2"}, "broken_unicode"),
        ('{"a":02,"b":"y"}', None, "not_json"),
    ],
)
def test_one_odd_line_among_flat_ones(odd, row, reason):
    found = read("x.jsonl", '{"a":1,"b":"x"}\n' * 300 + odd)
    assert found.rows == [{"a": "1", "b": "x"}] * 300 + [row] * bool(row)
    assert [skip[:2] for skip in found.skips] == [(301, reason)] * bool(reason)


def test_a_key_repeated_on_every_line_is_never_last_wins():
    assert len(read("x.jsonl", '{"a":1,"a":2}\n' * 300).skips) == 300


def test_sparse_records_make_small_batches_and_too_many_keys_are_refused(monkeypatch):
    monkeypatch.setattr(objects, "BATCH_CELLS", 1000)
    content = content_of("".join(f'{{"k{n % 20}":{n}}}\n' for n in range(300)))
    batches = list(JsonLines().read(content, Reading("x", Options())))
    assert sum(map(len, batches)) == 300
    assert max(len(batch) * len(batch.columns) for batch in batches) <= 1000
    with pytest.raises(InputError, match="1,500 columns"):
        read("x.jsonl", "".join(f'{{"k{n}":1}}\n' for n in range(5000)))
