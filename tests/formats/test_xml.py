import json

import pytest
from support.documents import original, read, share_read_for_first_batch

from intakt import limits
from intakt.errors import InputError, UsageError
from intakt.formats.xml import events
from intakt.schema import objects

HERD = (
    '<herd xmlns="urn:herd" xmlns:m="urn:milk/1.0" farm="F"><cow id="1"><name>Müller &amp; Co</name>'
    '<m:kg m:by="robot" unit="kg">31.50</m:kg><kg>600</kg><pen><no>4</no><gate/></pen></cow></herd>'
)
COW = {
    "@id": "1",
    "name": "Müller & Co",
    "milk:kg": "31.50",
    "milk:kg@milk:by": "robot",
    "milk:kg@unit": "kg",
    "kg": "600",
    "pen": '{"gate":"","no":"4"}',
    "herd @farm": "F",
}
PREFIXED = """
<?xml version="1.0"?>
<h:herd farm='F' xmlns:h="urn:herd" xmlns:i="http://www.w3.org/2001/XMLSchema-instance" i:schemaLocation="a b">
  <!-- saved again -->
  <h:cow id="1">
    <h:name>M&#252;l<!-- ! -->ler <![CDATA[& Co]]></h:name>
    <kg xmlns="urn:milk/1.0" xmlns:z="urn:milk/1.0" unit="kg" z:by="robot">31.50</kg>
    <h:kg>600</h:kg>
    <h:pen>
      <h:no>4</h:no>
      <h:gate>
      </h:gate>
    </h:pen>
  </h:cow>
</h:herd>
"""
RATES = """<Envelope><subject>Rates</subject><Cube>
<Cube time="2025-01-02"><Cube currency="USD" rate="1.10"/><Cube currency="JPY" rate="160"/></Cube>
<Cube time="2025-01-03"><Cube currency="USD" rate="1.20"/></Cube></Cube></Envelope>"""


