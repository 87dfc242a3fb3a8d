"""A mending replays only what it can touch. Random histories must end as they do when all is replayed each time."""

import json
import random
from contextlib import contextmanager

import pytest
from support.place import Place
from support.seeds import seeds

from intakt import Intakt, IntaktError
from intakt.ledger import journal_packs, keys
from intakt.parse import statements
from intakt.replay import reach

STEPS = 24
COLUMNS = "columns: {k: bigint, v: numeric, n: bigint}"
KINDS = {
    "append": ("", ["append"]),
    "upsert": ("key: k,", ["upsert"]),
    "mixed": ("key: k,", ["upsert"] * 4 + ["snapshot"]),
    "versioned": ("key: k, version: n,", ["upsert"] * 6 + ["snapshot"]),
    "snapshot": ("key: k, mode: snapshot,", ["snapshot"]),
    "keyless": ("mode: snapshot,", ["snapshot"]),
    "by feed": ("key: [_feed, k],", ["upsert", "upsert", "snapshot"]),
    "retiring": ("key: k, on_remove: retire, shared: true,", ["upsert"] * 3 + ["snapshot"]),
    "batched": ("key: k, batch_id_field: n,", ["upsert"]),
    "versioned later": ("key: k,", ["upsert"] * 6 + ["snapshot"]),
    "batched later": ("key: k,", ["upsert"]),
}
LATER = {"versioned later": "versioned", "batched later": "batched"}
TABLES = "t", "intakt_history.t", "intakt_ledger.skip_counts"


class Actions:
    """Few keys and values, so that files often restate one another."""

    def __init__(self, kind, seed):
        self.kind, self.random, self.files = kind, random.Random(f"{kind} {seed}"), {}

    def next(self, place):
        query = "select id from intakt_ledger.deliveries where state = 'written' order by id"
        standing = [id_ for (id_,) in place.execute(query)] if self.files else []
        if len(standing) < 3 or self.random.random() < 0.6:
            return self.load()
        chosen = self.random.sample(standing, self.random.choice([1, 1, 1, 2]))
        if self.random.random() < 0.5:
            return lambda place: place.api.withdraw(delivery=chosen)
        options = self.random.choice([{"decimal": ","}, {"decimal": "."}])
        return lambda place: place.api.reparse(delivery=chosen, options=options)

    def load(self):
        pick, name, text = self.random.choice, f"{len(self.files)}-export.csv", "k;n;v\n"
        if self.files and self.random.random() < 0.3:
            name = pick(list(self.files)[-3:])
            text = self.files[name][: pick([None, None, None, 6])]
        text += self.rows(pick([1, 2, 3, 5]))
        self.files[name] = text
        arguments = {"mode": pick(KINDS[self.kind][1]), "feed": pick(["a", "b"]) if self.kind == "by feed" else "a"}
        if self.files and arguments["mode"] == "upsert" and self.random.random() < 0.2:
            gone = [{"k": self.random.randint(1, 6), "n": self.random.randint(1, 4), "_deleted": True}]
            text, name = json.dumps(gone), f"{len(self.files)}-gone.json"
            arguments["adapter"] = "entries"
        elif self.random.random() < 0.1:
            text = text[: -pick([1, 2, 5, 7])]
        return lambda place: [place.load(text, name=name, force=True, options={"decimal": "."}, **arguments)]

    def rows(self, count):
        number = self.random.randint
        return "".join(f"{number(1, 6)};{number(1, 4)};{number(1, 2)}.250\n" for _ in range(count))


@contextmanager
def replaying_all():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reach, "MOST_MENDED", 0)
        patch.setattr(keys, "can_hash", lambda _: False)
        yield


def after(action, place):
    try:
        reports = [(report.status, report.write, report.datasets) for report in action(place)]
    except IntaktError as error:
        reports = str(error)
    return reports, contents(place)


def contents(place):
    query = "select (to_jsonb(r) - '_seal')::text from {} r order by 1"
    return [place.execute(query.format(table)) for table in TABLES]


@pytest.mark.parametrize("seed", seeds(one_in=24))
@pytest.mark.parametrize("kind", KINDS)
def test_a_random_history_ends_as_under_full_replays(place, new_database, monkeypatch, kind, seed):
    monkeypatch.setattr(statements, "FIRST_PAGE", 2)
    monkeypatch.setattr(journal_packs, "PACK_ENTRIES", 7)
    place.declare(f"{{{KINDS[kind][0]} {COLUMNS}}}")
    actions, full = Actions(kind, seed), Place(place.folder, new_database(), "full")
    for step in range(STEPS):
        if step == STEPS // 3 and kind in LATER:
            place.declare(f"{{{KINDS[LATER[kind]][0]} {COLUMNS}}}")
        action = actions.next(place)
        with replaying_all():
            expected = after(action, full)
        assert after(action, place) == expected, f"{kind}, at step {step}"
    assert place.api.verify(deep=True).problems == []
    assert place.execute("select 1 from intakt_ledger.journal_packs")

    rebuilt = Place(place.folder, new_database())
    report = Intakt(place.home, database_url=rebuilt.url).rebuild()
    assert (report.stopped, report.differing, report.beyond) == (None, [], [])
    assert contents(rebuilt) == contents(place)


@pytest.mark.parametrize("mode", ["append", "upsert", "snapshot"])
@pytest.mark.parametrize("delivery", [pytest.param(2, marks=pytest.mark.long), 40])
def test_mending_one_file_opens_few_others(place, monkeypatch, mode, delivery):
    files = [
        place.file(f"{n:02}.csv", f"k,v\n1,same\n2,v{n}\n{3 if mode == 'snapshot' else n + 3},é\n") for n in range(40)
    ]
    place.api.load(files, "t", mode=mode, key=None if mode == "append" else "k")
    opened, open_ = set(), type(place.store).open
    monkeypatch.setattr(type(place.store), "open", lambda store, key: opened.add(key) or open_(store, key))
    place.api.reparse(delivery=delivery, options={"encoding": "cp1252"})
    place.api.withdraw(delivery=delivery)
    assert 1 <= sum(key.startswith("raw/") and place.store.exists(key) for key in opened) <= 6
    assert place.api.verify(deep=True).problems == []


@pytest.mark.parametrize("action", ["withdraw", "reparse"])
def test_mending_after_a_version_column_was_added(place, action):
    for name, version in (("foo", 5), ("bar", 3), ("qux", 4)):
        place.load(f"k,n\n1,{version}\n", name=f"{name}.csv", key="k")
    place.load("k,n\n1,6\n", name="zed.csv", version="n")
    getattr(place.api, action)("zed.csv")
    assert place.texts("n") == ["4" if action == "withdraw" else "6"] and place.api.verify(deep=True).sound


@pytest.mark.long
def test_a_file_from_before_batches_gets_them_when_it_is_reparsed(place):
    place.load("k,n\n1,1\n", name="foo.csv", key="k")
    place.declare("{key: [k], batch_id_field: n}")
    place.load("k,n\n5,1\n", name="bar.csv")
    place.load("k,n\n6,2\n", name="zed.csv")
    for file in ("foo.csv", "zed.csv"):
        place.cli("reparse", file)
    assert place.rows("select k, _batch from t") == [(1, "1"), (5, "1"), (6, "2")]
    assert place.api.verify(deep=True).problems == []
