"""Each guide is followed from top to bottom. The Kafka guide's test is in tests/sources/test_kafka.py."""

import os
import re
import shutil
import signal
from datetime import date
from urllib.parse import urlsplit

import psycopg
import pytest
from support.guides import Guide
from support.needs import ROOT, need
from support.postgres import external_server

pytestmark = pytest.mark.long


def test_replicate_a_database(place, monkeypatch):
    guide = Guide("replicate-a-database", place, monkeypatch)
    with external_server() as source:
        monkeypatch.setenv("ADMIN_URL", source.socket_url())
        guide.fill_in("localhost:5432", f"127.0.0.1:{source.port}")
        guide.follow("1.")
        source.stop(signal.SIGINT)
        source.start()
        guide.follow("2.")
        guard = re.search(r"psql -d shop -f (\S+guard\.sql)", guide.printed["intakt check"])[1]
        guide.run(f"psql '{source.socket_url().replace('/postgres?', '/shop?')}' -f {guard}")
        guide.follow("3.")
        with psycopg.connect(source.socket_url(), autocommit=True) as db:
            assert len(db.execute("table pg_replication_slots").fetchall()) == 1
            guide.follow("4.")
            assert db.execute("table pg_replication_slots").fetchall() == []
    assert place.rows("select id, city from shop.customer") == [(1, "Graz")]
    assert place.rows("select id, city from shop.customer", at=1) == [(1, "Bonn"), (2, "Lyon")]


def test_take_over_a_table(place, monkeypatch):
    Guide("take-over-a-table", place, monkeypatch).follow()
    assert place.rows("select id, price::text from product") == [(1, "30.00"), (2, "39.90"), (3, "60.00")]
    assert place.rows("table cheap_product") == [("Kettle",), ("Toaster",)]
    with pytest.raises(psycopg.Error, match="only Intakt may change"):
        place.execute("delete from product")


def test_use_dbt_or_airflow(embedded, monkeypatch):
    """Airflow itself does not run. The commands of the DAG's tasks do, in their order."""
    need((dbt := ROOT / ".tools/dbt/bin/dbt").exists(), "dbt is missing: .ci/run installs it")
    shutil.copytree(ROOT / "examples", embedded.folder / "examples")
    monkeypatch.setenv("PATH", str(dbt.parent), prepend=os.pathsep)
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    guide = Guide("use-dbt-or-airflow", embedded, monkeypatch)
    guide.follow("1.")
    reader = urlsplit(guide.printed["intakt db reader dbt"].split()[0])
    guide.fill_in("PORT", reader.port)
    guide.fill_in("PASSWORD", reader.password)
    guide.follow("2.")
    for command in re.findall(r'return "(.*)"', guide.text):
        guide.run(command)
    assert embedded.rows("select name from marts.slow_sites") == [("Mill Lane",), ("Station Square",)]
    with psycopg.connect(reader.geturl()) as db, pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.execute("delete from sites")


def test_mend_a_mistake(place, monkeypatch):
    Guide("mend-a-mistake", place, monkeypatch).follow()
    assert place.rows("select id, placed, postcode from orders") == [
        (1, date(2025, 4, 3), "10115"),
        (2, date(2025, 4, 5), "80331"),
        (3, date(2025, 5, 6), "01067"),
    ]
    assert place.rows("select placed from orders where id = 1", at=1) == [(date(2025, 3, 4),)]


def test_forget_a_person(place, monkeypatch):
    Guide("forget-a-person", place, monkeypatch).follow()
    assert place.rows("select name from customers") == [("Bob",), ("Cy",)]
    assert place.rows("select name from customers", at=1) == [("Bob",)]
    assert place.rows("select id from orders") == [(11,)]
    assert (place.home / "mask.key").exists()


def test_come_from_dlt(place, monkeypatch):
    Guide("come-from-dlt", place, monkeypatch).follow()
    assert place.rows("select id, status from shop.orders") == [(1, "placed"), (2, "placed")]
    assert place.api.cursor("shop.orders", initial=0).value == 2
