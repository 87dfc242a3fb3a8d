import pytest
from support.delimited import columns_of, read

from intakt.errors import InputError
from intakt.formats import text
from intakt.formats.tables import extra_rows

DATA = "1,Ada,30.5\n2,Bo,28\n3,Cy,1.5\n"
TABLE = "id,name,kg\n" + DATA


@pytest.mark.parametrize(
    "above",
    [
        "Herd\n",
        "Herd,,\n,,\n",
        "Farm:,North\nDay:,2025-01-02\n\n",
        "# made by hand\n# in May\n",
        "Animal,,Milk\n",
        "Animal,,Milk\nchecked\n",
    ],
)
def test_lines_above_the_header_are_left_out_and_reported(above):
    table = read(above + TABLE)
    assert (table.fields, len(table.rows)) == (["id", "name", "kg"], 3)
    assert f"the header is on line {above.count(chr(10)) + 1}" in table.reading.notices[0]


@pytest.mark.parametrize(
    ("saved", "fields"),
    [
        (",name,kg\n0,Ada,3\n1,Bo,4\n", ["(column 1)", "name", "kg"]),
        ("land,2023,2024\nNL,5,6\nBE,7,8\n", ["land", "2023", "2024"]),
        ("site,2025-01-01,2025-01-02\nA,5,6\n", ["site", "2025-01-01", "2025-01-02"]),
        ("day,0,1,2\n2025-01-01,5,6,7\n", ["day", "0", "1", "2"]),
        ("a,a,\nx,y,z\n", ["a", "a (2)", "(column 3)"]),
        ("# note\nfirst,last\nAnn,Lee\nBo,Ng\n", ["first", "last"]),
    ],
)
def test_unusual_headers(saved, fields):
    assert read(saved).fields == fields


@pytest.mark.parametrize("saved", ["1,2\n3,4\n", DATA, "Ada,2025-01-02,NA\nBo,2025-01-03,4\n", "2020,7\n2021,8\n"])
def test_a_first_record_is_never_taken_for_the_header(saved):
    with pytest.raises(InputError, match="--header-line 0"):
        read(saved)
    assert len(read(saved, header_line=0).rows) == saved.count("\n")


def test_a_title_that_could_be_the_only_column_is_asked_about():
    with pytest.raises(InputError, match="--header-line 1 or --header-line 3"):
        read("People\nof the north\nfirst,last\nAnn,Lee\nBo,Ng\nCy,Day\n")


@pytest.mark.parametrize("units", [",,kg", "-,-,[stone]", ",,(kg/day)", "no,,°C", "-,,-"])
def test_a_units_row_is_a_skip(units):
    saved = f"id,name,kg\n{units}\n{DATA}"
    assert read(saved).skips == [(2, "units_row", units)]
    assert columns_of(saved)["kg"] == ("numeric", ["30.5", "28", "1.5"], [])
    assert len(read(saved, first_data_line=2).rows) == 4


@pytest.mark.parametrize("totals", ["Total,,60", "TOTAL:,,", ",Grand total,60.0", "Summe,,59"])
@pytest.mark.parametrize("is_large", [False, True])
def test_a_totals_row_is_a_skip(monkeypatch, totals, is_large):
    saved = TABLE + "4,Di,0\n" * 20 + totals + "\n\n"
    if is_large:
        monkeypatch.setattr(text, "BLOCK_CHARACTERS", 40)
        monkeypatch.setattr(extra_rows, "SUMMED_BYTES", 150)
    assert read(saved).skips == [(25, "totals_row", totals)]
    assert columns_of(saved)["id"].type == "numeric"
    assert len(read(saved, last_data_line=25).rows) == 24


def test_a_label_among_names_is_a_totals_row_if_it_adds_up():
    assert read("brand;price\nShell;1,5\nEsso;2,25\nTotal;3,75\n").skips == [(4, "totals_row", "Total;3,75")]


