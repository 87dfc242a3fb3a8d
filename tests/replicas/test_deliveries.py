"""The engine's side: what a replica's deliveries do to datasets, whoever made them."""

import random
from collections import Counter

import pytest
from support.lockouts import no_rows_under_lock
from support.place import Place

from intakt import IntaktError
from intakt.formats.replica import file
from intakt.formats.replica.file import DELETE, INSERT, MOVE, UPDATE, Column, Table, Writer, line
from intakt.intake import feeds, replicas
from intakt.intake.incoming import Offer
from intakt.intake.instructions import REPLICA, Instructions
from intakt.ledger import catalog, journal
from intakt.ledger.conversion import Conversion
from intakt.parse.replica import rows
from intakt.privacy.submission import submitting
from intakt.runtime import attend


def table(name, key="id", /, **types):
    columns = tuple(Column(column, type_) for column, type_ in types.items())
    return Table(name, columns, tuple(key.split()))


PEOPLE = table("people", id="integer", name="character varying(9)", note="text")
TAGS = table("tags", "", tag="text")


@pytest.fixture
def deliver(place):
    db = place.session()
    feed = feeds.feed_named(db, catalog.tenant_named(db, "default"), "shop")

    def deliver(writer):
        with submitting(db, place.store, feed) as submission:
            instructions = Instructions(targets={}, adapter=REPLICA, into="shop")
            instructions = replicas.with_targets(db, instructions, writer.open())
            stored = submission.store(writer.open(), "shop.replica")
            offer = Offer(stored.name, stored.sha256, stored.size, place=str(random.random()))
            job = submission.deliver(feeds.start_run(db, feed.tenant, "feed"), [offer], instructions, attended=True).job
        outcome = attend.run_through(db, place.store, feed, job)
        journal.copy_to_archive(db)
        return outcome

    return deliver


def copies(*tables):
    writer = Writer()
    for described, values in tables:
        writer.copy(described, map(line, values))
    return writer


def assert_replays(place, new_database, *datasets):
    assert not place.api.verify(deep=True).problems
    rebuilt = Place(place.folder, new_database())
    report = rebuilt.api.rebuild()
    assert not (report.stopped or report.differing)
    for relation in (f"{each}" for name in datasets for each in (name, f'intakt_history."{name}"')):
        query = f"select r::text from {relation} r order by 1"
        assert rebuilt.execute(query) == place.execute(query)


def test_all_tables_change_in_one_write_that_can_be_traced_and_replayed(place, deliver, new_database):
    odd = 'a\tb\n\\N "c" \ufeff'
    first = deliver(copies((PEOPLE, [["1", "Zoë", odd], ["2", "", None]]), (TAGS, [[""], ["x"], ["x"], [None]])))
    assert place.types("shop.people") == {"id": "integer", "name": "character varying(9)", "note": "text"}

    writer = Writer()
    writer.changes(PEOPLE).add(UPDATE, line(["2", "gone soon", None]))
    writer.changes(PEOPLE).add(DELETE, line(["2", None, None]))
    writer.changes(PEOPLE).add(INSERT, line(["3", "Ann", "new"]))
    writer.changes(TAGS).add(DELETE, line(["x"]))
    writer.changes(TAGS).add(INSERT, line([""]))
    second = deliver(writer)

    assert second.write == first.write + 1 and not second.skips
    assert place.rows("select id, name, note from shop.people") == [(1, "Zoë", odd), (3, "Ann", "new")]
    assert place.rows("select tag from shop.tags") == [("",), ("",), ("x",), (None,)]
    assert place.rows("select id, name from shop.people", at=first.write) == [(1, "Zoë"), (2, "")]
    (origin,) = place.api.why("shop.people", 3)
    assert (origin.place, origin.original) == ("line 4", "I\t3\tAnn\tnew")
    assert_replays(place, new_database, "shop.people", "shop.tags")

    place.tamper("update shop.people set note = 'altered' where id = 3")
    assert place.api.verify(deep=True).problems
    place.api.reparse(dataset="shop.people")
    assert place.rows("select note from shop.people where id = 3") == [("new",)]

    for refused in (
        lambda: place.api.withdraw(delivery=2),
        lambda: place.api.reparse(delivery=2),
        lambda: place.api.load(place.file("p.csv", "id\n9\n"), "shop.people"),
        lambda: place.api.retype_column("shop.people", "id", "text"),
        lambda: place.api.rename_column("shop.people", "note", "remark"),
    ):
        with pytest.raises(IntaktError, match="replica"):
            refused()


def test_a_value_that_does_not_fit_fails_the_whole_delivery(place, deliver):
    deliver(copies((PEOPLE, []), (TAGS, [])))
    assert deliver(copies((PEOPLE, [["1", "much too long", None]]), (TAGS, [["x"]]))).status == "failed"
    assert "columns" in deliver(copies((PEOPLE, [["1", "short"]]))).error
    assert place.rows("select count(*) from shop.tags") == [(0,)]


