"""An API that changes while it is pulled, and fails at random. A pull is right, or it fails and changes nothing."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from support.running import configure
from support.web import reply, serving

from intakt.backoff import Backoff

pytestmark = pytest.mark.long

SIZE = 7
PAGING = {
    "link": {"paging": "link"},
    "offset": {"paging": "offset"},
    "page": {"paging": "page"},
    "cursor": {"paging": "cursor", "next": "meta.after"},
    "record": {"paging": "cursor", "next": "data[-1].id"},
    "post": {"paging": "cursor", "next": "meta.after", "body": {"all": True}},
}


class Shop:
    def __init__(self, kind, seed, *, deletes):
        self.kind, self.chance, self.deletes = kind, random.Random(seed), deletes
        self.orders, self.made, self.now, self.is_busy = {}, 0, datetime(2025, 1, 1, tzinfo=UTC), True
        self.touched = set()
        for _ in range(30):
            self.add()

    def add(self):
        self.made += 1
        self.edit(self.made)

    def edit(self, id_):
        self.now += timedelta(seconds=1)
        self.orders[id_] = {"id": id_, "at": self.now.isoformat(), "n": self.chance.randrange(3)}
        self.touched.add(id_)

    def change(self):
        id_, what = self.chance.choice(list(self.orders)), self.chance.randrange(2 + self.deletes)
        self.touched.add(id_)
        [self.add, lambda: self.edit(id_), lambda: self.orders.pop(id_)][what]()

    def __call__(self, asked):
        if self.is_busy and self.chance.random() < 0.15:
            self.change()
        if self.is_busy and self.chance.random() < 0.1:
            cut = reply(b'{"data": [', Content_Length=99)
            return self.chance.choice([reply(status=500), reply(status=429, Retry_After=0), cut])
        if asked.path != "/orders":
            order = self.orders.get(int(asked.path.split("/")[2]))
            return {"data": [{"line": n} for n in range(order["n"])]} if order else reply(status=404)
        query = asked.query | (asked.json or {})
        orders = [each for each in self.orders.values() if each["at"] >= query.get("since", "")]
        if self.kind in ("offset", "page"):
            start = int(query.get("offset", 0)) + (int(query.get("page", 1)) - 1) * SIZE
            orders.sort(key=lambda each: each["id"] if self.deletes else each["at"])
            return {"data": orders[start : start + SIZE]}
        orders = [each for each in orders if each["id"] > int(query.get("cursor", 0))]
        after = orders[SIZE - 1]["id"] if len(orders) > SIZE else None
        link = f"</orders?cursor={after}&since={query.get('since', '')[:19]}>; rel=next"
        return reply({"data": orders[:SIZE], "meta": {"after": after}}, Link=after and link)


@pytest.mark.parametrize("is_incremental", [False, True])
@pytest.mark.parametrize("kind", PAGING)
def test_the_datasets_end_equal_to_the_api(place, monkeypatch, kind, is_incremental):
    monkeypatch.setattr("intakt.sources.http.client.BACKOFF", Backoff(first=0.001, longest=0.001))
    shop = Shop(kind, f"{kind} {is_incremental}", deletes=not is_incremental)
    source = {"type": "http", "records": "data", "attempts": 3, "concurrency": 1, **PAGING[kind]}
    source["dependent"] = {"items": {"url": "{id}/items", "paging": "none"}}
    if is_incremental:
        source["incremental"] = {"field": "at", "param": "since", "overlap": 60 * (kind not in ("offset", "page"))}
    orders = {"key": "id", "mode": "upsert" if is_incremental else "snapshot", "children": {"items": "items"}}
    with serving(shop) as web:
        configure(place, {"f": {"source": source | {"url": f"{web.url}/orders"}, "into": "t"}}, {"t": orders})
        for is_busy in (True, True, True, False):
            shop.is_busy, shop.touched, writes = is_busy, set(), len(place.api.log())
            if not place.api.run(once=True).healthy:
                assert is_busy and len(place.api.log()) == writes
                continue
            stored = place.execute("select id, n, (select count(*) from items where t_id = id) from t")
            steady = {(id_, each["n"], each["n"]) for id_, each in shop.orders.items() if id_ not in shop.touched}
            assert {each for each in stored if each[0] not in shop.touched} == steady
    assert not place.api.verify(deep=True).problems
