"""Runs of plain rows and objects are cut out as columns. That must give what the parsers give."""

import json
import random

import pytest
from support.samples import read, zipped

from intakt.errors import InputError
from intakt.formats import packed
from intakt.formats.excel import xlsx_rows
from intakt.formats.json import document

STRINGS = ["robot", "a &amp; b", " ", "", "00417", "tab_x0009_bed", "ä€𝄞"]
NUMBERS = ["0", "-0", "12", "1.5", "1.50", "30.579999999999998", "1E-7", "+5", ".5", "1e999", "123456789012345678", "."]
MOMENTS = ["45658", "45658.5", "45658.50001157407", "45658.123456789", "0.25", "60", "59", "61", "-3", "2958466"]
CODES = ["General", "yyyy-mm-dd", "yyyy-mm-dd hh:mm", "h:mm", "[h]:mm", "00000", "000\\-00"]
ODD = [
    "<!-- </row> -->",
    '<row r="{line}"><c r="A{line}" t="inlineStr"><is><r><t>ri</t></r><r><t>ch</t></r></is></c></row>',
    '<row r="{line}"><c r="A{line}" t="str"><v><![CDATA[</row>]]>&#65;</v></c></row>',
    '<row r="{line}"><c r="B{line}"><f>A1</f></c><c r="A{line}"><v> 7 </v></c></row>',
    "<row><c><v>7</v></c></row>",
]


def cell(chance, place):
    return f'<c r="{place}"' + chance.choice(
        [
            f"><v>{chance.choice(NUMBERS)}</v></c>",
            f' s="{chance.randrange(len(CODES) + 1)}"><v>{chance.choice(NUMBERS + MOMENTS * 2)}</v></c>',
            f' t="s"><v>{chance.randrange(len(STRINGS))}</v></c>',
            f' s="1" t="inlineStr"><is><t xml:space="preserve">{chance.choice(STRINGS)} "x>\n</t></is></c>',
            f' t="b"><v>{chance.randrange(2)}</v></c>',
            ' t="e"><f>1/0</f><v>#DIV/0!</v></c>',
            ' t="str"><f t="shared" si="0"/><v>&amp;lt;</v></c>',
            "><f>A1&gt;2</f><v>0</v></c>",
            ' s="2"/>',
        ]
    )


def workbook(rows, settings=""):
    names = ("worksheet", "sharedStrings", "styles")
    links = "".join(f'<Relationship Id="{name}" Type="x/{name}" Target="{name}.xml"/>' for name in names)
    codes = "".join(f'<numFmt numFmtId="{200 + at}" formatCode="{code}"/>' for at, code in enumerate(CODES))
    styles = "".join(f'<xf numFmtId="{200 + at}"/>' for at in range(len(CODES)))
    sheets = '<sheets><sheet name="S" r:id="worksheet"/></sheets>'
    return zipped(
        {
            "xl/workbook.xml": f"<workbook>{settings}{sheets}</workbook>",
            "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
            "xl/sharedStrings.xml": "<sst>{}</sst>".format("".join(f"<si><t>{text}</t></si>" for text in STRINGS)),
            "xl/styles.xml": f"<styleSheet><numFmts>{codes}</numFmts><cellXfs>{styles}</cellXfs></styleSheet>",
            "xl/worksheet.xml": f'<?xml version="1.0"?><worksheet><sheetData>{rows}</sheetData></worksheet>',
        }
    )


def outcome(name, data, **options):
    try:
        found = read(name, data, **options)
    except InputError as error:
        return str(error)
    cells = {
        (position, values.field): (values.kind, text)
        for batch in found.batches
        for values in batch.columns
        for position, text in zip(batch.positions, values.texts, strict=True)
        if text is not None
    }
    return list(found.rows), cells, sorted(found.skips, key=str), set(found.reading.notices)


