"""Settles each field's decimal mark, date order and century, or says that the file is ambiguous.

The first of these that gives an answer holds: an option, the field's own values, the file's other fields, and what the
feed remembers. The answer is then weighed: a few values neither overturn the feed's habit nor make thousands of many.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import date
from functools import partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from intakt.errors import InputError
from intakt.schema.memory import ASSUMED, STRAY, Memory, Tally, given_in
from intakt.schema.name_signs import NameSigns
from intakt.schema.options import Options, Style
from intakt.schema.profile import Example, Profile
from intakt.schema.types import MOMENTS, NUMBERS, base_type

ENOUGH = 20  # so many values in earlier files make a habit
SOON, LATELY = 5, 10  # years: a date in the next few is no sign of the last century
_GROUPED_UNDER = {",": "dotted", ".": "commaed"}  # the shape that each decimal mark takes for thousands


class Evidence(NamedTuple):
    possible: set[str]
    """The choices under which all of the field's values can be read."""
    in_doubt: Example | None
    """A value that depends on the choice."""
    proofs: Mapping[str, int]
    """For each choice, how many values can be read under no other."""
    doubtful: int
    """How many values depend on the choice."""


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
    questions: list[tuple[str, tuple[str, ...], Callable[[Profile], Evidence]]] = [
        ("decimal", NUMBERS, _decimal_evidence),
        ("date_order", MOMENTS, partial(_order_evidence, year_first_asked=memory.guide("date_order") == "ymd")),
    ]
    for option, types, examine in questions:
        if option in given:
            continue
        evidence = {field: examine(profile) for field, (type_, profile) in fields.items() if base_type(type_) in types}
        proved = {next(iter(found.possible)) for found in evidence.values() if len(found.possible) == 1}
        in_file = sum((Counter(found.proofs) for found in evidence.values()), Counter[str]())
        # With proofs for both, the file's other fields and its forerunners are no guide.
        context = None if len(proved) > 1 else next(iter(proved), memory.guide(option))
        for field, found in evidence.items():
            choice = _choose(option, field, found, context, options)
            choice = _against_habit(option, field, found, choice, in_file[choice], memory)
            if option == "decimal":
                choice = _against_grouping(field, fields[field][1], choice, in_file[choice], memory, options)
                learned[ASSUMED]["."] += fields[field][1].counts["dotted"] * (choice == ".")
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


def _decimal_evidence(profile: Profile) -> Evidence:
    examples, counts = map(profile.shapes.get, ("commaed", "dotted", "comma")), profile.counts
    proofs = {".": counts["point"], ",": counts["comma"]}
    return Evidence(
        profile.possible_marks(), next(filter(None, examples), None), proofs, counts["dotted"] + counts["commaed"]
    )


def _order_evidence(profile: Profile, *, year_first_asked: bool) -> Evidence:
    # What is a date in no order will be a skip, and says nothing about the others.
    orders = filter(None, profile.possible_orders(year_first_asked=year_first_asked))
    possible = {"dmy", "mdy", "ymd"}.intersection(*orders)
    proofs = dict.fromkeys(possible, max(profile.counts["one_order"], 1)) if len(possible) == 1 else {}
    example = profile.ambiguous_date if possible else next(iter(profile.orders.values()))
    if "ymd" in possible and len(possible) == 2:
        example = example or next(iter(profile.short_years.values()), None)
    return Evidence(possible, example, proofs, profile.counts["two_orders"])


def _choose(option: str, field: str, found: Evidence, context: str | None, options: Options) -> str:
    if len(found.possible) == 1:
        return next(iter(found.possible))
    if context and (context in found.possible or not found.possible):
        return context
    if found.in_doubt is None:
        return "." if option == "decimal" else min(found.possible)
    if option == "date_order":
        trouble = "can be read in more than one order" if found.possible else "do not all follow one order"
        raise _question(option, field, trouble, found.in_doubt, found.possible)
    # Semicolons are the sign of a land where 1.234 may be a thousand and more.
    if found.possible and "," not in found.in_doubt.text and options.delimiter != ";":
        return "."
    trouble = "could have a decimal point or a decimal comma" if found.possible else "mix decimal points and commas"
    raise _question(option, field, trouble, found.in_doubt, set())


def _against_habit(option: str, field: str, found: Evidence, choice: str, proofs: int, memory: Memory) -> str:
    """The feed's habit gives way only to more values than the change would touch."""
    habit = memory.guide(option) or (memory.guide(ASSUMED) if option == "decimal" else None)
    if habit in (None, choice) or proofs >= found.doubtful or found.in_doubt is None:
        return choice
    if option == "decimal" and proofs * STRAY <= found.doubtful:
        return str(habit)
    trouble = "are written otherwise than in this feed's earlier files, to judge by a few values"
    raise _question(option, field, trouble, found.in_doubt, {choice, habit})


def _against_grouping(field: str, profile: Profile, mark: str, proofs: int, memory: Memory, options: Options) -> str:
    """Reading 43.437 as 43437 takes more than a stray 1,5."""
    shape = _GROUPED_UNDER[mark]
    grouped, support = profile.counts[shape], proofs + memory.support("decimal", mark)
    is_stray, has_semicolons = support * STRAY <= grouped, options.delimiter == ";"
    is_borne_out = support >= grouped or (support > 1 and support * 4 >= grouped) or "millions" in profile.traits
    if is_borne_out or memory.support("decimal", mark) >= ENOUGH or shape not in profile.shapes:
        return mark
    if mark == "," and has_semicolons and not is_stray:
        return mark
    if mark == "," and is_stray and not has_semicolons and memory.guide("decimal") != ",":
        return "."
    raise _question("decimal", field, "could have a decimal point or a decimal comma", profile.shapes[shape], set())


def _question(option: str, field: str, trouble: str, example: Example, orders: set[str]) -> InputError:
    where = f"{trouble} ({example.text!r} at position {example.position})"
    if option == "decimal":
        return InputError(f"the numbers in {field!r} {where}. Give --decimal . or --decimal ,")
    readings = " or ".join(f"--date-order {order}" for order in sorted(orders or ("dmy", "mdy")))
    return InputError(f"the dates in {field!r} {where}. Give {readings}.")
