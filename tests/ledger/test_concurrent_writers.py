"""A read at N never changes, whoever is writing, giving up or being killed."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg
from support.ledger import ENTRY, counts, dataset, records, write

from intakt.ledger import catalog
from intakt.ledger.write import writing

DATASETS = [dataset(name, shared=True) for name in ("t", "u")]
TENANTS = ("north", "south", "east")
WRITERS, TURNS = 4, 15
READ = """select 't', _tenant, id, v from intakt_at.t(%(at)s) union all
          select 'u', _tenant, id, v from intakt_at.u(%(at)s) order by 1, 2, 3"""


class GaveUpError(Exception):
    pass


def write_at_random(place, seed, committed):
    """Note each write that committed under its number, and return how the turns ended."""
    chance, db, endings = random.Random(seed), place.session(), Counter()

    def meet_fate(_):
        if fate == "abort":
            raise GaveUpError
        if fate == "kill":
            place.execute(f"select pg_terminate_backend({db.info.backend_pid}, 60000)")

    for turn in range(TURNS):
        fate, tenant = chance.choice(["commit"] * 4 + ["abort", "kill"]), chance.choice(TENANTS)
        gone, *ids = chance.sample(range(6), 3)
        rows = [gone, *((id_, f"{seed}.{turn}") for id_ in ids)]
        targets = chance.sample(DATASETS, chance.choice([1, 2]))
        try:
            number, *_ = write(db, *((t, records(*rows)) for t in targets), tenant=tenant, before_commit=meet_fate)
            committed[number] = targets, tenant, rows
        except GaveUpError:
            assert fate == "abort"
        except psycopg.OperationalError:
            assert fate == "kill"
            db = place.session()
        endings[fate] += 1
    return endings


def read_the_newest(place, done):
    db, seen = place.session(), []
    while not done.wait(0.005):
        (at,) = db.execute("select number from intakt_ledger.write_counter").fetchone()
        seen.append((at, db.execute(READ, {"at": at}).fetchall()))
    return seen


def test_a_read_at_n_never_changes(place):
    db, committed, done = place.session(), {}, threading.Event()
    write(db, *((target,) for target in DATASETS))
    with ThreadPoolExecutor(WRITERS + 1) as pool:
        reader = pool.submit(read_the_newest, place, done)
        try:
            endings = sum(pool.map(lambda seed: write_at_random(place, seed, committed), range(WRITERS)), Counter())
        finally:
            done.set()
    assert endings["abort"] and endings["kill"]
    assert sorted(committed) == list(range(2, endings["commit"] + 2)), "numbers have no gaps"

    model, states = {}, {1: []}
    for number, (targets, tenant, (gone, *rows)) in sorted(committed.items()):
        for target in targets:
            model.pop((target.name, tenant, gone), None)
            model |= {(target.name, tenant, id_): v for id_, v in rows}
        states[number] = sorted((*key, v) for key, v in model.items())
    assert {at: db.execute(READ, {"at": at}).fetchall() for at in states} == states
    assert len({at for at, _ in reader.result()}) > 2
    assert [at for at, rows in reader.result() if rows != states[at]] == []


def test_a_write_that_starts_first_and_commits_last_has_the_later_number(place):
    slow, quick, target = place.session(), place.session(), DATASETS[0]
    write(slow, *((each,) for each in DATASETS))
    with writing(slow, catalog.tenant_named(slow, "north"), {"t": lambda stored: stored}) as early:
        change = early.change("t")
        change.add(records((1, "slow")))
        change.apply()
        assert write(quick, (target, records((1, "quick"))), tenant="south")[0] == 2
        assert early.seal(ENTRY) == 3
    assert place.rows("select v from t", at=2) == [("quick",)]
    assert place.rows("select v from t", at=3) == [("quick",), ("slow",)]


def test_first_loads_that_race_make_one_dataset_with_every_column(place):
    place.declare("{key: id, shared: true, partition: {month: day, tenant_buckets: 2}}")

    def load(number):
        content = f"id,day,c{number}\n1,2025-01-15,x\n2,2025-0{number + 2}-15,y\n"
        first = place.load(content, name=f"{number}.csv", tenant=f"farm {number}")
        moved = place.load(content.replace("-01-", "-12-"), name=f"{number}.csv", tenant=f"farm {number}")
        return counts(first), counts(moved)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(load, range(3))) == [({"new": 2}, {"changed": 1, "unchanged": 1})] * 3
    assert place.rows("select count(*), count(c0), count(c1), count(c2) from t") == [(6, 2, 2, 2)]