@pytest.mark.parametrize(
    "saved",
    [
        "brand,price\nShell,1.5\nEsso,2.25\nTotal,1.75\n",
        "brand,price\nShell,1.5\nTotal,1.5\n",
        "kind,n\nTotal,1\npart,2\nTotal,3\n",
        "id,name,kg\n1,Ada,3\n2,Bo,4\n3,Total,5\n",
        "size,unit\nm,kg\nl,g\n",
        "name,kg\nAda,pending\nBo,3\nCy,4\n",
        "name,kg\nAda,t\nBo,3\nCy,4\n",
        "kg,fat\n-,-\n3,-\n4,5\n",
        "id,kg\n1,kg\n2,3\n3,4\n",
        "name,kg,fat\nAda,pending,unknown\nBo,3,1\nCy,4,1\nDi,5,1\n",
        "id,kg\n1,2\n2,3\nA17,\n",
        "name,kg\nAda,2\nBo,3\nMary Ann,\n",
        "name,kg\n* Ada Lee,\nBo,3\n* Mary Ann,\n",
    ],
)
def test_records_that_only_resemble_units_or_totals_stay(saved):
    table = read(saved)
    assert (len(table.rows), table.skips) == (saved.count("\n") - 1, [])


def test_files_joined_end_to_end_keep_their_types():
    saved = f"\ufeff{TABLE}\ufeff{TABLE}"
    assert [skip[:2] for skip in read(saved).skips] == [(5, "repeated_header")]
    assert columns_of(saved)["id"] == ("numeric", list("123123"), [])


def test_without_a_header_most_rows_give_the_width():
    table = read("1,2,\n3,4,5,6\n7,8,\n9,10,11\n", header_line=0)
    assert table.rows == [["1", "2", None], ["7", "8", None], ["9", "10", "11"]]
    assert table.skips == [(2, "too_many_fields", "3,4,5,6")]


def test_labelled_notes_as_wide_as_a_narrow_table_are_no_header():
    assert read("Farm,North,\nPrinted,2025-01-02,\n,,\n" + TABLE).fields == ["id", "name", "kg"]


def test_a_table_above_a_wider_one_is_not_taken_for_titles():
    saved = "id,kg\n1,2\n2,3\n\nname,city,age,fat\na,b,4,5\nc,d,5,6\n"
    with pytest.raises(InputError, match=r"two tables.*--header-line 5"):
        read(saved)
    assert read(saved, header_line=1, last_data_line=3).rows == [["1", "2"], ["2", "3"]]


def test_a_second_header_is_a_skip():
    saved = f"id,name,kg\nNummer,Kuh,Milch\n{DATA}"
    assert read(saved).skips == [(2, "second_header", "Nummer,Kuh,Milch")]
    assert len(read(saved, first_data_line=2).rows) == 4


@pytest.mark.parametrize(
    ("below", "reasons"),
    [
        ("Total,,59.0\n\nChecked,,\n", ["totals_row", "footnote"]),
        ("Total,,\n,by Ann,\n", ["totals_row", "footnote"]),
        ("\nAll in kilograms,,\n,see page two,\n", ["footnote", "footnote"]),
        (",Source: herd book,\n", ["footnote"]),
    ],
)
@pytest.mark.parametrize("is_large", [False, True])
def test_footnotes_are_skips(monkeypatch, below, reasons, is_large):
    saved = TABLE + "4,Di,0\n" * 20 + below
    if is_large:
        monkeypatch.setattr(text, "BLOCK_CHARACTERS", 12)
        monkeypatch.setattr(extra_rows, "SUMMED_BYTES", 150)
    table = read(saved)
    assert (len(table.rows), [skip[1] for skip in table.skips]) == (23, reasons)
    assert len(read(saved, last_data_line=30).rows) == 23 + len(reasons)


def test_a_sparse_record_apart_from_a_footnote_stays():
    table = read(TABLE + "4,Di,0\n" * 20 + ",Zed,\n\nAll in kilograms,,\n")
    assert (table.rows[-1], len(table.skips)) == ([None, "Zed", None], 1)


@pytest.mark.parametrize("second", ["id,town,name", "ID,Town,NAME", "\ufefftown,id,name", "id,town,name_2"])
def test_a_second_header_with_the_columns_in_another_order_is_refused(second):
    with pytest.raises(InputError, match="line 4 has the column names in another order"):
        read(f"id,name,town\n1,Ann,Ely\n2,Ben,Rye\n{second}\n3,Wye,Cy\n")


def test_a_second_header_in_other_capitals_is_no_record_and_a_list_of_field_names_is():
    assert [skip[:2] for skip in read(TABLE + TABLE.upper()).skips] == [(5, "second_header")]
    assert len(read("name,type,note\nname,text,who\ntype,text,note\nnote,text,why\n").rows) == 3
