import csv
import io
import json
from datetime import datetime, timedelta
from decimal import Decimal

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.needs import public_data
from support.samples import content_of, read, xls, xlsx, zipped

from intakt.errors import InputError
from intakt.formats.excel.cells import NumberFormats, number
from intakt.schema.names import field_names, is_unnamed
from intakt.schema.options import Options
from intakt.schema.reading import Reading

both = pytest.mark.parametrize("write", [xlsx, xls])


def table(write, rows, *, options=None, **settings):
    return read(f"book.{write.__name__}", write({"Sheet": rows}, **settings), **options or {})


def kinds_and_texts(found):
    (batch,) = found.batches
    cells = [(p, v.kind, t) for v in batch.columns for p, t in zip(batch.positions, v.texts, strict=True) if t]
    return [(kind, text) for _, kind, text in sorted(cells)]


def raw(rows, strings="", *, before=""):
    """A workbook as programs write it by themselves: odd paths, prefixes, the strict dialect, and no styles."""

    def links(**targets):
        return "<Relationships>{}</Relationships>".format(
            "".join(f'<Relationship Id="{id_}" Type="x/{id_}" Target="{to}"/>' for id_, to in targets.items())
        )

    space = 'xmlns:x="http://purl.oclc.org/ooxml/spreadsheetml/main"'
    header = '<row><c t="inlineStr"><is><t>a</t></is></c><c t="str"><v>b</v></c></row>'
    sheet = f'<dimension ref="A1"/><sheetData>{header}{rows}</sheetData>'.replace("<", "<x:").replace("<x:/", "</x:")
    return zipped(
        {
            "_rels/.rels": links(officeDocument="/book/main.xml"),
            "book/main.xml": '<workbook xmlns:o="o"><sheets><sheet name="S" o:id="worksheet"/></sheets></workbook>',
            "book/_rels/main.xml.rels": links(worksheet="../Data/One.xml", sharedStrings="/book/strings.xml"),
            "book/strings.xml": f"<sst>{strings}</sst>",
            "data/one.xml": f"{before}<x:worksheet {space}>{sheet}</x:worksheet>",
        }
    )


@pytest.mark.parametrize(
    ("stored", "text"),
    [
        ("41800000.009999998", "41800000.01"),
        ("0.30000000000000004", "0.3"),
        ("1.1000000000000001", "1.1"),
        ("2.9999999999999996", "3"),
        ("3.1415926535897931", "3.141592653589793"),
        ("9007199254740993", "9007199254740993"),
        ("1.000000000000001E+15", "1000000000000001"),
        ("12345678901234567.891", "12345678901234567.891"),
        ("1.2345678901234501E+20", "123456789012345010000"),
        ("1E-7", "0.0000001"),
        ("1e-400", "1e-400"),
        ("100.0", "100"),
        ("-0", "0"),
    ],
)
def test_a_number_has_no_noise_and_loses_no_digit(stored, text):
    assert number(stored) == ("numeric", text)


@given(st.integers(-(10**15) + 1, 10**15 - 1), st.integers(0, 18))
def test_any_number_that_can_be_typed_into_excel_comes_back(digits, scale):
    typed = Decimal(digits).scaleb(-scale)
    assert Decimal(number(f"{float(typed):.17G}")[1]) == typed


