"""The quick routes and the spools only save work: with them or without, a history ends the same."""

import json
import random
import tempfile
from collections import Counter

import polars as pl
import pytest
from support.ledger import counts, dataset, records, write

from intakt import spool
from intakt.ledger import hash_filter, hashset, probe, routes
from intakt.ledger.scope import Scope
from intakt.schema import objects

KINDS = {
    "keyed": {},
    "versioned": {"version": "v"},
    "retiring": {"on_remove": "retire"},
    "shared": {"shared": True},
    "by_feed": {"key": ("_feed", "id")},
    "keyless": {"key": (), "mode": "snapshot"},
}


def always_sift(patch, *, on_disk):
    """Return the list of files that spools open."""
    opened, open_file = [], tempfile.TemporaryFile
    patch.setattr(hash_filter, "FEWEST_ROWS", 0)
    patch.setattr(hash_filter, "SMALLEST_SHARE", 0)
    patch.setattr(hashset, "FEWEST_SLOTS", 1)
    if on_disk:
        patch.setattr(hash_filter, "MOST_HASHES", 3)
        for name, value in (("MEMORY_BYTES", 0), ("BUCKET_BYTES", 0), ("BUCKETS", 3)):
            patch.setattr(spool, name, value)
        patch.setattr(tempfile, "TemporaryFile", lambda: opened.append(open_file()) or opened[-1])
    return opened


def play(db, name, spec):
    chance, target, seen = random.Random(7), dataset(name, **spec), []

    def row():
        id_ = chance.randrange(25)
        is_deletion = target.key and not target.spec.version and chance.random() < 0.1
        return id_ if is_deletion else (id_, chance.choice("aaaab"))

    for turn in range(8):
        batches = [records(*(row() for _ in range(12))) for _ in range(2)]
        scope = Scope(snapshot=not target.key or turn % 3 == 2, feed="xy"[turn % 2])
        tenant = "xy"[turn % 2] if target.spec.shared else "default"
        _, made = write(db, (target, *batches), tenant=tenant, scope=scope)
        stored = db.execute(f"select (to_jsonb(r) - '_write_id')::text from {name} r order by 1").fetchall()
        seen.append((made, stored, db.execute(f"select count(*) from intakt_history.{name}").fetchall()))
    return seen


@pytest.mark.parametrize("kind", KINDS)
def test_the_sieve_gives_what_the_plain_merge_gives(place, monkeypatch, kind):
    db, dropped, contested = place.session(), [], hash_filter.HashFilter.contested
    monkeypatch.setattr(
        hash_filter.HashFilter, "contested", lambda sieve: dropped.append(sieve.unchanged) or contested(sieve)
    )
    plain = play(db, "plain", KINDS[kind])
    assert not dropped
    on_disk = kind in ("keyed", "keyless")
    opened = always_sift(monkeypatch, on_disk=on_disk)
    assert play(db, "sifted", KINDS[kind]) == plain
    assert sum(dropped) > 0 and bool(opened) == on_disk


@pytest.mark.parametrize("is_filtered", [False, True])
@pytest.mark.parametrize("kind", ["keyed", "versioned", "retiring", "shared", "by_feed"])
def test_rows_that_go_straight_into_a_filled_table_give_what_the_merge_gives(place, monkeypatch, kind, is_filtered):
    def history(name):
        chance, target, seen = random.Random(3), dataset(name, **KINDS[kind]), []
        for turn in range(8):
            fresh = [[(turn * 100 + batch * 10 + n, "a") for n in range(5)] for batch in range(3)]
            odd = [(turn * 100 + 1, "a"), (turn * 100 + 2, "b"), (3, "a"), (4, "c"), turn * 100 + 3][turn % 6 :]
            for row in odd[: chance.randint(1, 2)]:
                if not (isinstance(row, int) and target.spec.version):
                    fresh[chance.randint(1, 2)].append(row)
            _, made = write(db, (target, *(records(*rows) for rows in fresh)), scope=Scope(feed="x"))
            stored = db.execute(f"select (to_jsonb(r) - '_write_id')::text from {name} r order by 1").fetchall()
            seen.append((made, stored, db.execute(f"select count(*) from intakt_history.{name}").fetchall()))
        return seen

    db, outcomes, attempt = place.session(), set(), routes.Optimistic._try
    plain = history("plain")
    monkeypatch.setattr(probe, "MOST_ROWS", 0)
    monkeypatch.setattr(
        routes.Optimistic, "_try", lambda way, copy: (attempt(way, copy), outcomes.add(way._was_refused))
    )
    if is_filtered:
        always_sift(monkeypatch, on_disk=False)
    assert history("direct") == plain
    assert outcomes == {False, True}


