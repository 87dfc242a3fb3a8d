"""Settles each field's decimal mark, date order and century, or says that the file is ambiguous.

The first of these that gives an answer holds: an option, the field's own values, the file's other fields, and what the
feed remembers. The answer is then weighed: a few values neither overturn the feed's habit nor make thousands of many.
"""

from collections import Counter
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from intakt.errors import InputError
from intakt.schema.memory import ASSUMED, STRAY, Memory, Tally, given_in
from intakt.schema.name_signs import NameSigns
from intakt.schema.options import Options, Style
from intakt.schema.profile import ENOUGH_PROOFS, Example, Profile
from intakt.schema.types import MOMENTS, NUMBERS, base_type

ENOUGH = 20  # so many values in earlier files make a habit
SOON, LATELY = 5, 10  # years: a date in the next few is no sign of the last century
_GROUPED_UNDER = {",": "dotted", ".": "commaed"}  # the shape that each decimal mark takes for thousands
_QUESTIONS = {"decimal": ("numbers", "--decimal", (".", ",")), "date_order": ("dates", "--date-order", ("dmy", "mdy"))}


class Evidence(NamedTuple):
    """What one field's values show of one option."""

    option: str
    field: str
    possible: set[str]
    """The choices under which all of the field's values can be read."""
    in_doubt: Example | None
    """A value that depends on the choice."""
    proofs: Mapping[str, int]
    """For each choice, how many values can be read under no other."""
    doubtful: int
    """How many values depend on the choice."""
    default: str | None
    """The choice that needs no proof."""


def settle_styles(
    fields: Mapping[str, tuple[str, Profile]], options: Options, memory: Memory
) -> tuple[dict[str, Style], Tally]:
    """Return a style for each field (given with its column's type), and what the feed can learn from them."""
    given = given_in(options)
    if options.message_columns is not None:  # messages have many senders, and where a segment ends is chance
        undecided = tuple(name for name in ("decimal", "date_order") if name not in given)
        return dict.fromkeys(fields, msgspec.convert({**given, "undecided": undecided}, Style)), {}
    choices = {field: {**memory.given, **given} for field in fields}
    learned: dict[str, Counter[str]] = {option: Counter() for option in ("decimal", "date_order", ASSUMED)}
    for option, types in (("decimal", NUMBERS), ("date_order", MOMENTS)):
        if option in given:
            continue
        profiles = {field: profile for field, (type_, profile) in fields.items() if base_type(type_) in types}
        evidence = {field: _evidence(option, field, profile, options, memory) for field, profile in profiles.items()}
        proved = {min(found.possible) for found in evidence.values() if len(found.possible) == 1}
        # With proofs for both, the file's other fields and its forerunners are no guide.
        guide = None if len(proved) > 1 else min(proved, default=memory.guide(option))
        for field, found in evidence.items():
            choice = _likeliest(found, guide)
            proofs = sum(each.proofs.get(choice, 0) for each in evidence.values())
            choice = _against_habit(found, choice, proofs, memory)
            if option == "decimal":
                choice = _against_grouping(found, profiles[field], choice, proofs, memory, options)
                learned[ASSUMED]["."] += profiles[field].counts["dotted"] * (choice == ".")
            choices[field][option] = choice
            learned[option][choice] += found.proofs.get(choice, 0)
    styles = {field: msgspec.convert(own, Style) for field, own in choices.items()}
    return styles, {option: dict(+counts) for option, counts in learned.items() if +counts}


def with_century(field: str, profile: Profile, style: Style, *, may_ask: bool) -> Style:
    """Two-digit years lie in 1969 to 2068, unless that puts one far in the future, or any birth."""
    signs, now = NameSigns(field), date.today().year
    years = {
        style.two_digit_years_from + (year - style.two_digit_years_from) % 100: example
        for (is_first, year), example in profile.short_years.items()
        if is_first == (style.date_order == "ymd")
    }
    future, recent = [year for year in years if year > now], [year for year in years if now - LATELY <= year <= now]
    if not future:
        return style
    # No century fits values that crowd both sides of the year in which it would end.
    if signs.past and not signs.future and not (recent and min(future) - max(recent) <= SOON):
        return replace(style, two_digit_years_from=now - 99)
    is_near = max(future) <= now + (LATELY if recent else SOON)
    is_expected = signs.future and not (max(future) > 2068 - SOON and min(years) < 1969 + SOON)
    if not signs.birth and (is_near or is_expected):
        return style
    if not may_ask:
        return replace(style, undecided=(*style.undecided, "century"))
    example = years[max(future)]
    raise InputError(
        f"the two-digit years in {field!r} could lie in the past or in the future ({example.text!r} at position "
        f"{example.position}). Give --two-digit-years-from {now - 99} for the past, or the first of another 100 years."
    )


