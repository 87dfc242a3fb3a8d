"""An array's items as a dataset of their own, and an object's members as columns."""

import json
import random
import re

import pytest
from support.place import Place
from support.running import configure

from intakt import Intakt, SchemaError, UsageError

ITEMS = "select t_id::text, items_index, sku from items"


def declare(place, settings="", more=""):
    place.file("intakt.yaml", f"datasets:\n  t: {{key: id, children: {{items: items}}{settings}}}\n  {more}")


def load(place, *orders, **arguments):
    number = len(list(place.folder.glob("*.jsonl")))
    return place.load("".join(json.dumps(each) + "\n" for each in orders), name=f"{'x' * number}x.jsonl", **arguments)


def order(id_, *skus, **fields):
    return {"id": id_, **fields, "items": [{"sku": sku} for sku in skus]}


def items(place):
    return sorted(place.execute(ITEMS))


def test_items_are_replaced_with_their_parent_in_one_write_to_any_depth(place):
    declare(place, more="items: {children: {price.taxes: taxes}, spread: price}")
    priced = {"sku": "a", "t_id": "own", "price": {"net": 1.50, "taxes": [7, {"rate": 19}]}}
    first = load(place, {"id": 1, "items": [priced, {"sku": "b"}]}, order(2, "c"), order(3))
    assert (first.error, list(place.types())) == (None, ["id"])
    assert place.types("items") == {
        "t_id": "bigint",
        "items_index": "integer",
        "sku": "text",
        "t_id_inner": "text",
        "price_net": "numeric",
    }
    taxes = "select t_id, items_index, taxes_index, value::int, rate::int from taxes order by 3"
    assert place.execute(taxes) == [(1, 1, 1, 7, None), (1, 1, 2, None, 19)]
    second = load(place, order(1, "b"), order(3, "d"))
    assert (items(place), place.execute(taxes)) == ([("1", 1, "b"), ("2", 1, "c"), ("3", 1, "d")], [])
    assert second.write == first.write + 1 and len(place.rows(ITEMS, at=first.write)) == 3
    assert '"sku": "c"' in place.api.why("items", {"t_id": 2, "items_index": 1})[0].original
    assert place.api.verify(deep=True).problems == []


def test_the_items_of_a_row_that_does_not_count_do_not_either(place):
    declare(place, ", version: v, delete_flag: gone, columns: {must: {required: true}}")
    load(place, *(order(id_, "old", v=5, must=1) for id_ in (1, 2, 3, 4)))
    load(
        place,
        order(1, "older", v=4, must=1),
        order(2, "newest", v=7, must=1),
        order(2, "newer", "too", v=6, must=1),
        order(3, "skipped", v=6),
        order(4, "deleted", v=6, must=1, gone=True),
    )
    assert items(place) == [("1", 1, "old"), ("2", 1, "newest"), ("3", 1, "old")]
    assert place.api.verify(deep=True).problems == []


def test_a_partial_update_that_leaves_the_array_out_keeps_the_items(place):
    declare(place, ", partial: true, spread: to")
    load(place, order(1, "a", to={"city": "x", "zip": "1"}), order(2, "b", to={"city": "y"}), order(3, "c"))
    load(place, {"id": 1, "n": 1}, {"id": 2, "items": None, "to": None}, order(3, "d"), {"id": 3, "n": 1})
    assert items(place) == [("1", 1, "a"), ("3", 1, "d")]
    assert place.execute("select to_city from t order by id") == [("x",), (None,), (None,)]


def test_a_snapshot_removes_the_items_of_the_records_that_it_removes(place):
    declare(place, ", mode: snapshot, columns: {must: {required: true}}")
    load(place, *(order(id_, "a", must=1) for id_ in (1, 2, 3)))
    load(place, order(1, "b", must=1), order(2, "skipped"))
    assert items(place) == [("1", 1, "b"), ("2", 1, "a")]


def test_xml_gives_one_item_as_it_gives_several(place):
    place.file("intakt.yaml", "datasets: {t: {key: id, children: {items.item: items}}}")
    one, two = "<item><sku>a</sku><n>1</n></item>", "<item><sku>b</sku><n>2</n></item>"
    place.load(f"<r><o><id>1</id><items>{one}</items></o><o><id>2</id><items>{one}{two}</items></o></r>", name="a.xml")
    assert (items(place), place.types("items")["n"]) == ([("1", 1, "a"), ("2", 1, "a"), ("2", 2, "b")], "numeric")


