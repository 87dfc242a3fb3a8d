"""Leaving out the lines that the previous export had only saves time: a delivery ends as if it were read whole."""

import pytest
from support.outcomes import after_load, remembered
from support.place import Place

from intakt.errors import FastPathAborted
from intakt.formats import text
from intakt.formats.delimited import changes, line_pairing
from intakt.parse import reexport
from intakt.runtime import dispatch


def export(edits=None, ids=range(100), end="", n="{}.50"):
    """`edits` gives the text that stands in place of an id's line."""
    lines = ((edits or {}).get(i, f"{i},{n.format(i)},2025-01-13,note {i}\n") for i in ids)
    return "id,n,day,note\n" + "".join(lines) + end


def noted(note, id_=50, **more):
    return export({id_: f"{id_},1,2025-01-13,{note}\n"}, **more)


EDITS = {
    20: "20,7,2025-01-13,changed\n",
    30: "",
    40: "40,40.5,2025-01-13,note 40\n",
    50: "50,x,2025-01-13,a bad value\n500,1,2025-01-13,new\n",
    60: "60,1,2025-01-13,once\n60,2,2025-01-13,twice\n\n",
}
SNAPSHOT = {"mode": "snapshot"}
# Each load has its content, its arguments, and whether the bet is won (+), lost (-) or not made (.).
HISTORIES = {
    "one file, edited and grown": [
        (export(end="100,1,2025-01-13,cut sho"), {}, "+"),
        (export(end="100,1,2025-01-13,cut short\n"), {}, "+"),
        (noted("b", ids=[*range(70), *range(73, 110), 72, 71, 70]).replace("\n", "\r\n"), {}, "+"),
        (export(EDITS), {}, "+"),
        (noted("after skips"), {}, "."),
    ],
    "snapshots": [
        (export({30: "", 31: "31,1,2025-01-13,changed\n"}), SNAPSHOT, "."),
        (export({35: "", 36: ""}), SNAPSHOT, "+"),
        (export({40: ",1,2025-01-13,no key\n"}), SNAPSHOT, "-"),
        (export(EDITS), SNAPSHOT, "+"),
    ],
    "files of other names": [
        (export(ids=range(105)), {"name": "a.csv"}, "+"),
        (export({50: ""}), {"name": "b.csv"}, "+"),
        (noted("the table has more than the last file"), {"name": "c.csv"}, "."),
    ],
    "a repeated line's key comes again": [(export({10: "10,1,2025-01-13,a\n70,1,2025-01-13,early\n"}), {}, "-")],
    "a line comes twice": [(export(end="70,70.50,2025-01-13,note 70\n"), {}, "-")],
    "a quote takes in repeated lines": [(export({50: '50,1,2025-01-13,"a\n', 53: 'b"\n'}), {}, "-")],
    "rows that are no records": [(export(end="Total,5,,\n"), {}, "-")],
    "another reading": [
        (noted("a").replace("n,day", "m,day"), {}, "-"),
        (noted("b").replace("n,day", "m,day"), {"options": {"timezone": "Europe/Rome"}}, "-"),
    ],
    "little in common": [(export(n="{}.25"), {}, "-")],
    "a write came between": [
        ("id,note\n50,between\n", {"name": "a.csv"}, "."),
        (noted("a", id_=60), {}, "."),
        (noted("b", id_=70), {}, "+"),
    ],
}


@pytest.fixture
def bets(monkeypatch):
    """A sign for each bet, with limits that suit small files."""
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 600)
    monkeypatch.setattr(line_pairing, "WINDOW_BYTES", 600)
    monkeypatch.setattr(changes, "SAMPLE_ROWS", 4)
    monkeypatch.setattr(reexport, "FEWEST_BYTES", 0)
    signs = []

    def watched(*arguments, **options):
        try:
            outcome = reexport.publish_changes(*arguments, **options)
        except FastPathAborted:
            signs.append("-")
            raise
        signs.append("+")
        return outcome

    monkeypatch.setattr(dispatch, "publish_changes", watched)
    return signs


def play(place, loads, bets):
    place.load(export(), key="id")
    seen, signs = [], ""
    for content, arguments, _ in loads:
        seen.append(after_load(place, place.load(content, key="id", **arguments)))
        signs += bets.pop() if bets else "."
    return signs, seen, remembered(place)


@pytest.mark.parametrize("history", HISTORIES)
def test_an_export_ends_as_one_that_was_read_whole(place, new_database, monkeypatch, bets, history):
    loads = HISTORIES[history]
    signs, *quick = play(place, loads, bets)
    assert signs == "".join(sign for *_, sign in loads)
    assert not place.api.verify(deep=True).problems

    monkeypatch.setattr(dispatch, "previous_export", lambda *_: None)
    assert quick == list(play(Place(place.folder, new_database(), "other home"), loads, bets)[1:])


def test_a_new_release_reads_every_line(place, monkeypatch, bets):
    place.load(export(), key="id")
    monkeypatch.setattr(reexport, "VERSION", "99")
    assert (place.load(noted("a")).changed, bets) == (1, [])


def test_a_previous_export_that_the_archive_has_lost_stops_nothing(place, bets):
    place.load(export(), key="id")
    (kept,) = (place.home / "archive" / "raw").rglob("*.zst")
    kept.unlink()
    assert (place.load(noted("a"), name="later.csv").changed, bets) == (1, ["-"])


def test_a_write_while_the_lines_are_compared_loses_the_bet(place, monkeypatch, bets):
    place.load(export(), key="id")

    def then_another_writes(*arguments):
        monkeypatch.setattr(dispatch, "previous_export", reexport.previous_export)
        found = reexport.previous_export(*arguments)
        place.load("id,note\n70,between\n", name="other.csv", feed="other")
        return found

    monkeypatch.setattr(dispatch, "previous_export", then_another_writes)
    assert (place.load(noted("a"), name="later.csv").changed, bets) == (2, ["-"])
