import gzip
import struct
import zipfile
from decimal import Decimal

import pytest
from msgspec.structs import replace
from support.samples import content_of, read, xlsx, zipped

from intakt import registry
from intakt.errors import InputError
from intakt.schema.reading import Reading
from intakt.zstd import ZstdCompressor

SPAN = 10**10


def one(number):
    return f"id,kg\n{number},2\n"


def ids(found):
    return [int(record["id"]) for record in found.records]


def test_each_file_is_read_by_its_own_suffix_in_counting_order():
    packer = ZstdCompressor()
    files = {
        "part-10.xlsx": xlsx({"Sheet": [["id"], [4]]}),
        "part-9.csv.gz": gzip.compress(one(3).encode()),
        "part-11.csv.zst": packer.compress(one(5).encode()) + packer.flush(),
        "inner.zip": zipped({"b.JSON": '[{"id": 2}]'}),
        "folder/a.csv": one(1),
    }
    found = read("all.zip", zipped(files))
    assert ids(found) == [1, 2, 3, 4, 5]
    assert [divmod(position, SPAN) for position in found.rows] == [(1, 2), (2, 1), (3, 2), (4, 2), (5, 2)]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_other_methods_of_packing(method):
    assert ids(read("a.zip", zipped({"a.xlsx": xlsx({"Sheet": [["id"], [1]]}), "b.csv": one(2)}, method))) == [1, 2]


def test_litter_is_ignored_and_unknown_files_are_named():
    litter = ["__MACOSX/._a.csv", ".DS_Store", "x/.hidden.csv", "~$open.xlsx", "empty/"]
    found = read("a.zip", zipped({**dict.fromkeys(litter, "\0\5\26\7"), "./a.csv": one(1), "README.txt": one(2)}))
    assert ids(found) == [1]
    assert found.reading.notices == ["left out as of no known format, unless --member names them: README.txt"]


