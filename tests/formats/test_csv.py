import csv
import io
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.delimited import content_of, read

from intakt import limits
from intakt.errors import InputError
from intakt.formats import text
from intakt.formats.delimited.reader import Delimited

CELLS = st.text("ab1 é牛,;\t|\"'\\\r\n\0\x0b\x85\u2028\ufeff#", max_size=5)
BLOCK_SIZES = st.sampled_from([2, 7, 30, text.BLOCK_CHARACTERS])
CLEAN = [["1", "Ada", "30.5"], ["2", "Bo Peep", None]]


def in_blocks_of(size):
    return patch.object(text, "BLOCK_CHARACTERS", size)


@settings(max_examples=150)
@given(
    st.integers(1, 4).flatmap(lambda width: st.lists(st.lists(CELLS, min_size=width, max_size=width), max_size=6)),
    st.sampled_from(",;\t|^ "),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    BLOCK_SIZES,
)
def test_what_the_csv_module_writes_reads_back(rows, delimiter, quoting, line_end, size):
    if quoting == csv.QUOTE_MINIMAL:  # the module does not quote padding, which then is not part of the value
        rows = [[cell.strip(" \t") for cell in row] for row in rows]
    rows = [row for row in rows if any(row)]
    written, lines = "", []
    for row in [[f"col{n}" for n in range(len(rows[0]) if rows else 2)], *rows]:
        record = io.StringIO()
        csv.writer(record, delimiter=delimiter, quoting=quoting).writerow(row)
        lines.append(len(text.LINE_END.findall(written)) + 1)
        written += record.getvalue().removesuffix("\r\n") + line_end
    with in_blocks_of(size):
        table = read(written, delimiter=delimiter, header_line=1, quotes="double")
    empty = "" if quoting == csv.QUOTE_ALL else None
    assert table.rows == [[cell or empty for cell in row] for row in rows]
    assert (table.lines, table.skips) == (lines[1:], [])


@settings(max_examples=120)
@given(st.text('xx,,"" \n\n\r', max_size=30), BLOCK_SIZES, st.sampled_from(["skip", "pad"]))
def test_broken_text_loses_nothing_and_reads_alike_in_any_blocks(body, size, short_rows):
    options = {"delimiter": ",", "header_line": 1, "short_rows": short_rows, "unnamed_column": "none"}
    whole = read("a,b\n" + body, **options)
    with in_blocks_of(size):
        pieces = read("a,b\n" + body, **options)
    assert pieces[:4] == whole[:4]
    kept = [cell or "" for row in whole.rows for cell in row] + [original for _, _, original in whole.skips]
    assert "".join(kept).count("x") == body.count("x")


@pytest.mark.parametrize(
    "saved",
    [
        "id,name,kg\n1,Ada,30.5\n2,Bo Peep,",
        "id;name;kg\r\n1;Ada;30.5\r\n2;Bo Peep;\r\n",
        "id\tname\tkg\r1\tAda\t30.5\r2\tBo Peep\t\r",
        "id|name|kg\n1|Ada|30.5\r\n2|Bo Peep|\r",
        "\ufeffid,name,kg\n1,Ada,30.5\n2,Bo Peep,\n",
        " id , name\t, kg \n 1 , Ada ,30.5\n2,\tBo Peep, \n",
        'id, "name", kg\n1, "Ada" , "30.5"\n2, "Bo Peep",\n',
        "\n\nid,name,kg\n,,\n1,Ada,30.5\n , ,\n2,Bo Peep,\n,,\n",
        "id,name,kg\n\n1,Ada,30.5\n  \n2,Bo Peep,\n\n\n",
        "id,name,kg\n1,Ada,30.5,\n2,Bo Peep,,,,\n",
        "sep=;\nid;name;kg\n1;Ada;30.5\n2;Bo Peep;\n",
        "Herd list, spring\n\nid;name;kg\n1;Ada;30.5\n2;Bo Peep;\n",
        "\n" * 1000 + "id,name,kg\n1,Ada,30.5\n2,Bo Peep,\n",
    ],
    ids=range(13),
)
def test_ordinary_savings_read_like_the_clean_file(saved):
    table = read(saved)
    assert (table.fields, table.rows, table.skips) == (["id", "name", "kg"], CLEAN, [])