def test_a_dataset_that_takes_loads_is_left_alone(place, deliver):
    place.load("id\n1\n", "shop.people")
    assert "it takes loads" in deliver(copies((PEOPLE, []))).error
    assert place.rows("select id from shop.people") == [(1,)]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2))
def test_random_changes_give_what_applying_them_in_turn_would(place, deliver, new_database, monkeypatch, seed):
    monkeypatch.setattr(rows, "CHUNK_BYTES", 150)
    monkeypatch.setattr(file, "BUFFER_BYTES", 100)
    chance, people, tags = random.Random(seed), {}, Counter()
    deliver(copies((PEOPLE, []), (TAGS, [])))
    for _ in range(8):
        writer = Writer()
        keyed, keyless = writer.changes(PEOPLE), writer.changes(TAGS)
        for _ in range(40):
            id_, other, tag = str(chance.randrange(8)), str(chance.randrange(8)), chance.choice(["a", "b", "", None])
            values = [chance.choice([None, "", f"v{chance.randrange(99)}"]) for _ in range(2)]
            if id_ not in people:
                people[id_] = values
                keyed.add(INSERT, line([id_, *values]))
            elif chance.random() < 0.15:
                keyed.add(DELETE, line([id_, None, None]))
                del people[id_]
            else:
                sent, before, moves = line([id_, *values]).split(b"\t"), people.pop(id_), other not in people
                for column in (column for column in (1, 2) if chance.random() < 0.7):
                    values[column - 1], sent[column] = before[column - 1], file.UNCHANGED + b"\n" * (column - 1)
                    keyed.unchanged.add(column)
                if moves := moves and other != id_ and chance.random() < 0.5:
                    keyed.add(DELETE, line([id_, None, None]))
                    id_, sent[0] = other, other.encode()
                keyed.add(MOVE if moves else UPDATE, b"\t".join(sent))
                people[id_] = values
            step = -1 if tags[tag] and chance.random() < 0.45 else 1
            tags[tag] += step
            keyless.add(INSERT if step > 0 else DELETE, line([tag]))
            if chance.random() < 0.01:
                for emptied in (keyed, keyless):
                    emptied.truncate()
                people, tags = {}, Counter()
        assert deliver(writer).error is None
        assert {str(id_): rest for id_, *rest in place.rows("select id, name, note from shop.people")} == people
        assert Counter(tag for (tag,) in place.rows("select tag from shop.tags")) == +tags
    again = copies((PEOPLE, [[id_, *rest] for id_, rest in people.items()]), (TAGS, [[t] for t in tags.elements()]))
    assert deliver(again).status == "unchanged"
    assert_replays(place, new_database, "shop.people", "shop.tags")


@pytest.mark.long
def test_earlier_writes_keep_their_values_under_new_types_and_keys(place, deliver, new_database):
    def step(key, values, **types):
        with no_rows_under_lock(place.url):
            outcome = deliver(copies((table("t", key, **types), values)))
        assert outcome.error is None
        assert not place.api.verify(deep=True).problems
        return outcome

    first = step("id", [["1", "007", "5"], ["2", "8", "5"]], id="integer", code="varchar(3)", size="text").write
    step("id", [["1", "007", "5"], ["2", "8", "6"]], id="integer", code="varchar(3)", size="text")
    wider = step("id", [["1", "007", "5"], ["2", "8", "6"]], id="bigint", code="varchar(9)", size="text")
    assert wider.datasets["shop.t"].unchanged == 2
    # Every size that there has been is a number, but the code 007 is not the number 7.
    step("id", [["1", "7", "5"], ["2", "8", "6"]], id="bigint", code="integer", size="numeric(3,0)")
    aside = next(name for name in place.types("shop.t") if name.startswith("code_until_"))
    assert place.types("shop.t") == {
        "id": "bigint",
        aside: "character varying(9)",
        "size": "numeric(3,0)",
        "code": "integer",
    }
    step("", [["1", "7"], ["1", "7"]], id="bigint", code="integer")
    step("uid", [["a", "1"], ["b", "1"]], uid="text", id="bigint")
    step("uid", [["1", "1"]], uid="integer", id="bigint")

    assert place.rows("select uid, id, code, size from shop.t") == [(1, 1, None, None)]
    assert place.rows(f"select id, {aside}, size::int from shop.t", at=first) == [(1, "007", 5), (2, "8", 5)]
    assert_replays(place, new_database, "shop.t")


@pytest.mark.long
def test_a_jobs_lease_can_be_renewed_while_it_converts_a_table(place, deliver, monkeypatch):
    renewable = []

    def apply(*given, usual=Conversion.apply, **how):
        renewable.append(
            place.execute("select 1 from intakt_ledger.jobs where state = 'running' for no key update skip locked")
        )
        usual(*given, **how)

    monkeypatch.setattr(Conversion, "apply", apply)
    for type_ in ("integer", "bigint", "text"):
        assert deliver(copies((table("t", id=type_), [["1"]]))).error is None
    for value in ("2024-01-02", "2024-01-02 10:30:00"):  # a load that widens its column
        assert place.load(f"id,v\n1,{value}\n", "plain", key="id").error is None
    assert renewable == [[(1,)]] * 3