@pytest.mark.parametrize(
    ("glob", "expected"),
    [("*.csv", [1, 2, 4]), ("2025/*", [2]), ("B.csv", [2]), ("*.txt", [3]), ("old[1].zip", [4]), ("*.zip/d.csv", [4])],
)
def test_member_picks_files_and_leaves_their_positions_alone(glob, expected):
    files = {"2024/a.csv": one(1), "2025/b.csv": one(2), "2025/c.txt": one(3), "old[1].zip": zipped({"d.csv": one(4)})}
    found = read("a.zip", zipped(files), member=glob)
    assert ids(found) == expected == [position // SPAN for position in found.rows]


def test_nothing_to_read_is_a_refusal_that_lists_the_files():
    with pytest.raises(InputError, match=r"known format.*--member.*stops\.txt"):
        read("a.zip", zipped({"stops.txt": one(1)}))
    with pytest.raises(InputError, match=r"matches 'b\*'.*a\.csv"):
        read("a.zip", zipped({"a.csv": one(1)}), member="b*")


def test_skips_notices_and_originals_name_their_file():
    data = zipped({"a.csv": one(1), "b.csv": "Herd report\n\nid;kg\n2;3\n4;5;6\n"})
    found = read("a.zip", data)
    assert found.skips == [(2 * SPAN + 5, None, "too_many_fields", "4;5;6")]
    assert found.reading.skipped_rows == 1
    assert "in b.csv: the header is on line 3" in found.notices
    reading = Reading("a.zip", found.reading.options)
    assert found.format.original(content_of(data), reading, 2 * SPAN + 4) == "b.csv, line 4: 2;3"
    assert found.format.describe(2 * SPAN + 4) == "file 2 of the archive, position 4"


def test_a_replay_obeys_the_choices_of_each_file():
    stored = read("a.zip", zipped({"a.csv": "id;kg\n1;2\n", "b.csv": "Herd\n\nid,kg\n3,4\n"})).reading.options
    # Content that would lead to other choices shows that none is made anew.
    other = zipped({"a.csv": "a,b,c;kg\n1,1,1;2\n", "b.csv": "x,y\nz,w\nid,kg\n3,4\n"})
    assert read("a.zip", other, stored).records == [{"a,b,c": "1,1,1", "kg": "2"}, {"id": "3", "kg": "4"}]
    assert read("a.zip", other, replace(stored, header_line=1)).records[1] == {"x": "z", "y": "w"}


def test_a_format_installed_later_does_not_change_a_replay(monkeypatch):
    data = zipped({"a.dat": one(1), "b.csv": one(2)})
    first = read("a.zip", data)
    monkeypatch.setitem(registry.installed("format"), "dat", registry.installed("format")["csv"])
    assert ids(read("a.zip", data)) == [1, 2]
    assert read("a.zip", data, first.reading.options).rows == first.rows


def test_a_bad_file_refuses_the_whole_and_is_named():
    with pytest.raises(InputError, match=r"^in inner\.zip/b\.csv: .*--encoding"):
        read("a.zip", zipped({"a.csv": one(1), "inner.zip": zipped({"b.csv": b"id,name\n1,Zo\xeb\n"})}))
    with pytest.raises(InputError, match=r"^in a\.csv\.gz: .*cut short"):
        read("a.zip", zipped({"a.csv.gz": gzip.compress(one(1).encode())[:-6]}))
    with pytest.raises(InputError, match="CRC"):
        read("a.zip", zipped({"a.csv": one(1)}, zipfile.ZIP_STORED).replace(b"1,2", b"1,3"))


def with_directory_field(data, offset, layout, value):
    changed = bytearray(data)
    struct.pack_into(layout, changed, data.index(b"PK\x01\x02") + offset, value)
    return bytes(changed)


def test_encrypted_unsupported_or_too_deep_is_refused():
    data = zipped({"a.csv": one(1)})
    with pytest.raises(InputError, match="encrypted"):
        read("a.zip", with_directory_field(data, 8, "<H", 1))
    with pytest.raises(InputError, match="deflate"):
        read("a.zip", with_directory_field(data, 10, "<H", 9))
    data = zipped({"b.zip": zipped({"c.zip": data})})
    assert ids(read("a.zip", data)) == [1]
    with pytest.raises(InputError, match="nested deeper than the limit of 3"):
        read("a.zip", zipped({"a.zip": data}))


def test_the_limit_on_unpacking_is_shared_by_all_files_and_layers():
    table = ("id,kg\n" + "1,2\n" * 10_000).encode()
    workbook = xlsx({"Sheet": [["id"], *[[1]] * 700]})
    for name, data in {
        "csv": table,
        "csv.gz": gzip.compress(table),
        "zip": zipped({"a.csv": table}),
        "xlsx": workbook,
    }.items():
        assert read("a.zip", zipped({f"a.{name}": data}), max_unpacked_bytes=100_000).rows
        with pytest.raises(InputError, match="limit of 100,000 bytes"):
            read("a.zip", zipped({f"{letter}.{name}": data for letter in "abc"}), max_unpacked_bytes=100_000)


def test_a_size_that_lies_lets_nothing_more_out():
    data = with_directory_field(zipped({"a.csv": "id,kg\n" + "1,2\n" * 100_000}), 24, "<I", 10)
    with pytest.raises(InputError, match="not a whole zip"):
        read("a.zip", data, max_unpacked_bytes=1000)


def test_a_load_counts_all_files_and_doubts_a_point_among_semicolons(place):
    data = zipped({"a.csv": "id;kg\n1;1.234\n2;3;4\n", "b.csv": "id,kg\n3,5\n"})
    assert "--decimal" in place.load(data, name="a.zip").error
    report = place.load(data, name="a.zip", options={"decimal": ","})
    assert (report.read, report.new, report.skipped) == (3, 2, 1)
    assert place.rows("select id, kg from t") == [(1, Decimal(1234)), (3, Decimal(5))]
    assert place.skips() == [(SPAN + 3, None, "2;3;4", "too_many_fields")]
