"""Writing while reading only saves time: a delivery ends the same as when its passes run in turn."""

from dataclasses import replace

import polars as pl
import pytest
from support.outcomes import after_load, remembered
from support.place import Place

from intakt.formats import text
from intakt.formats.tables import extra_rows
from intakt.ledger import hash_filter
from intakt.parse import streaming
from intakt.runtime import dispatch
from intakt.schema import profile as survey
from intakt.schema.batch import Values
from intakt.schema.cast import cast
from intakt.schema.options import Style
from intakt.schema.types import UNTYPED

HEADER = "id,n,day,note\n"


def lines(start=0, end=200, n="{}.50", day="2025-01-13"):
    return "".join(f"{i},{n.format(i)},{day},note {i}\n" for i in range(start, end))


FIRST = HEADER + lines()
FAULTS = '900,1,2025-01-13\n,2,2025-01-13,no key\n3,x,2025-01-13,"tab\t"\n901,1,soon,late\n'
# The deliveries, how they are loaded, and for each whether its bet holds.
HISTORIES = {
    "changed": ([FIRST, HEADER + lines(0, 90) + lines(90, 95, n="7") + lines(95, 210) + lines(5, 6, n="8")], {}, "++"),
    "snapshot": ([FIRST, HEADER + lines(20, 230)], {"mode": "snapshot"}, "++"),
    "appended and grown": ([FIRST, FIRST + lines(200, 220)], {"key": None}, "++"),
    "skips": ([FIRST, HEADER + lines(0, 9) + FAULTS + lines(9) + FAULTS + "Total,5,,\n"], {}, "++"),
    "held": ([FIRST, HEADER + lines(0, 150) + FAULTS], {"mode": "snapshot"}, "++"),
    "widened": ([FIRST, HEADER + lines() + "901,1,2025-01-13 10:00,late\n"], {}, "+++"),
    "late text": ([FIRST + lines(200, 201, n="many")], {}, "-"),
    "late type": ([HEADER + lines(day="") + lines(200, 201)], {}, "-"),
    "late proof of an order": ([HEADER + lines(day="02/03/2025") + lines(200, 201, day="02/13/2025")], {}, "-"),
    "late decimal comma": ([FIRST, HEADER + lines(n="1.234") + lines(200, 400, n='"1,5"')], {}, "+-"),
    "late damage": ([FIRST, (HEADER + lines(0, 2000, n="1")).encode() + b"\xff\n"], {}, "+-"),
}


def no_proof(texts, seen):
    return frozenset(), pl.repeat(False, len(texts), eager=True)


def play(place, deliveries, arguments):
    seen = [after_load(place, place.load(content, **{"key": "id", **arguments})) for content in deliveries]
    return seen, remembered(place)


@pytest.mark.parametrize("history", HISTORIES)
def test_a_streamed_delivery_ends_as_one_that_was_read_first(place, new_database, monkeypatch, history):
    deliveries, arguments, expected_bets = HISTORIES[history]
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 1000)
    monkeypatch.setattr(extra_rows, "SUMMED_BYTES", 1000)
    monkeypatch.setattr(streaming, "OPENING_ROWS", 30)
    monkeypatch.setattr(hash_filter, "FEWEST_ROWS", 0)
    bets, run = [], streaming.StreamedParse.run

    def watched(parse, **options):
        try:
            return run(parse, **options)
        finally:
            bets.append("+" if parse._is_confirmed else "-")

    monkeypatch.setattr(streaming.StreamedParse, "run", watched)
    streamed = play(place, deliveries, arguments)
    assert "".join(bets) == expected_bets
    assert not place.api.verify(deep=True).problems

    monkeypatch.setattr(dispatch, "can_stream", lambda job: False)
    monkeypatch.setattr(survey, "prove", no_proof)
    assert streamed == play(Place(place.folder, new_database(), "other home"), deliveries, arguments)


NEAR_TIDY = [
    *(None, "", "NA", "TRUE", "false"),
    *("0", "-0", "007", "20250113", "9" * 18, "9" * 19, "1,5", "1.234", "-0.0", "-0.10", "01.5"),
    *("1." + "0" * 31, "2024-02-29", "2025-02-29", "2025-02-28 24:00:00", "2025-02-28T23:00:00"),
    *(f"2025-02-28 23:00:00{end}" for end in ("", ".5", ".50", ".1234567", "+00", "Z", ".50+00")),
]
OPENINGS = [["7"], ["1.5"], ["7", "1.5"], ["true"], ["2025-01-13"], ["2025-01-13 10:00:00"], ["2025-01-13 10:00:00+00"]]


@pytest.mark.parametrize("opening", OPENINGS)
def test_a_proof_hides_nothing_from_the_survey_or_the_cast(opening, monkeypatch):
    monkeypatch.setattr(survey, "ENOUGH_PROOFS", 1)

    def surveyed(later):
        profile = survey.Profile()
        for texts in (opening, [*opening, later]):
            texts = pl.Series(texts, dtype=pl.String)
            proved = profile.observe(Values("f", UNTYPED, texts), pl.Series(range(len(texts))))
        if "point" in profile.shapes:  # it has been proved, so 1.234 is no longer in doubt
            profile.shapes.pop("dotted", None)
        return replace(profile, counts=[profile.counts[shape] for shape in ("text", "comma")]), proved, texts

    assert surveyed(opening[0])[1]
    for later in NEAR_TIDY:
        profile, proved, texts = surveyed(later)
        for type_ in proved:
            values, reasons = cast(texts, UNTYPED, type_, Style())
            assert values.to_list() == texts.to_list() and (reasons is None or not reasons.count())
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(survey, "prove", no_proof)
            assert surveyed(later)[0] == profile