def test_a_first_load_shows_the_declaration_and_a_reparse_fills_the_child(place):
    (hint,) = [line for line in load(place, order(1, "a"), key="id").reading if "children" in line]
    place.file("intakt.yaml", hint.split("`")[1])
    assert "intakt reparse --dataset t" in place.load(json.dumps(order(1, "a")) + "\n", name="x.jsonl").error
    assert "intakt reparse --dataset t" in load(place, order(2, "b")).error
    place.api.reparse(dataset="t")
    assert load(place, order(3, "c")).error is None
    assert place.execute("select t_id, sku from t_items order by 1") == [(1, "a"), (3, "c")]
    assert place.api.verify(deep=True).problems == []


def test_a_child_follows_its_parents_key(place):
    declare(place)
    load(place, order(1, "a", n=1))
    load(place, order("A-1", "b"), order("A-2", "c"))
    assert (items(place), place.types("items")["t_id"]) == ([("1", 1, "a"), ("A-1", 1, "b"), ("A-2", 1, "c")], "text")
    place.api.rename_column("items", "sku", "article")
    place.api.retype_column("items", "article", "jsonb")
    assert place.api.verify(deep=True).problems == []
    for change in (
        lambda: place.api.retype_column("items", "items_index", "text"),
        lambda: place.api.change_key("t", "id,n"),
        lambda: place.api.drop_dataset("t"),
        lambda: place.api.load(b"sku\na\n", "items"),
    ):
        with pytest.raises(SchemaError):
            change()


@pytest.mark.parametrize(
    ("datasets", "words"),
    [
        ("{t: {children: {items: items}}}", "needs a key"),
        ("{t: {key: id, children: {items: t}}}", "is its own"),
        ("{t: {key: id, children: {a: items}}, items: {children: {b: items}}}", "named twice"),
        ("{t: {key: id, children: {items: items}}, items: {key: sku}}", "keyed by t_id, items_index"),
    ],
)
def test_a_family_that_cannot_be_is_refused(place, datasets, words):
    place.file("intakt.yaml", f"datasets: {datasets}")
    with pytest.raises(UsageError, match=words):
        place.api.load(b'{"id": 1}', "t")


@pytest.mark.long
@pytest.mark.parametrize("seed", range(4))
def test_after_any_history_each_record_has_the_items_of_its_own_row(place, new_database, seed):
    chance = random.Random(seed)
    declare(place, ", version: v, max_removed_percent: 100" if seed % 2 else ", max_removed_percent: 100")
    written = []
    for step in range(9):
        if written and chance.random() < 0.25:
            place.api.withdraw(file=written.pop(chance.randrange(len(written))))
        else:
            counts = [chance.randrange(3) for _ in range(4)]
            rows = [
                order(
                    chance.randrange(4), *[f"{step}-{row}"] * count, v=chance.randrange(4), row=f"{step}-{row}", n=count
                )
                for row, count in enumerate(counts)
            ]
            report = load(place, *rows, mode=chance.choice(["upsert", "upsert", "snapshot"]), force=True)
            assert report.error is None
            written.append(report.file)
        assert items(place) == sorted(place.execute("select id::text, generate_series(1, n::int), row from t"))
    assert place.api.verify(deep=True).problems == []
    rebuilt = Place(place.folder, new_database())
    assert Intakt(place.home, database_url=rebuilt.url).rebuild().differing == []
    assert items(rebuilt) == items(place)


def test_a_new_field_of_an_item_is_added_and_a_renamed_or_cut_array_is_not_taken(place):
    declare(place)
    load(place, *(order(id_, "a") for id_ in range(3)))
    assert load(place, *({"id": id_, "items": [{"sku": "a", "n": 1}]} for id_ in range(3))).error is None
    assert "no 'items'" in load(place, {"id": 1, "lines": [{"sku": "a"}]}).error
    place.file("intakt.yaml", "datasets: {t: {children: {lines.data: items}}}")
    assert "has_more" in load(place, {"id": 1, "lines": {"data": [], "has_more": True}}).error
    assert len(items(place)) == 3


@pytest.mark.long
@pytest.mark.parametrize(
    ("declared", "query"), [({"children": {"to": "c"}}, "select n from c"), ({"spread": "to"}, "select to_n from t")]
)
def test_a_feed_that_is_unfolded_late_waits_for_its_reparse(place, declared, query):
    feeds = {"f": {"source": {"type": "directory", "path": "in", "settle_seconds": 0}, "into": "t"}}
    for id_, settings in ((1, {}), (2, declared)):
        configure(place, feeds, {"t": {"key": "id", **settings}})
        place.file(f"in/{id_}.jsonl", json.dumps({"id": id_, "to": {"n": id_}}) + "\n")
        (feed,) = place.api.run(once=True).feeds
    assert "intakt reparse --dataset t" in feed.cause
    place.api.reparse(dataset="t")
    place.cli("jobs", "retry", re.search(r"job (\d+)", feed.cause)[1])
    assert place.api.run(once=True).healthy and place.rows(query) == [(1,), (2,)]
    assert place.api.verify(deep=True).problems == []
