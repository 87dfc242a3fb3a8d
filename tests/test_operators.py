"""Random histories of what operators do around a watched folder. Each step ends in the right table, or in a hold."""

import random
from collections import Counter

import pytest
from support import operators
from support.operators import Operator
from support.seeds import seeds

from intakt import Intakt
from intakt.ledger import hash_filter, probe
from intakt.ledger.change import Change
from intakt.parse import reexport, streaming
from intakt.runtime.feeds import loop
from intakt.sources.files import directory

KINDS = [
    operators.Log,
    operators.KeylessLog,
    operators.Prices,
    operators.Snapshots,
    operators.KeylessSnapshots,
    operators.Payments,
]


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(loop, "WAITING_JOBS", 1000)  # a quick poll runs its jobs only afterwards
    monkeypatch.setattr(directory, "TICK_SECONDS", 0.005)


def live_through(operator, steps, databases):
    place, at_write = operator.place, {}
    for _ in range(steps):
        operator.step()
        assert operator.table() == operator.source.table(), operator.done
        at_write[place.api.log(limit=1)[0].write] = operator.source.table()
    assert place.api.verify(deep=True).problems == []
    rebuilt = Intakt(place.home, database_url=databases.create())
    report = rebuilt.rebuild()
    assert (report.write, report.stopped, report.differing, report.beyond) == (max(at_write), None, [], [])
    for api in (place.api, rebuilt):
        reads = " union all ".join(f"select {write} as write, k, v from intakt_at.t({write})" for write in at_write)
        found = [tuple(row.values()) for row in api.sql(f"{reads} order by 1, 2, 3")]
        assert found == [(write, *row) for write, rows in sorted(at_write.items()) for row in rows]
    for query in (
        "select * from intakt_ledger.deliveries order by id",
        "select name from intakt_ledger.feeds order by 1",
    ):
        assert rebuilt.sql(query) == place.api.sql(query)


@pytest.mark.parametrize("seed", seeds())
def test_operators_end_in_the_right_table(place, databases, monkeypatch, seed):
    chance = random.Random(seed)
    for module, limit in (
        (streaming, "OPENING_ROWS"),
        (hash_filter, "FEWEST_ROWS"),
        (reexport, "FEWEST_BYTES"),
        (probe, "MOST_ROWS"),
    ):
        if chance.random() < 0.4:  # small files then take the ways that are meant for large ones
            monkeypatch.setattr(module, limit, 0)
    live_through(Operator(place, databases, chance, KINDS[seed % len(KINDS)]), 12, databases)


@pytest.mark.parametrize("seed", seeds(one_in=12))
def test_so_they_do_with_files_large_enough_for_every_fast_path(place, databases, monkeypatch, seed):
    taken = Counter()

    def count(owner, method):
        real = getattr(owner, method)
        monkeypatch.setattr(owner, method, lambda *given: (taken.update([method]), real(*given))[1])

    for way in ((streaming.StreamedParse, "_plan_anew"), (hash_filter.HashFilter, "finish"), (Change, "repeat")):
        count(*way)
    kind = [operators.Snapshots, operators.Log, operators.Prices, operators.KeylessLog][seed % 4]
    operator = Operator(place, databases, random.Random(seed), kind, ballast=60_000)
    live_through(operator, 6, databases)
    assert taken["_plan_anew"]
    if seed == 0:
        assert taken.keys() == {"_plan_anew", "finish", "repeat"}