def doubtful_thousands(field: str, type_: str, profile: Profile, style: Style, options: Options) -> str | None:
    """A notice where 1.234 becomes 1234 by other values alone, in a file that would else have a decimal point."""
    dotted, is_expected = profile.shapes.get("dotted"), options.decimal or options.delimiter == ";"
    if not dotted or is_expected or style.decimal == "." or base_type(type_) not in NUMBERS:
        return None
    return (
        f"the point in {dotted.text!r} ({field!r}, position {dotted.position}) is taken to stand between thousands, "
        "since other values or earlier files have a decimal comma; --decimal settles it"
    )


def _evidence(option: str, field: str, profile: Profile, options: Options, memory: Memory) -> Evidence:
    counts = profile.counts
    if option == "decimal":
        marks, proofs = profile.possible_marks(), {".": counts["point"], ",": counts["comma"]}
        example = next(filter(None, map(profile.shapes.get, ("commaed", "dotted", "comma"))), None)
        # Semicolons are the sign of a land where 1.234 may be a thousand and more.
        is_plain = not example or (marks and "," not in example.text and options.delimiter != ";")
        return Evidence(
            option, field, marks, example, proofs, counts["dotted"] + counts["commaed"], "." if is_plain else None
        )
    # What is a date in no order will be a skip, and says nothing about the others.
    sorts = filter(None, profile.possible_orders(year_first_asked=memory.guide("date_order") == "ymd"))
    orders = {"dmy", "mdy", "ymd"}.intersection(*sorts)
    proofs = dict.fromkeys(orders, max(counts["one_order"], 1)) if len(orders) == 1 else {}
    example = profile.ambiguous_date if orders else next(iter(profile.orders.values()))
    if "ymd" in orders and len(orders) == 2:
        example = example or next(iter(profile.short_years.values()), None)
    return Evidence(option, field, orders, example, proofs, counts["two_orders"], None if example else min(orders))


def _likeliest(found: Evidence, guide: str | None) -> str:
    if len(found.possible) == 1:
        return min(found.possible)
    if choice := (guide if guide in found.possible or not found.possible else None) or found.default:
        return choice
    trouble = "can be read in more than one way" if found.possible else "are not all written in one way"
    raise _question(found, trouble, found.possible)


def _against_habit(found: Evidence, choice: str, proofs: int, memory: Memory) -> str:
    """The feed's habit gives way only to more values than the change would touch."""
    habit = memory.guide(found.option) or (memory.guide(ASSUMED) if found.option == "decimal" else None)
    if habit in (None, choice) or proofs >= min(found.doubtful, ENOUGH_PROOFS) or found.in_doubt is None:
        return choice
    if found.option == "decimal" and proofs * STRAY <= found.doubtful:
        return str(habit)
    trouble = "are written otherwise than in this feed's earlier files, to judge by a few values"
    raise _question(found, trouble, {choice, habit})


def _against_grouping(
    found: Evidence, profile: Profile, mark: str, proofs: int, memory: Memory, options: Options
) -> str:
    """Reading 43.437 as 43437 takes more than a stray 1,5."""
    shape, earlier = _GROUPED_UNDER[mark], memory.support("decimal", mark)
    grouped, support = profile.counts[shape], proofs + earlier
    is_stray, is_expected = support * STRAY <= grouped, mark == "," and options.delimiter == ";"
    needed = min(grouped, max(2, grouped / 4), ENOUGH_PROOFS)
    is_borne_out = support >= needed or earlier >= ENOUGH or "millions" in profile.traits
    if is_borne_out or shape not in profile.shapes or (is_expected and not is_stray):
        return mark
    if mark == "," and is_stray and not is_expected and memory.guide("decimal") != ",":
        return "."
    raise _question(found._replace(in_doubt=profile.shapes[shape]), "can be read in more than one way", set())


def _question(found: Evidence, trouble: str, choices: set[str]) -> InputError:
    assert found.in_doubt
    values, flag, usual = _QUESTIONS[found.option]
    remedies = " or ".join(f"{flag} {choice}" for choice in (sorted(choices) if choices - set(usual) else usual))
    where = f"{found.in_doubt.text!r} at position {found.in_doubt.position}"
    return InputError(f"the {values} in {found.field!r} {trouble} ({where}). Give {remedies} to settle it.")
