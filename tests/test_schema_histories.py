"""Random histories of loads, withdrawals and changes of schema. No earlier read may change, and a rebuild is equal."""

import random
from collections import Counter
from itertools import pairwise

import pytest
from support.place import Place
from support.seeds import seeds

from intakt import Intakt

pytestmark = pytest.mark.long

STEPS = 12
# The same in every type that a column takes here.
READ = "select cow::text, day::timestamp::text, kg::numeric::text, tag::text from {}"
TYPES = {"cow": ["bigint", "text"], "day": ["timestamp"], "kg": ["text", "numeric"], "tag": ["text"]}
KEYS = ["", "cow", "cow,day", "day"]


class History:
    def __init__(self, place, seed):
        self.place, self.random, self.files, self.reads = place, random.Random(seed), {}, {}
        self.key, self.has_codes, self.count = self.random.choice(KEYS), False, 0
        self.tenant, self.is_adopted, self.chosen = None if seed % 3 else "north", seed % 3 == 1, set()
        if self.is_adopted:
            place.execute("create table t (cow integer, day timestamp, kg numeric(4,1), tag varchar(9))")
            place.execute("insert into t values (1, '2025-01-01', 7.5, 'x'), (2, '2025-01-02', 8.5, null)")
            place.api.adopt("t", key=self.key)
            rows = [("1", "2025-01-01 00:00:00", "7.5", "x"), ("2", "2025-01-02 00:00:00", "8.5", None)]
            self.files["t.adopted.sqlrows"] = None, rows
        else:
            self.load(plain=True)
        place.execute("create view herd as select cow, kg from t")
        self.check()

    def step(self):
        self.random.choice([self.load] * 4 + [self.retype, self.rekey, self.withdraw])()
        self.check()

    def load(self, *, plain=False):
        pick, self.count = self.random.choice, self.count + 1
        clock = "00:00:00" if plain else pick(["00:00:00"] * 3 + ["10:30:00"])
        rows = [
            (pick("123"), f"2025-01-0{pick('12')} {clock}", f"{pick('78')}.5", f"{self.count}{n}")
            for n in range(self.random.randint(1, 3))
        ]
        if not (plain or self.is_adopted) and "cow" in self.key and not self.has_codes and pick([True, False]):
            self.has_codes = "cow" not in self.chosen
            rows += [(f"A{n}", *rows[0][1:]) for n in range(2 * self.has_codes)]
        text = "cow,day,kg,tag\n" + "".join(",".join(row).replace(" 00:00:00", "") + "\n" for row in rows)
        tenant, name = self.tenant and pick(["north", "south"]), f"{self.count:02}.csv"
        report = self.place.load(text, name=name, key=self.key or None, tenant=tenant, options={"repeats": "add"})
        assert (report.error, report.skipped, report.skipped_values) == (None, 0, 0)
        self.files[name] = tenant, rows

    def retype(self):
        column = self.random.choice(list(TYPES))
        type_ = "text" if column == "cow" and self.has_codes else self.random.choice(TYPES[column])
        self.place.api.retype_column("t", column, type_)
        self.chosen.add(column)

    def rekey(self):
        self.key = self.random.choice(KEYS)
        self.place.api.change_key("t", self.key)

    def withdraw(self):
        if len(self.files) > 1:
            tenant, _ = self.files.pop(name := self.random.choice(list(self.files)))
            self.place.api.withdraw(file=name, tenant=tenant)

    def expected(self):
        rows = [(tenant, *row) for tenant, rows in self.files.values() for row in rows]
        places = [0, *(["", "cow", "day"].index(name) for name in self.key.split(","))]
        records = {tuple(row[at] for at in places): row for row in rows}.values() if self.key else rows
        return Counter(row[1:] for row in records)

    def check(self):
        assert Counter(self.place.execute(READ.format("t"))) == self.expected()
        for entry in self.place.api.log("t"):
            read = Counter(self.place.execute(READ.format(f"intakt_at.t({entry.write})")))
            assert self.reads.setdefault(entry.write, read) == read, f"at write {entry.write}"

    def check_differences(self):
        for earlier, later in pairwise(sorted(self.reads)):
            found = list(self.place.api.diff("t", earlier, later))
            gained = sum(each.after is not None for each in found) - sum(each.before is not None for each in found)
            assert gained == self.reads[later].total() - self.reads[earlier].total()
            assert found or self.reads[later] == self.reads[earlier]


@pytest.mark.parametrize("seed", seeds())
def test_no_change_of_schema_alters_an_earlier_read(place, new_database, seed):
    if seed % 2:
        place.execute("create publication everything for all tables")
    history = History(place, seed)
    for _ in range(STEPS):
        history.step()
    history.check_differences()
    assert place.execute("select count(*) from herd") == [(history.expected().total(),)]
    assert place.api.verify(deep=True).problems == []

    rebuilt = Place(place.folder, new_database())
    report = Intakt(place.home, database_url=rebuilt.url).rebuild()
    assert (report.write, report.stopped, report.differing, report.beyond) == (max(history.reads), None, [], [])
    for table in (
        "t",
        "intakt_history.t",
        "intakt_ledger.writes",
        "intakt_ledger.changes",
        "intakt_ledger.skip_counts",
    ):
        query = f"select (to_jsonb(r) - 'dataset_id' - 'tenant_id')::text from {table} r"
        assert rebuilt.rows(query) == place.rows(query), table
