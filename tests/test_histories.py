"""Random histories of loads, re-parses and withdrawals, against a model."""

import random

import pytest
from support.model import Delivery, Model
from support.place import Place
from support.seeds import seeds

from intakt import Intakt

STEPS = 16
KINDS = {
    "append": "{columns: {k: bigint, v: numeric}}",
    "keyless snapshot": "{mode: snapshot, columns: {k: bigint, v: numeric}}",
    "keyed": "{key: k, columns: {k: bigint, v: numeric}}",
    "retiring": "{key: k, on_remove: retire, shared: true, columns: {k: bigint, v: numeric}}",
}


class History:
    def __init__(self, place, kind, seed):
        self.place, self.random = place, random.Random(f"{kind} {seed}")
        self.modes = {"append": ["append"], "keyless snapshot": ["snapshot"]}.get(kind, ["upsert"] * 3 + ["snapshot"])
        self.query = f"select k, (v * 1000)::bigint from t {'where not _retired' if kind == 'retiring' else ''}"
        self.model = Model(keyed=len(self.modes) > 1)
        self.at_write = {}

    def step(self):
        actions = [self.load] * 5 + [self.withdraw, self.reparse] * bool(self.model.standing)
        before = self.model.table()
        write = self.random.choice(actions)()
        assert sorted(self.place.rows(self.query)) == self.model.table()
        assert write or self.model.table() == before
        if write:
            self.at_write[write] = self.model.table()

    def load(self):
        pick, earlier = self.random.choice, self.model.deliveries
        name, rows = pick(["a.csv", "b.csv", "c.csv"]), self.rows(pick([0, 2, 3, 4, 5]) if earlier else 3)
        if earlier and (way := pick(["new", "again", "renamed", "grown", "grown"])) != "new":
            again = pick(earlier[-4:])
            name, rows = name if way == "renamed" else again.name, again.rows + self.rows(2 * (way == "grown"))
        mode, force, before = pick(self.modes), pick([False, False, True]), self.model.table()
        text = Delivery(name, rows, mode).text
        report = self.place.load(text, name=name, mode=mode, force=force, options={"decimal": "."})
        [(state,)] = self.place.execute("select state from intakt_ledger.deliveries order by id desc limit 1")
        self.model.take(name, rows, mode, force, state)
        assert (report.status == "written") == (self.model.table() != before), report
        assert report.read == (len(rows) if state == "written" else 0)
        assert len(self.model.table()) == len(before) + report.new - report.removed
        return report.write

    def withdraw(self):
        delivery = self.random.choice(self.model.standing)
        delivery.state = "withdrawn"
        return self.place.api.withdraw(delivery=self.id_of(delivery))[0].write

    def reparse(self):
        delivery = self.random.choice(self.model.standing)
        delivery.decimal_comma = self.random.random() < 0.7
        options = {"decimal": "," if delivery.decimal_comma else "."}
        return self.place.api.reparse(delivery=self.id_of(delivery), options=options)[0].write

    def rows(self, count):
        return [(self.random.randint(1, 5), self.random.randint(1, 2), 250) for _ in range(count)]

    def id_of(self, delivery):
        return self.model.deliveries.index(delivery) + 1

    def check_every_write(self, place):
        for write, table in self.at_write.items():
            assert sorted(place.rows(self.query, at=write)) == table, f"at write {write}"


@pytest.mark.parametrize("seed", seeds())
def test_a_random_history_reads_as_the_model_at_every_write(place, new_database, seed):
    kind = list(KINDS)[seed % len(KINDS)]
    place.declare(KINDS[kind])
    history = History(place, kind, seed)
    for _ in range(STEPS):
        history.step()
    history.check_every_write(place)
    assert place.api.verify(deep=True).problems == []

    rebuilt = Place(place.folder, new_database())
    report = Intakt(place.home, database_url=rebuilt.url).rebuild()
    assert (report.write, report.stopped, report.differing, report.beyond) == (max(history.at_write), None, [], [])
    history.check_every_write(rebuilt)
    for query in (
        "select * from t",
        "select * from intakt_history.t",
        "select * from intakt_ledger.writes",
        "select * from intakt_ledger.deliveries",
        "select id, kind, state, write_id from intakt_ledger.jobs",
        "select * from intakt_ledger.skip_counts",
    ):
        assert rebuilt.rows(query) == place.rows(query), query
