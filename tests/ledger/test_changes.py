"""`intakt_changes.DATASET(after, upto)`."""

import itertools
import os
import random
import re
import subprocess

import pytest
from psycopg.conninfo import conninfo_to_dict
from support.needs import ROOT, need

from intakt import IntaktError

KINDS = {
    "keyed": ("{key: k}", ["upsert", "upsert", "snapshot"]),
    "retiring and shared": ("{key: k, on_remove: retire, shared: true}", ["upsert", "snapshot"]),
    "append": ("{}", ["append"]),
    "keyless snapshot": ("{mode: snapshot}", ["snapshot"]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_changes_between_any_two_writes_are_their_difference(place, kind):
    chance, (declaration, modes) = random.Random(kind), KINDS[kind]
    place.declare(declaration)
    for number in range(7):
        rows = "".join(f"{key},v{chance.randint(1, 2)}\n" for key in chance.sample(range(5), 3))
        tenant = chance.choice(["north", "south"]) if "shared" in kind else None
        place.load("k,v\n" + rows, name=f"{number}.csv", mode=chance.choice(modes), force=True, tenant=tenant)
    place.api.withdraw(delivery=1)
    latest = place.execute("select intakt_ledger.latest_write()")[0][0]
    assert latest > 4
    for after, upto in itertools.combinations_with_replacement(range(latest + 1), 2):
        found = place.execute(f"select _change, k::int, v, _write from intakt_changes.t({after}, {upto})")
        values = [(each.change, each.after or each.before) for each in place.api.diff("t", after, upto)]
        assert sorted(row[:3] for row in found) == sorted((change, row["k"], row["v"]) for change, row in values)
        assert all(after < row[3] <= upto for row in found)


def test_a_change_has_its_writes_number_and_time_and_follows_the_columns(place):
    place.load("id,v\n1,a\n2,b\n", key="id", name="a.csv")
    place.load("id,v,more\n1,c,x\n", name="b.csv")
    place.load("id,v,more\n1,c,x\n", name="c.csv", mode="snapshot")
    place.api.rename_column("t", "v", "name")
    place.api.rename_column("t", "id", "number")
    query = """select _change, t.number, name, more, _write from intakt_changes.t(1, 3)
               join intakt_ledger.writes w on (w.number, w.committed_at) = (_write, _written_at)"""
    assert place.rows(query) == [
        ("changed", 1, "c", "x", 2),
        ("removed", 2, "b", None, 3),
    ]
    for arguments, words in (("1, 4", "no write 4"), ("3, 1", "earlier one first")):
        with pytest.raises(IntaktError, match=words):
            place.rows(f"select * from intakt_changes.t({arguments})")
    place.api.drop_dataset("t")
    assert place.execute("select to_regtype('intakt_changes.t')") == [(None,)]


def test_few_changes_read_few_pages_of_a_large_table(place):
    place.load("id,v\n" + "".join(f"{id_},{'x' * 100}\n" for id_ in range(100_000)), key="id", name="all.csv")
    place.load("id,v\n7,changed\n200000,new\n", name="few.csv")
    db = place.session()
    with db.transaction():
        assert len(db.execute("select * from intakt_changes.t(1, 2)").fetchall()) == 2
        read, pages = db.execute(
            "select pg_stat_get_xact_blocks_fetched('t'::regclass), pg_relation_size('t') / 8192"
        ).fetchone()
    assert 0 < read < pages / 20


@pytest.mark.long
def test_the_manuals_dbt_model_follows_a_dataset_and_its_source_is_fresh(place):
    need((program := ROOT / ".tools/dbt/bin/dbt").exists(), "dbt is missing: .ci/run installs it")
    page, address = (ROOT / "docs/reference/history.md").read_text(), conninfo_to_dict(place.url)
    place.file("models/current_sites.sql", re.search(r"```sql\n(\{\{ config.*?)```", page, re.DOTALL)[1])
    place.file("models/sources.yml", re.search(r"```yaml\n(sources:.*?)```", page, re.DOTALL)[1])
    place.file("dbt_project.yml", "{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false}}")
    target = {"type": "postgres", "schema": "marts", "password": "", **address, "port": int(address["port"])}
    place.file("profiles.yml", str({"shop": {"target": "test", "outputs": {"test": target}}}))

    def dbt(*arguments):
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {"DO_NOT_TRACK": "1"}
        done = subprocess.run([program, "--no-version-check", *arguments], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    for number, rows in enumerate(["1,a\n2,b\n3,c\n", "1,x\n3,c\n4,d\n", "1,a\n2,b\n4,d\n"]):
        place.load("site,name\n" + rows, "sites", name=f"{number}.csv", key="site", mode="snapshot")
        dbt("run")
        assert place.rows("select site, name from marts.current_sites where not is_removed") == place.rows(
            "select site, name from sites"
        )
    assert "PASS" in dbt("source", "freshness")