def declaring(encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>{HERD}'


@pytest.mark.parametrize("name", ["x.xml", "-"])
@pytest.mark.parametrize(
    "content",
    [
        HERD,
        PREFIXED,
        "\ufeff" + PREFIXED.replace("\n", "\r\n"),
        declaring("windows-1252").encode("cp1252"),
        declaring("UTF-16").encode("utf-16"),
    ],
)
def test_every_saving_gives_the_same_record(name, content):
    found = read(name, content)
    assert (found.rows, found.notices) == ([COW], "")


@pytest.mark.parametrize(
    ("content", "encoding"), [(HERD.encode("cp1252"), "cp1252"), (declaring("UTF-16").encode(), "utf-8")]
)
def test_an_undeclared_or_misdeclared_encoding_needs_the_option(content, encoding):
    with pytest.raises(InputError, match="--encoding"):
        read("x.xml", content)
    assert read("x.xml", content, encoding=encoding).rows == [COW]


def test_one_local_name_in_several_namespaces_stays_several_fields():
    content = (
        '<r xmlns="urn:r" xmlns:a="urn:x/1" xmlns:b="urn:x/2" xmlns:c="urn:cc">'
        '<row v="0"><v>1</v><v xmlns="">2</v><a:v>3</a:v><b:v>4</b:v><c:v>5</c:v></row></r>'
    )
    (row,) = read("x.xml", content).rows
    assert (sorted(row.values()), row["v"], row["cc:v"]) == (list("012345"), "1", "5")


def test_ancestors_attributes_reach_their_own_records_only():
    content = '<r><g id="a"><g id="b"><x v="1"/></g><x v="2"/></g><x v="3"/></r>'
    assert read("x.xml", content, xml_record_element="x").rows == [
        {"@v": "1", "g @id": "a", "g 2 @id": "b"},
        {"@v": "2", "g @id": "a"},
        {"@v": "3"},
    ]


def test_a_record_element_inside_its_namesake():
    outermost = read("x.xml", RATES, xml_record_element="Cube")
    assert len(outermost.rows) == 1 and "Cube[@attribute]" in outermost.notices
    assert "(in subject)" in outermost.notices
    assert original("x.xml", RATES, 3, xml_record_element="Cube[@rate]") == (
        "record 3",
        '<Cube time="2025-01-03"><Cube currency="USD" rate="1.20"/></Cube>',
    )


def test_a_record_element_that_is_absent_or_misspelt():
    assert read("x.xml", '<r n="0"><rows/></r>', xml_record_element="row").rows == []
    with pytest.raises(InputError, match="no element cube; its values are in subject, Cube"):
        read("x.xml", RATES, xml_record_element="cube")
    with pytest.raises(UsageError, match="not understood"):
        read("x.xml", RATES, xml_record_element="a/b")


def test_mixed_content_and_order_are_kept():
    content = (
        '<r><row><p k="1">a <b>x</b> <b>y</b>!</p><path><up>1</up><left>2</left><up>3</up></path></row>'
        '<row>see <b>this</b></row><row unit="kg">5</row></r>'
    )
    first, second, third = read("x.xml", content).rows
    assert json.loads(first["p"]) == {"@k": "1", "#content": ["a ", {"b": "x"}, " ", {"b": "y"}, "!"]}
    assert json.loads(first["path"]) == {"up": ["1", "3"], "left": "2", "#child order": ["up", "left", "up"]}
    assert second == {"b": "this", "#content": '["see ",{"b":"this"}]'}
    assert third == {"@unit": "kg", "row": "5"}


@pytest.mark.parametrize("piece", [7, 1 << 16])
def test_children_of_several_names_say_which_they_are(piece, monkeypatch):
    monkeypatch.setattr(events, "PIECE_BYTES", piece)
    found = read("x.xml", '<r><add n="1"><r><x/></r></add>stray<add n="2"/><delete n="1"/></r>')
    assert [(row["#element"], row["@n"]) for row in found.rows] == [("add", "1"), ("add", "2"), ("delete", "1")]
    assert "(in r)" in found.notices


def test_internal_entities_and_defaults_apply():
    content = '<!DOCTYPE r [<!ENTITY co "A&#38;#38;B"><!ATTLIST a lanes CDATA "2">]><r><a><b>&co;</b></a></r>'
    assert read("x.xml", content).rows == [{"@lanes": "2", "b": "A&B"}]


def test_nothing_outside_the_file_is_read(tmp_path):
    (tmp_path / "text").write_text("outside")
    (tmp_path / "dtd").write_text('<!ENTITY e "outside"><!ATTLIST a k CDATA "outside">')
    text, dtd = (tmp_path / "text").as_uri(), (tmp_path / "dtd").as_uri()
    assert read("x.xml", f'<!DOCTYPE r SYSTEM "{dtd}"><r><a>1</a></r>').rows == [{"a": "1"}]
    for content in (
        f'<!DOCTYPE r [<!ENTITY e SYSTEM "{text}">]><r><a>&e;</a></r>',
        f'<!DOCTYPE r SYSTEM "{dtd}"><r><a>1&e;</a></r>',
        f'<!DOCTYPE r SYSTEM "{dtd}"><r><a v="1&e;"/></r>',
        f'<!DOCTYPE r [<!ENTITY % p SYSTEM "{dtd}">%p;]><r><a>&e;</a></r>',
    ):
        with pytest.raises(InputError, match="never read"):
            read("x.xml", content)


MULTIPLYING = '<!ENTITY e0 "0123456789">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
REFUSED = {
    "cut": (HERD[:-7], "not well-formed"),
    "multiplying entities": (f"<!DOCTYPE r [{MULTIPLYING}]><r><a>&e9;</a></r>", "expand"),
    "a long default": (f'<!DOCTYPE r [<!ATTLIST a k CDATA "{"x" * 10_000}">]><r>{"<a/>" * 5000}</r>', "expand"),
    "records in an entity": ('<!DOCTYPE r [<!ENTITY e "<a>1</a>">]><r>&e;&e;</r>', "holds elements"),
    "deep": ("<a>" * 150 + "</a>" * 150, "nested deeper"),
    "very deep": ("<a>" * 10_000, "nested deeper"),
    "many attributes": ("<r><a " + " ".join(f'k{n}="1"' for n in range(2000)) + "/></r>", "columns"),
    "many names": ("<r>" + "".join(f"<a><k{n}/></a>" for n in range(2000)) + "</r>", "columns"),
    "long text": (f"<r><a>{'x' * 400_000}</a></r>", "larger than the limit"),
    "an endless comment": (f"<!--{'x' * 400_000}", "larger than the limit"),
    "many elements": (f"<r><a>{'<b/>' * 40_000}</a></r>", "--xml-record-element"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(case, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 200_000)
    content, message = REFUSED[case]
    with pytest.raises(InputError, match=message):
        read("x.xml", content)


def test_records_come_before_the_document_is_read(monkeypatch):
    monkeypatch.setattr(objects, "BATCH_ROWS", 10)
    assert share_read_for_first_batch("x.xml", "<r>" + "<a>12345678901234567890</a>" * 40_000 + "</r>") < 0.1


def test_values_are_typed_and_a_single_child_is_never_taken_for_json(place):
    content = """<r xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
        <a id="007"><kg>1.50</kg><tag>[1]</tag><note> x </note></a>
        <a id="7"><kg/><tag>1</tag><tag lang="fi">b</tag><note/></a>
        <a id="8"><tag>5</tag><note xsi:nil="true"/></a>
    </r>"""
    assert place.load(content, name="x.xml").skipped_values == 0
    assert place.types() == {"id": "text", "kg": "numeric", "tag": "jsonb", "note": "text"}
    assert place.texts("id", "kg", "tag", "note") == [
        ("007", "1.50", '"[1]"', " x "),
        ("7", None, '["1", {"#text": "b", "@lang": "fi"}]', ""),
        ("8", None, '"5"', None),
    ]


def test_saving_again_changes_no_record(place):
    assert place.load(HERD, name="a.xml", key="id").new == 1
    assert place.load(PREFIXED, name="b.xml").status == "unchanged"


def test_attributes_meet_declared_columns_and_keys(place):
    place.declare("{key: [cube_time, currency], columns: {cube_time: date, currency: text, rate: numeric}}")
    assert place.load(RATES, name="x.xml", options={"xml_record_element": "Cube[@rate]"}).new == 3
    assert place.texts("cube_time", "currency", "rate") == [
        ("2025-01-02", "USD", "1.10"),
        ("2025-01-02", "JPY", "160"),
        ("2025-01-03", "USD", "1.20"),
    ]


@pytest.mark.parametrize(
    "records",
    [
        "<x><a:id>1</a:id><b:id>2</b:id></x>",
        "<x><b:id>2</b:id></x><x><a:id>1</a:id></x>",
        '<x><id xmlns="urn:two:data">2</id><id xmlns="urn:one:data">1</id></x>',
    ],
)
def test_namespaces_with_one_last_word_get_the_same_fields_in_any_order(records):
    declared = "" if "xmlns" in records else ' xmlns:a="urn:one:data" xmlns:b="urn:two:data"'
    rows = read("a.xml", f"<r{declared}>{records}</r>").rows
    assert rows[0] | rows[-1] == {"{urn:one:data}id": "1", "{urn:two:data}id": "2"}


def test_a_record_of_very_many_elements_is_read():
    rows = read("a.xml", f"<r><x>{'<k>1</k>' * 100_000}</x><x><k>2</k></x></r>").rows
    assert (len(json.loads(rows[0]["k"])), rows[1]) == (100_000, {"k": "2"})