@pytest.mark.parametrize(
    ("saved", "rows"),
    [
        ("milk, kg;fat, %\n1,5;2,5\n3,5;4,5\n", [["1,5", "2,5"], ["3,5", "4,5"]]),
        ('"a,b";"c,d"\n"e,f";"g,h"\n', [["e,f", "g,h"]]),
        ("id,tags\n1,a;b;c\n2,d|e\n", [["1", "a;b;c"], ["2", "d|e"]]),
        ("note\nquiet\nsore;seen\nwell\n", [["quiet"], ["sore;seen"], ["well"]]),
        ("kg\n1,5\n2,5\n", [["1,5"], ["2,5"]]),
    ],
)
def test_a_delimiter_inside_values_does_not_mislead(saved, rows):
    assert read(saved).rows == rows


def test_a_stray_quote_is_a_character():
    table = read('id,size\n1,2" bolt\n2,nut\n3,"big" one\n4,6" nail\n')
    assert [size for _, size in table.rows] == ['2" bolt', "nut", '"big" one', '6" nail']


def test_a_bad_row_costs_only_itself():
    table = read('a,b\n1,2\n3,4,5\n6\n7,"open\n8,9\n10,"fine"\n')
    assert table.rows == [["1", "2"], ["8", "9"], ["10", "fine"]]
    assert table.skips == [
        (3, "too_many_fields", "3,4,5"),
        (4, "too_few_fields", "6"),
        (5, "unclosed_quote", '7,"open'),
    ]


def test_a_short_row_and_a_long_one_do_not_cancel_out():
    assert [line for line, _, _ in read("a,b,c\n1,2,3\n1,2\n1,2,3,4\n5,6,7\n").skips] == [3, 4]


def test_short_rows_may_be_padded():
    assert read("a,b,c\n1\n2,3\n4,5,6\n", short_rows="pad").rows == [["1", None, None], ["2", "3", None], list("456")]


def test_values_that_look_like_a_compression_header_or_a_mark_stay():
    assert read("a,b\nx^,1\n\ufeffy,2\n").rows == [["x^", "1"], ["\ufeffy", "2"]]


@pytest.mark.parametrize("size", [3, text.BLOCK_CHARACTERS])
def test_data_lines_may_be_chosen(size):
    with in_blocks_of(size):
        table = read("a,b\nold,0\nx,1\ny,2\nby,me\n", first_data_line=3, last_data_line=4)
    assert (table.rows, table.lines) == ([["x", "1"], ["y", "2"]], [3, 4])
    assert table.reading.notices == ["the lines after line 4 are left out"]


def test_the_recorded_choices_read_the_same_again():
    saved = 'Report\n\nid;note\n1;"two\nlines"\n2;x\n'
    first = read(saved)
    assert (first.reading.options.delimiter, first.reading.options.header_line) == (";", 3)
    assert read(saved, first.reading.options)[:4] == first[:4]
    assert Delimited().original(content_of(saved), first.reading, 4) == '1;"two\nlines"'


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_other_encodings_are_asked_for_and_then_read(encoding):
    saved = "id,town\n1,Århus\n".encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        read(saved)
    assert read(saved, encoding=encoding).rows == [["1", "Århus"]]


def test_the_widest_table_reads_with_quotes_and_bad_rows():
    names = [f"c{n}" for n in range(limits.COLUMNS)]
    row = ",".join(['"a,b"'] * limits.COLUMNS)
    table = read("\n".join([",".join(names), row, row + ",x", row[6:], row + ",", ""]))
    assert table.rows == [["a,b"] * limits.COLUMNS] * 2
    assert [reason for _, reason, _ in table.skips] == ["too_many_fields", "too_few_fields"]
    with pytest.raises(InputError, match="1,500 columns"):
        read(",".join([*names, "more"]) + "\n")


@pytest.mark.parametrize(
    ("saved", "cause"),
    [("x" * 500, "larger than the limit"), ('a,b\n1,"' + "x\n" * 200, "quote on line 2 is still open")],
    ids=["no line end", "open quote"],
)
def test_a_record_past_the_limit_is_refused(monkeypatch, saved, cause):
    monkeypatch.setattr(limits, "RECORD_BYTES", 100)
    with in_blocks_of(16), pytest.raises(InputError, match=cause):
        read(saved)


@pytest.mark.parametrize("saved", ["", "\ufeff", "\r\n\r\n", ",,\n,,\n"])
def test_a_file_with_nothing_in_it_has_no_rows(saved):
    assert read(saved)[:4] == ([], [], [], [])
