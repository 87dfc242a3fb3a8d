"""Masks and forgetting in a replica that follows its source's log, and in one that polls."""

import json

import pytest
from support.remains import assert_sound, holding, reads

pytestmark = pytest.mark.long
SHOP = """create table customer (id integer primary key, mail text, pin integer, photo text);
          alter table customer alter photo set storage external;
          create table orders (id integer primary key, customer integer, note text);
          create table lines (order_id integer, what text);
          alter table lines replica identity full;
          insert into customer values (1, 'ann@example.org', 47110001), (6, 'zebra@old.org', 47110006);
          update customer set photo = repeat('zebra', 2000) where id = 6;
          insert into orders values (10, 1, 'own'), (11, 1, 'own too');
          insert into lines values (10, 'nails')"""
REFERENCES = {
    "shop.orders": {"columns": {"customer": {"references": "shop.customer"}}},
    "shop.lines": {"columns": {"order_id": {"references": "shop.orders"}}},
}
MASKS = {
    "shop.customer": {
        "columns": {
            "id": {"mask": "hash"},
            "mail": {"mask": "hash"},
            "pin": {"mask": "drop"},
            "photo": {"mask": "drop"},
        }
    }
}


def declare(origin, place, datasets, polls):
    origin.configure(**{"method": "poll"} if polls else {})
    config = json.loads((path := place.folder / "intakt.yaml").read_text())
    path.write_text(json.dumps(config | {"datasets": datasets}))


def deliveries(place):
    return place.execute("select count(*) from intakt_ledger.deliveries")


@pytest.mark.parametrize("polls", [False, True])
def test_a_subject_goes_under_each_of_their_keys_and_the_replica_still_agrees(origin, place, new_database, polls):
    origin.execute(SHOP)
    declare(origin, place, REFERENCES, polls)
    origin.follow()
    origin.execute(
        "update customer set id = 7 where id = 6" if not polls else "select",
        "update customer set mail = 'zebra@example.org' where id > 1",
        "insert into orders select 12, max(id), 'zebra' from customer; insert into lines values (12, 'zebra')",
        "update orders set (customer, note) = (select max(id), 'zebra' from customer) where id = 11",
    )
    origin.follow()
    origin.execute("update orders set customer = 1, note = 'back' where id = 11")
    origin.follow()
    queries = [f"select * from shop.{name}" for name in ("customer", "orders", "lines")]
    before = [reads(place, query) for query in queries]

    place.api.forget("shop.customer", {"mail": "zebra@example.org"})

    for query, then in zip(queries, before, strict=True):
        assert reads(place, query) == {
            write: [r for r in rows if "zebra" not in repr(r)] for write, rows in then.items()
        }
    origin.execute(
        "update customer set pin = 2",
        "insert into orders select 13, max(id), 'zebra' from customer",
        "insert into lines values (13, 'zebra'), (11, 'glue')",
    )
    origin.follow()
    count = deliveries(place)
    origin.follow()
    assert holding(place, "zebra") == [] and place.rows("select what from shop.lines") == [("glue",), ("nails",)]
    assert deliveries(place) == count and place.api.compare("shop").agrees
    assert "glue" in place.api.why("shop.lines", {"what": "glue"})[0].original
    assert_sound(place, new_database())


@pytest.mark.parametrize(("polls", "is_later"), [(False, False), (True, False), (False, True)])
def test_masked_columns_follow_their_source_and_compare(origin, place, new_database, polls, is_later):
    origin.execute(SHOP)
    declare(origin, place, {} if is_later else MASKS, polls)
    origin.follow()
    origin.execute("update customer set mail = 'zebra@example.org', pin = 47110007 where id = 6")
    origin.follow()
    if is_later:
        declare(origin, place, MASKS, polls)
        assert "--apply-masks" in (origin.execute("update customer set pin = 47110009") or origin.failure())
        place.api.apply_masks("shop.customer")
    declare(origin, place, {}, polls)
    origin.execute("delete from customer where id = 1; insert into customer values (2, 'zebra@example.org', 47110002)")
    origin.follow()
    assert holding(place, "zebra", "4711000") == [] and place.api.compare("shop").agrees
    assert place.rows("select count(*), count(distinct mail), count(pin) from shop.customer") == [(2, 1, 0)]
    assert_sound(place, new_database())


@pytest.mark.parametrize("polls", [False, True])
def test_a_renamed_column_that_is_masked_or_names_a_subject_stops_the_feed_until_it_is_declared(origin, place, polls):
    origin.execute(SHOP, "insert into orders values (12, 6, 'zebra')")
    customer, orders = (
        {"mail": {"mask": "hash"}, "photo": {"mask": "drop"}},
        {"customer": {"references": "shop.customer"}},
    )
    declared = {"shop.customer": {"columns": customer}, "shop.orders": {"columns": orders}}
    declare(origin, place, declared, polls)
    origin.follow()
    place.api.forget("shop.customer", {"id": 6})
    for table, columns, old, change in (
        ("customer", customer, "mail", "update customer set renamed = 'zebra' || id"),
        ("orders", orders, "customer", "insert into orders select max(id) + 1, 6, 'zebra' from orders"),
    ):
        origin.execute(f"alter table {table} rename {old} to renamed", change)
        assert "If one of 'renamed' is that" in origin.failure() and holding(place, "zebra") == []
        columns[old] |= {"source": "renamed"}
        declare(origin, place, declared, polls)
        origin.follow()
        origin.execute(change.replace("|| id", "|| id + 1"))
        origin.follow()
        assert holding(place, "zebra") == [] and place.rows("select id from shop.orders") == [(10,), (11,)]
    assert place.rows("select length(renamed) from shop.customer") == [(32,)] and place.api.verify(deep=True).sound


@pytest.mark.parametrize("polls", [False, True])
def test_a_mask_on_no_table_a_renamed_table_and_a_reused_key_each_stop_the_feed(origin, place, polls):
    origin.execute(SHOP)
    masks = {"columns": {"photo": {"mask": "drop"}}}
    declare(origin, place, {"shop.customers": masks}, polls)
    assert "the source has no such table" in origin.failure()
    declare(origin, place, {"shop.customer": masks}, polls)
    origin.follow()
    for mistyped in ({"shop.customers": masks}, {"shop.customer": {"columns": {"male": {"mask": "hash"}}}}):
        declare(origin, place, mistyped, polls)
        assert "Mend" in (origin.execute("update customer set pin = pin + 1") or origin.failure())
    declare(origin, place, {"shop.customer": masks}, polls)
    origin.follow()
    place.api.forget("shop.customer", {"mail": "zebra@old.org"})
    origin.execute("delete from customer where id = 6", "insert into customer values (6, 'new@example.org')")
    assert "shop.customer id=6 --lift" in origin.failure()
    place.api.lift_forgetting("shop.customer", {"id": 6})
    origin.follow()
    origin.execute("update customer set photo = 'zebra'; alter table customer rename to client")
    assert "Declare shop.client under" in origin.failure()
    declare(origin, place, {"shop.client": masks}, polls)
    origin.follow()
    assert holding(place, "zebra") == [] and place.rows("select id from shop.client") == [(1,), (6,)]
