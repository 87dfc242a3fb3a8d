import pytest

from intakt.zstd import ZstdCompressor


@pytest.fixture
def loaded(place):
    place.load("id,kg,more\n1,30,\n2,31,\n3,x,\n,4,\n", key="id", name="a.csv")
    place.load("id,kg\n1,35\n", name="b.csv")
    return place


def found(place, **arguments):
    return [(problem.check, problem.key) for problem in place.api.verify(**arguments).problems]


TAMPERINGS = {
    "a value": ("update t set kg = '32' where id = 2", [], [("record", {"id": 2})]),
    "an origin": ("update t set _position = 9 where id = 2", [], [("record", {"id": 2})]),
    "a lost row": ("delete from t where id = 2", [("counts", None)], [("record", {"id": 2})]),
    "an invented row": (
        "insert into t (id, _write_id, _hash) values (9, 77, '')",
        [("reference", {"id": 9})],
        [("record", {"id": 9})],
    ),
    "a revision": ("update intakt_history.t set kg = '29'", [], [("revision", {"id": 1})]),
    "a lost revision": ("delete from intakt_history.t", [("counts", None)], []),
    "the books": ("delete from intakt_ledger.job_deliveries where job_id = 2", [("books", None)], [("table", None)]),
    "a lost table": ("drop table t", [("table", None)], []),
}


@pytest.mark.parametrize(("statement", "shallow", "deep"), TAMPERINGS.values(), ids=TAMPERINGS)
def test_tampering_is_caught(loaded, statement, shallow, deep):
    loaded.tamper(statement)
    assert found(loaded) == shallow
    assert found(loaded, deep=True) == shallow + deep


def test_the_command_names_the_record_and_a_reparse_mends_it(loaded):
    assert "Sound" in loaded.cli("verify", "--deep").stderr
    loaded.tamper("update t set kg = '32' where id = 2")
    assert loaded.cli("verify", "--deep", status=1).stdout == 't: id=2: kg is "32", and the replay gives "31"\n'
    loaded.api.reparse(dataset="t")
    assert loaded.api.verify(deep=True).sound


def test_a_changed_blob_is_caught_by_exactly_one_share(loaded):
    blob, packer = next(loaded.home.rglob("*.zst")), ZstdCompressor()
    blob.write_bytes(packer.compress(b"id,kg\n1,36\n") + packer.flush())
    assert found(loaded) == []
    assert sum(found(loaded, share=f"{part}/3").count(("archive", None)) for part in (1, 2, 3)) == 1


@pytest.mark.parametrize("pattern", ["raw/**/*.zst", "raw/**/*.skips.jsonl", "journal/**/*.jsonl"])
def test_a_missing_file_is_caught_without_a_replay(loaded, pattern):
    next((loaded.home / "archive").glob(pattern)).unlink()
    assert found(loaded) == [("archive", None)]


def test_reparsing_a_dataset_of_two_feeds_removes_a_record_that_neither_stated(loaded):
    loaded.load("id,kg\n5,20\n", name="c.csv", feed="other")
    loaded.tamper("insert into t (id, _write_id, _hash) values (9, 1, '')")
    loaded.api.reparse(dataset="t")
    assert (9,) not in loaded.rows("select id from t")
