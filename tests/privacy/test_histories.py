"""Random histories of loads, mendings and forgettings. Each takes its subject out of every read, and no more."""

import json
import random

import pytest
from support.remains import assert_sound, holding, reads
from support.seeds import seeds

pytestmark = pytest.mark.long
STEPS, QUERY = 12, "select * from t"
KINDS = [
    "{columns: {k: bigint}}",
    "{mode: snapshot, columns: {k: bigint}}",
    "{key: k}",
    "{key: k, on_remove: retire, shared: true}",
    "{key: k, version: v, delete_flag: gone}",
    "{key: k, partial: true, columns: {secret: {mask: hash}}}",
]


class History:
    def __init__(self, place, seed):
        self.place, self.random, self.kind = place, random.Random(seed), KINDS[seed % len(KINDS)]
        self.files, self.forgotten, self.suffix = {}, set(), ["csv", "jsonl", "json"][seed // len(KINDS) % 3]
        place.declare(self.kind)
        self.load()

    def step(self):
        self.random.choice([self.load] * 5 + [self.withdraw, self.reparse, self.forget, self.forget])()
        markers = [f"person-{key}-" for key in self.forgotten]
        assert not markers or holding(self.place, *markers) == []

    def load(self):
        pick, name = self.random.choice, self.random.choice(["a", "b", "c"]) + "." + self.suffix
        rows = pick([[], self.files.get(name, [])]) + [self.row() for _ in range(pick([2, 3, 5]))]
        lines = [",".join(map(str, each.values())) for each in rows]
        text = {
            "csv": "\n".join([",".join(rows[0]), *lines, ""]),
            "jsonl": "".join(json.dumps(each) + "\n" for each in rows),
            "json": json.dumps(rows),
        }[self.suffix]
        mode = "snapshot" if "key" in self.kind and self.random.random() < 0.2 else None
        report = self.place.load(text, name=name, mode=mode, force=self.random.random() < 0.8)
        assert report.status != "failed", report
        self.files[name] = rows

    def row(self):
        key, flag = self.random.randint(1, 6), {"gone": self.random.choice("fffft")} if "gone" in self.kind else {}
        return {"k": key, "who": f"person-{key}-x", "v": self.random.randint(1, 3), "secret": "s", **flag}

    def written(self):
        return self.random.choice(
            self.place.execute("select id from intakt_ledger.deliveries where state = 'written'") or [None]
        )

    def withdraw(self):
        if found := self.written():
            self.place.api.withdraw(delivery=found[0])

    def reparse(self):
        if found := self.written():
            self.place.api.reparse(delivery=found[0])

    def forget(self):
        key, before = self.random.randint(1, 6), reads(self.place, QUERY)
        self.place.api.forget("t", self.random.choice([{"k": key}, {"who": f"person-{key}-x"}]))
        self.forgotten.add(key)
        after = reads(self.place, QUERY)
        assert after == {write: [row for row in rows if f"person-{key}-x" not in row] for write, rows in before.items()}


@pytest.mark.parametrize("seed", seeds())
def test_a_random_history_with_forgetting(place, new_database, seed):
    history = History(place, seed)
    for _ in range(STEPS):
        history.step()
    history.forget()
    assert_sound(place, new_database())