@given(st.datetimes(datetime(1900, 3, 1), datetime(9999, 1, 1)))
def test_any_time_to_the_millisecond_comes_back(moment):
    moment = moment.replace(microsecond=moment.microsecond // 1000 * 1000)
    serial = (moment - datetime(1899, 12, 30)) / timedelta(days=1)
    reader = NumberFormats({}, False, Reading("book", Options())).reader(22)
    assert reader(f"{serial:.16g}") == ("timestamp", moment.isoformat(" "))


@both
def test_a_cell_is_read_by_its_type_and_its_number_format(write):
    cases = [
        (0.1 + 0.2, "numeric", "0.3"),
        ((1234.56, "#,##0"), "numeric", "1234.56"),
        ((0.125, "0%"), "numeric", "0.125"),
        ((5, '0.0 "days"'), "numeric", "5"),
        ((5, "[Red]#,##0.00\\ [$USD];\\-0\\d"), "numeric", "5"),
        ((1500, "0.00E+00"), "numeric", "1500"),
        ((123, "00000"), "quoted", "00123"),
        ("007", "quoted", "007"),
        (" a\r\nb_x0041_ ", "quoted", " a\r\nb_x0041_ "),
        (True, "boolean", "true"),
        ((45000, "dd.mm.yyyy"), "date", "2023-03-15"),
        ((45000, "[$-409]mmmm;@"), "date", "2023-03-15"),
        ((59, "d-mmm-yy"), "date", "1900-02-28"),
        ((61, "d-mmm-yy"), "date", "1900-03-01"),
        ((45000.75, "yyyy-mm-dd"), "timestamp", "2023-03-15 18:00:00"),
        ((45000.99999999999, "m/d/yy h:mm"), "timestamp", "2023-03-16 00:00:00"),
        ((45000.5, "h:mm"), "timestamp", "2023-03-15 12:00:00"),
        ((0.5, "h:mm AM/PM"), "time", "12:00:00"),
        ((0, "hh:mm"), "time", "00:00:00"),
        ((61.5 / 86400, "mm:ss.0"), "time", "00:01:01.500000"),
        ((1.5, "[h]:mm:ss"), "interval", "PT129600.000000S"),
        ((-0.25, "[mm]:ss"), "interval", "PT-21600.000000S"),
    ]
    found = table(write, [["value"], *([cell] for cell, _, _ in cases)])
    assert kinds_and_texts(found) == [(kind, text) for _, kind, text in cases]
    assert found.notices == ""


@both
def test_the_1904_system_and_days_that_never_were(write):
    rows = [["day"], *([(serial, "yyyy-mm-dd")] for serial in (0, 60, -1, 3e6))]
    assert kinds_and_texts(table(write, rows, date_1904=True)) == [
        ("date", day) for day in ("1904-01-01", "1904-03-01", "1903-12-31")
    ]
    assert [skip[2:] for skip in table(write, rows).skips] == [("not_a_date", n) for n in ("0", "60", "-1", "3000000")]


@both
def test_rounding_a_time_is_reported(write):
    assert "millisecond" in table(write, [["at"], [(45000 + 0.0004 / 86400, "yyyy-mm-dd hh:mm")]]).notices


@both
def test_blank_rows_and_columns_do_not_end_a_sheet(write):
    rows = [[], [None, "Herd report"], [], [None, " cow ", None, "kg"], [None, 1, None, 2], [], [" "], [None, 3]]
    found = table(write, [*rows, *[[]] * 300, *[[None, 4, None, 5]] * 130, [*[None] * 200, "late"]])
    assert list(found.rows.items())[:2] == [(5, {"cow": "1", "kg": "2"}), (8, {"cow": "3"})]
    assert (len(found.rows), found.rows[439]) == (133, {"(column 201)": "late"})
    assert found.reading.options.header_line == 4


@both
def test_options_count_in_row_numbers(write):
    rows = [*[["note", "note"]] * 200, ["cow", "kg"], ["a", 1], ["b", 2], ["c", 3]]
    found = table(write, rows, options={"header_line": 201, "first_data_line": 203, "last_data_line": 203})
    assert found.rows == {203: {"cow": "b", "kg": "2"}}
    assert "after row 203" in found.notices
    assert table(write, [[1, 2]], options={"header_line": 0}).rows == {1: {"(column 1)": "1", "(column 2)": "2"}}


@both
def test_units_and_totals_are_skips(write):
    found = table(write, [["cow", "milk"], [None, "kg"], ["a", 1.5], ["b", 2], ["Total", 3.5]])
    assert list(found.rows) == [3, 4]
    assert [(skip[0], skip[2]) for skip in found.skips] == [(2, "units_row"), (5, "totals_row")]


@both
def test_a_merged_value_is_in_its_first_cell_and_reported(write):
    rows = [["Herd report"], ["farm", "cow", "kg"], ["north", 1, 2], [None, 3, 4]]
    assert "merged" not in table(write, rows, merges=[(0, 0, 0, 2)]).notices
    found = table(write, rows, merges=[(2, 0, 3, 0)])
    assert [record.get("farm") for record in found.records] == ["north", None]
    assert "merged" in found.notices


@both
def test_the_choice_of_a_sheet(write):
    sheets = {name: [["sheet", "unused"], [f"on {name}"]] for name in ("Lists", "Cows", "1")}
    data = write({"Empty": [], **sheets}, hidden=["Lists"])
    found = read("book", data)
    assert (found.records, found.reading.options.sheet) == ([{"sheet": "on Cows"}], "Cows")
    assert found.notices == "only the sheet 'Cows' is read; --sheet reads another: 'Lists', '1'"
    for wanted, name in {"lists": "Lists", "3": "Cows", "1": "1"}.items():
        found = read("book", data, sheet=wanted)
        assert (found.records, found.notices) == ([{"sheet": f"on {name}"}], "")
    assert read("book", data, sheet="Empty").rows == {}
    with pytest.raises(InputError, match=r"no sheet '5'.*'Empty', 'Lists', 'Cows', '1'"):
        read("book", data, sheet="5")


@both
def test_a_cover_page_gives_way_to_a_table(write):
    cover = [["Herd export"], ["Made on Monday"]]
    found = read("book", write({"Read me": cover, "Cows": [["cow"], [1]]}))
    assert (found.records, found.notices.endswith("another: 'Read me'")) == ([{"cow": "1"}], True)
    assert read("book", write({"Names": cover, "Empty": []})).reading.options.sheet == "Names"


def test_strings_and_cells_as_other_programs_write_them():
    rich = '<r><t>Be</t></r> <r><rPr><b/></rPr><t>lla</t></r><rPh sb="0"><t>ベラ</t></rPh>'
    rows = f"""
        <row r="3"><c r="B3" t="s"><v>1</v></c><c r="A3" t="inlineStr"><is>{rich}</is></c></row>
        <row><c t="s"><v>0</v></c><c t="s"><v>2</v></c></row>
        <row r="1048576"><c t="d"><v>2025-03-04T05:06:07</v></c><c s="9"><v> 7 </v></c></row>"""
    found = read("book.xlsx", raw(rows, f"<si><t/></si><si>{rich}</si><si><t>_xD83D__xDC04_ &amp;</t></si>"))
    assert found.rows == {
        3: {"a": "Bella", "b": "Bella"},
        4: {"b": "🐄 &"},
        1048576: {"a": "2025-03-04T05:06:07", "b": "7"},
    }


def test_errors_and_formulas_without_a_result_are_skips():
    data = raw("""
        <row><c><f>1+1</f><v>2</v></c><c t="e"><f>1/0</f><v>#DIV/0!</v></c></row>
        <row><c><f>A2*2</f></c><c t="e"><v>#N/A</v></c></row>
        <row><c><f>1-1</f><v>0</v></c><c t="str"><f>""</f><v></v></c></row>
        <row><c><v>INF</v></c></row>""")
    found = read("book.xlsx", data)
    assert found.records == [{"a": "2"}, {}, {"a": "0"}, {}]
    assert found.skips == [
        (2, "b", "cell_error", "#DIV/0!"),
        (3, "a", "formula_not_calculated", "=A2*2"),
        (3, "b", "cell_error", "#N/A"),
        (5, "a", "not_a_number", "INF"),
    ]
    assert found.format.original(content_of(data), found.reading, 2) == "2\t#DIV/0!"


def test_the_stand_in_result_of_a_library_is_not_a_zero():
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for row in (rows := [["a", "b"], [2, "=A2*2"]]):
        workbook.active.append(row)
    workbook.save(file)
    for data in (file.getvalue(), xlsx({"Sheet": rows})):
        assert read("book.xlsx", data).skips == [(2, "b", "formula_not_calculated", "=A2*2")]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (raw('<row r="5"/><row r="4"/>'), "row 4 comes after row 5"),
        (raw('<row><c r="A2"><v>1</v></c><c r="A2"><v>2</v></c></row>'), "A2 is there twice"),
        (raw('<row><c t="s"><v>0</v></c></row>'), "not a sound xlsx"),
        (raw('<row><c t="s"><v>-1</v></c></row>', "<si><t>x</t></si>"), "not a sound xlsx"),
        (raw("<row>"), "not a sound xlsx"),
        (raw("", before='<!DOCTYPE a [<!ENTITY e SYSTEM "secret.txt">]>'), "document type"),
        (raw("<a>" * 100_000), "nested deeper"),
        (zipped({"a.csv": "a\n1\n"}), "--format zip"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0" + "EncryptedPackage".encode("utf-16-le"), "password"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsound_workbook_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        read("book.xlsx", data)


@both
def test_cells_become_typed_columns(place, write):
    names = ["tag", "kg", "born", "at", "clock", "lying", "dry"]
    day, moment = (45000, "dd/mm/yyyy"), (45000.5, "dd/mm/yyyy")
    rows = [
        ["0012", 1.234, day, day, (0.25, "h:mm"), (1.5, "[h]:mm"), True],
        ["13", "--", "NULL", moment, None, (-0.25, "[h]:mm"), False],
    ]
    report = place.load(write({"Sheet": [names, *rows]}), name=f"herd.{write.__name__}")
    assert (report.new, report.skipped_values) == (2, 0)
    assert list(place.types().values()) == ["text", "numeric", "date", "timestamp", "time", "interval", "boolean"]
    assert place.texts(*names) == [
        ("0012", "1.234", "2023-03-15", "2023-03-15 00:00:00", "06:00:00", "36:00:00", "true"),
        ("13", None, None, "2023-03-15 12:00:00", None, "-06:00:00", "false"),
    ]


def test_public_workbooks_give_their_rows_and_columns():
    expected = json.loads(public_data("formats/expected.json").read_text())
    workbooks = {name: facts for name, facts in expected.items() if name.startswith("xlsx/")}
    assert len(workbooks) >= 10
    for name, facts in workbooks.items():
        given = facts["read"]
        options = {"sheet": given["sheet"], "header_line": given["header_row"], "last_data_line": given.get("last_row")}
        found = read(name, public_data(f"formats/{name}").read_bytes(), **options)
        fields = found.batches[0].by_field()
        assert (name, len(found.rows), found.skips) == (name, facts["rows"], [])
        assert list(fields) == [
            field for field in field_names(facts["columns"]) if field in fields or not is_unnamed(field)
        ]


def test_public_workbooks_give_their_values(place):
    def load(name):
        return place.api.load(public_data(f"formats/xlsx/{name}.xlsx"), dataset := name.replace("-", "_")) and dataset

    with public_data("formats/xlsx/expected/testxlsx_converted.csv").open(encoding="utf-8") as file:
        expected = [tuple(cell or None for cell in row) for row in list(csv.reader(file))[1:]]
    for dataset in (load("csvkit_types"), load("csvkit_second_sheet")):
        columns = "text, date::text, integer::text, initcap(boolean::text), float::text, to_json(datetime) #>> '{}'"
        assert place.rows(f"select {columns}, empty_column, column_8 from {dataset}") == sorted(expected, key=repr)
    assert place.rows(f"select count(*) from {load('datetime-rounding')} where dttm = dttm_string") == [(4,)]
    assert place.rows(f"select count(*) from {load('big-texty-numbers-xlsx')} where number = number_as_text") == [(6,)]


def test_a_real_xls_whose_defined_names_stop_xlrd():
    found = read("sites.xls", public_data("roads/vic/scats_site_listing.xls").read_bytes(), sheet="SCATS Site Numbers")
    assert (found.reading.options.header_line, len(found.rows)) == (10, 4515)
    assert len({record["Site Number"] for record in found.records}) == 4225


@pytest.mark.parametrize(
    ("code", "stored", "cell"),
    [
        ("00000\\-0000", "21341234", ("quoted", "02134-1234")),
        ("[<=99999]00000;00000\\-0000", "2134", ("quoted", "02134")),
        ('[$-409]"ID-"0000;@', "123456", ("quoted", "ID-123456")),
        ("\\(000\\)\\ 000\\-0000", "201234567", ("quoted", "(020) 123-4567")),
        ('00" kg"', "5", ("numeric", "5")),
        ("00.00", "5", ("numeric", "5")),
        ("#,#00", "5", ("numeric", "5")),
    ],
)
def test_a_format_that_pads_with_zeros_makes_a_code(code, stored, cell):
    assert NumberFormats({164: code}, False, Reading("a", Options())).reader(164)(stored) == cell