@pytest.mark.parametrize(
    "neighbour",
    [
        "alter table t drop constraint t_pkey, add primary key (id) deferrable initially deferred",
        "alter table t add foreign key (up) references t (id) on delete restrict",
        "alter table t add unique (v)",
    ],
)
def test_many_new_rows_and_a_repeated_key_load_under_a_users_constraint(place, monkeypatch, neighbour):
    place.declare("{key: id, columns: {up: bigint}}")
    place.load("id,v,up\n1,a,\n", name="a.csv")
    place.execute(neighbour)
    monkeypatch.setattr(probe, "MOST_ROWS", 0)
    monkeypatch.setattr(objects, "BATCH_ROWS", 2)
    rows = [(2, "b", 1), (3, "c", 2), (4, "a", 1), (2, "d", 1), (1, "e", None)]
    lines = "\n".join(json.dumps(dict(zip(("id", "v", "up"), row, strict=True))) for row in rows)
    assert counts(place.load(lines, name="b.jsonl")) == {"new": 3, "changed": 1, "superseded": 1}
    assert place.rows("select id, v from t order by id") == [(1, "e"), (2, "d"), (3, "c"), (4, "a")]


def test_a_sifted_load_from_disk_keeps_skipped_rows_and_corrections(place, monkeypatch):
    opened = always_sift(monkeypatch, on_disk=True)
    place.declare("{key: id, columns: {kg: {type: numeric, required: true}}}")
    place.load("kg,id\n1.0,1\n2,2\n3,3\n4,4")
    place.load("kg,id\n9,2\n", name="correction.csv")
    grown = place.load("kg,id\n1.0,1\n2,2\n3,3\n4,45\n")
    assert counts(grown) == {"unchanged": 2, "superseded": 1, "new": 1, "removed": 1}
    snapshot = place.load("kg,id\n1.00,1\nx,2\n5,3\n", name="all.csv", mode="snapshot")
    assert counts(snapshot) == {"unchanged": 1, "skipped": 1, "changed": 1, "removed": 1}
    assert place.rows("select id, kg::text from t") == [(1, "1.0"), (2, "9"), (3, "5")]
    assert opened


def test_a_dropped_row_that_a_later_one_supersedes_is_listed_at_its_own_line(place, monkeypatch):
    always_sift(monkeypatch, on_disk=False)
    place.load("id,v\n1,a\n2,b\n3,c\n4,d\n", key="id")
    rows = "id,v\n4,d\n2,b\n1,z\n3,c\n2,y\n1,a\n3,c\n"
    report = place.load(rows, name="again.csv", mode="snapshot")
    assert counts(report) == {"unchanged": 3, "changed": 1, "superseded": 3}
    assert place.rows("select id, v from t order by id") == [(1, "a"), (2, "y"), (3, "c"), (4, "d")]
    listed = [(skip.position, json.loads(skip.text)) for skip in place.api.skips("t")]
    assert listed == [(3, {"id": 2, "v": "b"}), (4, {"id": 1, "v": "z"})]


@pytest.mark.parametrize("size", [0, 1, 50, 3000])
def test_a_set_finds_each_hash_once_and_none_that_it_holds_twice(monkeypatch, size):
    monkeypatch.setattr(hashset, "FEWEST_SLOTS", 1)
    monkeypatch.setattr(hashset, "STEP", 3)
    chance = random.Random(size)
    pool = [chance.getrandbits(128) for _ in range(2 * size + 1)]
    stored = chance.choices(pool, k=size)
    hashes, free = hashset.HashSet(pl.Series(stored, dtype=pl.UInt128)), Counter(stored)
    for _ in range(3):
        asked = chance.choices([*pool, None], k=size // 2 + 1)
        expected = [free.get(digest) == 1 and bool(free.pop(digest)) for digest in asked]
        assert hashes.take(pl.Series(asked, dtype=pl.UInt128)).to_list() == expected
    assert set(hashes.left()) == set(free)
