"""A load that adds a column holds readers up for no more than a moment."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from support.place import wait_until

from intakt.db import locks
from intakt.ledger import tables
from intakt.ledger.conversion import Conversion
from intakt.parse.producer import Parse

WIDER = "id,v,more\n2,b,c\n"


@pytest.fixture(autouse=True)
def loaded(place):
    place.load("id,v\n1,a\n", key="id", name="a.csv")


def count(place):
    """Fails where the reader would queue for good."""
    with psycopg.connect(place.url, options="-c lock_timeout=20s") as db:
        return db.execute("select count(*) from t").fetchone()[0]


def test_readers_pass_while_it_waits_and_it_says_who_is_in_the_way(place, caplog):
    with ThreadPoolExecutor() as threads, psycopg.connect(place.url, application_name="report") as reader:
        reader.execute("select * from t")
        loading = threads.submit(place.load, WIDER)
        wait_until(lambda: f"session {reader.info.backend_pid} (" in caplog.text, "word of the reader")
        assert "report, idle in transaction" in caplog.text and count(place) == 1 and not loading.done()
        reader.commit()
        assert loading.result().new == 1


@pytest.mark.long
@pytest.mark.parametrize("change", ["erase", "reader"])
def test_so_they_do_while_an_erasure_or_a_limited_reader_waits(place, caplog, change):
    place.load("id,v\n1,a\n", "farms", tenant="north")
    role = f"north_{psycopg.conninfo.conninfo_to_dict(place.url)['dbname']}"
    table, work = {
        "erase": ("t", lambda: place.api.erase("default")),
        "reader": ("farms", lambda: place.api.create_reader(role, tenants=["north"])),
    }[change]
    with ThreadPoolExecutor() as threads, psycopg.connect(place.url) as reader:
        reader.execute(f"select * from {table}")
        working = threads.submit(work)
        wait_until(lambda: f"session {reader.info.backend_pid} (" in caplog.text, "word of the reader")
        with psycopg.connect(place.url, options="-c lock_timeout=20s") as other:
            assert other.execute(f"select from {table}") and not working.done()
        reader.commit()
        assert working.result()


def test_it_gives_up_in_the_end_and_names_the_session(place, monkeypatch):
    monkeypatch.setattr(locks, "LONGEST_WAIT_SECONDS", 0)
    with psycopg.connect(place.url) as reader:
        reader.execute("select * from t")
        assert f"session {reader.info.backend_pid} " in place.load(WIDER).error


def test_readers_pass_while_its_records_are_written(place, monkeypatch):
    seen, entry = [], Parse.entry
    monkeypatch.setattr(Parse, "entry", lambda parse, write: seen.append(count(place)) or entry(parse, write))
    assert place.load(WIDER).new == 1 and seen == [1]


def test_readers_pass_while_an_empty_column_gets_its_first_values(place, monkeypatch):
    place.load("id,v,more\n1,a,\n", name="b.csv")
    seen, entry = [], Parse.entry
    monkeypatch.setattr(Parse, "entry", lambda parse, write: seen.append(count(place)) or entry(parse, write))
    assert place.load("id,v,more\n2,b,7\n,b,8\n", strict=True).error and place.types()["more"] == "text"
    assert place.load("id,v,more\n2,b,7\n").new == 1 and (seen, place.types()["more"]) == ([1], "numeric")


def test_readers_pass_while_a_change_of_type_waits_for_a_view_or_replays(place, monkeypatch, caplog):
    place.execute("create materialized view kept as select id from t")
    seen, apply = [], Conversion.apply
    monkeypatch.setattr(Conversion, "apply", lambda *given, **how: seen.append(count(place)) or apply(*given, **how))
    with ThreadPoolExecutor() as threads, psycopg.connect(place.url) as reader:
        reader.execute("select * from kept")
        assert place.api.retype_column("t", "id", "text", dry_run=True).records_after == 1
        changing = threads.submit(place.api.retype_column, "t", "id", "text")
        wait_until(lambda: f"session {reader.info.backend_pid} (" in caplog.text, "word of the reader")
        assert count(place) == 1 and not changing.done()
        reader.commit()
        assert changing.result().writes == [2] and seen == [1]


def test_a_load_that_fails_leaves_no_column(place):
    assert place.load("id,v,more\n2,b,c\n,b,c\n", strict=True).status == "failed"
    assert list(place.types()) == ["id", "v"]


def test_the_empty_column_of_a_killed_load_gives_way(place, monkeypatch):
    fit = tables.fit_columns
    with monkeypatch.context() as patch:
        patch.setattr(
            tables, "fit_columns", lambda db, table, wanted, patience=None: patience or fit(db, table, wanted)
        )
        place.load("id,v,more,other\n2,b,c,d\n,b,c,d\n", strict=True)
    assert list(place.types()) == ["id", "v", "more", "other"]
    assert place.load("id,v\n1,z\n", name="b.csv").changed == 1 and place.api.verify(deep=True).sound
    assert place.load("id,v,more\n3,b,7\n", name="c.csv").new == 1
    assert place.types() == {"id": "bigint", "v": "text", "more": "numeric"} and place.api.verify(deep=True).sound


@pytest.mark.parametrize("partition", ["", ", partition: {month: day}"])
def test_readers_pass_while_a_dry_run_adds_and_widens_columns(place, monkeypatch, partition):
    place.declare(f"{{key: id, columns: {{day: date}}{partition}}}")
    place.api.drop_dataset("t")
    place.load("id,day,seen\n1,2025-01-01,2025-01-01\n2,2025-01-01,2025-01-02\n")
    files = [
        place.file("1.csv", "id,day,seen,more\n1,2025-01-01,2025-01-01,\n3,2025-03-01,2025-01-03,c\n"),
        place.file("2.csv", "id,day,seen,more\n2,2025-01-01,2025-01-02 10:30,d\n3,2025-03-01,2025-01-03,c\n"),
    ]
    seen, entry = [], Parse.entry
    with monkeypatch.context() as patch:
        patch.setattr(Parse, "entry", lambda parse, write: seen.append(count(place)) or entry(parse, write))
        foreseen = place.api.load(files, "t", dry_run=True)
    assert seen == [2, 2] and place.types() == {"id": "bigint", "day": "date", "seen": "date"}
    done = place.api.load(files, "t")
    assert [(each.new, each.changed, each.unchanged) for each in (*foreseen, *done)] == [(1, 0, 1), (0, 1, 1)] * 2