def spy(patch, owner, name):
    """Return the list of what the function gives."""
    results, real = [], getattr(owner, name)
    patch.setattr(owner, name, lambda *given: results.append(real(*given)) or results[-1])
    return results


@pytest.mark.parametrize("seed", range(len(ODD) + 3))
def test_rows_of_a_sheet(monkeypatch, seed):
    chance, line, rows = random.Random(seed), 0, []
    for index in range(240):
        line += chance.choice([1, 1, 3])
        cells = "".join(cell(chance, f"{letter}{line}") for letter in ("A", "B", "D", "AA") if chance.random() < 0.6)
        is_odd = index == 150 and seed < len(ODD)
        rows.append(ODD[seed].format(line=line) if is_odd else f'<row r="{line}" spans="1:4">{cells}</row>')
    settings = ['<workbookPr date1904="1"/>', "", '<calcPr fullCalcOnLoad="1"/>' * (seed == 2)][seed % 3]
    data = workbook("".join(rows), settings)
    parsed = outcome("a.xlsx", data, header_line=0)
    monkeypatch.setattr(packed, "CHUNK_BYTES", 500)
    monkeypatch.setattr(xlsx_rows, "FEWEST_BYTES", 0)
    monkeypatch.setattr(xlsx_rows, "RUN_BYTES", 6000)
    runs = spy(monkeypatch, xlsx_rows.PlainRows, "read")
    assert outcome("a.xlsx", data, header_line=0) == parsed
    assert len(parsed[1]) > 300 and any(runs) == ("calcPr" not in settings)


@pytest.mark.parametrize(
    "fault",
    [
        '<row r="5"><c r="A5"><v>1</v></c></row>',
        '<row r="3001"><c r="A3001"><v>1</v></c><c r="A3001"><v>2</v></c></row>',
        '<row r="3001"><c r="A3001" t="s"><v>99</v></c></row>',
    ],
)
def test_a_fault_among_many_plain_rows_is_found(fault):
    def plain(lines):
        return "".join(f'<row r="{n}"><c r="A{n}"><v>{n}</v></c><c r="B{n}"><v>1</v></c></row>' for n in lines)

    data = workbook(plain(range(1, 3001)) + fault + plain(range(3002, 12_000)))
    assert "not a sound xlsx workbook" in outcome("a.xlsx", data, header_line=0)


@pytest.mark.parametrize("layout", [{}, {"separators": (",", ":")}, {"indent": 2}, {"ensure_ascii": False}])
@pytest.mark.parametrize("odd", [None, 7, {"id": [1]}, {"v": 1, "id": 2}, {"id": 1, "v": "}, {"}, {"id": 1, "v": "\0"}])
def test_items_of_an_array(monkeypatch, layout, odd):
    chance = random.Random(str(odd))
    values = ["a", 'x,"v":', "ä\n", "", 1.50, -3, 1e40, True, None]
    items = [{"id": n, "v": chance.choice(values)} for n in range(300)]
    items[150:150] = [odd] if odd else []
    data = json.dumps({"pages": [{"data": items}, {"data": items[:40]}]}, **layout).encode()
    monkeypatch.setattr(document, "FEWEST_OBJECTS", 1000)
    parsed = outcome("a.json", data, records_path="pages[*].data")
    for name, value in (("FEWEST_OBJECTS", 3), ("BATCH_BYTES", 1500), ("BATCH_ROWS", 10)):
        monkeypatch.setattr(document, name, value)
    runs = spy(monkeypatch, document, "flat_batch")
    assert outcome("a.json", data, records_path="pages[*].data") == parsed
    assert len(parsed[0]) >= 340 and sum(len(run) for run in runs if run) > 150


@pytest.mark.parametrize("joint", ["}\0{", "} {", "},,{"])
def test_a_fault_between_many_flat_objects_is_found(joint):
    half = ",".join(f'{{"id":{n}}}' for n in range(1000))
    assert "not valid JSON" in outcome("a.json", f"[{half[:-1]}{joint}{half[1:]}]".encode())
