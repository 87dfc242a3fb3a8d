"""Gives a new column its type: the narrowest that holds every value, if the evidence bears that reading out.

Text loses nothing, so it is the answer wherever a type would change what a spelling means on a guess. `_doubts` lists
those cases. `conventions` then settles how the values of a typed column are read.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from intakt.schema.memory import Memory
from intakt.schema.moments import ORDERS
from intakt.schema.name_signs import NameSigns
from intakt.schema.options import Options
from intakt.schema.profile import Example, Profile
from intakt.schema.types import FLOATS, MOMENTS, NUMBERS, QUOTED, UNTYPED

ODD_VALUES_SHARE = 0.2
MANY_DATES = 12  # so many different codes would hardly all be days that exist
MANY_PAIRS = 8
_NO_EVIDENCE = {"missing", "error"}
_WHOLE = {"whole", "compact"}
_NUMBER = {*_WHOLE, "number", "point", "comma", "dotted", "commaed"}
_TYPE_OF = {**dict.fromkeys(_NUMBER, "numeric"), "padded": "text", "zero_date": "text", "am_pm": "time"}


@dataclass(frozen=True)
class Context:
    """What speaks for a reading beside the field's own values."""

    options: Options
    has_points: bool = False
    """Whether a field of the file has numbers with a decimal point."""
    has_commas: bool = False
    """Whether one has a decimal comma that cannot be a list's, or the feed's earlier files had."""
    has_date_order: bool = False
    may_have_commas: bool = False
    """Whether a field of the file may be read with a decimal comma."""

    @classmethod
    def of(cls, profiles: dict[str, Profile], options: Options, memory: Memory) -> "Context":
        numbers = {name: each for name, each in profiles.items() if each.shapes.keys() <= _NUMBER | _NO_EVIDENCE}
        has_points = any("point" in each.shapes and not NameSigns(name).code for name, each in numbers.items())
        has_commas = any("sure_comma" in each.traits for each in numbers.values())
        paired = [name for name, each in numbers.items() if "comma" in each.shapes]
        return cls(
            options,
            has_points=has_points,
            has_commas=has_commas or (options.decimal or memory.guide("decimal")) == ",",
            has_date_order=bool(options.date_order or memory.guide("date_order")),
            may_have_commas=has_commas or any(options.delimiter != "," or NameSigns(name).amount for name in paired),
        )


class Inferred(NamedTuple):
    type: str | None
    """None while there is nothing to go by."""
    why_text: str | None = None
    """The cause, where someone might have expected another type."""


def infer_type(name: str, profile: Profile, context: Context, *, in_key: bool = False) -> Inferred:
    if not profile.kinds:
        return Inferred(profile.stated_kind)
    typed, signs = profile.kinds - {UNTYPED, QUOTED}, NameSigns(name)
    if typed & {"jsonb", "text"}:
        return Inferred("jsonb" if "jsonb" in typed else "text")
    type_ = _common_type(typed | _types_of_shapes(profile, signs, context.options), profile, context.options)
    if profile.kinds == {QUOTED} and type_ in ("numeric", "boolean"):
        return Inferred("text")  # its writer had numbers and booleans, and chose a string
    if type_ == "text":
        return Inferred("text", _misfit(profile))
    for example, rival in _doubts(type_, profile, signs, context, in_key):
        if example:
            return Inferred("text", f"{example.text!r} at position {example.position} may be {rival}")
    is_whole = profile.only_whole and profile.shapes.keys() <= _WHOLE | _NO_EVIDENCE and not typed & set(FLOATS)
    return Inferred("bigint" if type_ == "numeric" and (in_key or signs.refers) and is_whole else type_)


def _doubts(
    type_: str, profile: Profile, signs: NameSigns, context: Context, in_key: bool
) -> Iterator[tuple[Example | None, str]]:
    """Each spelling that has a rival reading which nothing rules out, with an example if the field has one."""
    has, options = profile.traits.get, context.options
    if type_ in MOMENTS:
        is_told = signs.date or (context.has_date_order and QUOTED not in profile.kinds)
        if signs.code:
            yield has("short_year") or has("dotted_date"), "a code"
        if not (is_told or has("sure_date") or options.date_order or profile.counts["short_year"] >= MANY_DATES):
            yield has("short_year" if QUOTED in profile.kinds else "three_pairs"), "a code"
        if signs.span or (profile.counts["span"] * 2 > profile.counts["bare_offset"] and not has("sure_offset")):
            yield has("bare_offset"), "a span of time"
    if type_ != "numeric":
        return
    if signs.code:
        yield has("respelled") or (profile.shapes.get("dotted") if context.has_commas else None), "a code"
    counts_past_nine = has("ninth") and has("tenth") and not (signs.amount or has("measured"))
    if signs.version or counts_past_nine or ((signs.code or in_key) and has("one_decimal")):
        yield has("last_zero"), "a version, in which 1.10 is not 1.1"
    if profile.shapes.keys() <= _NO_EVIDENCE | {"number"}:
        yield has("infinite"), "a word"
    if not (has("sure_exponent") or "point" in profile.shapes or signs.amount):
        yield has("exponent"), "a code"
    if not (has("sure_thousands") or signs.amount):
        yield has("address"), "an address"
        yield has("triples"), "a list or a code"
        if context.has_points and not options.decimal:
            yield has("two_triples"), "a list"
    is_all_dotted = profile.shapes.keys() - _NO_EVIDENCE == {"dotted"}
    has_round = profile.counts["round_thousands"] * 4 > profile.values
    if is_all_dotted and context.may_have_commas and not (options.decimal or signs.amount or has_round):
        yield profile.shapes["dotted"], "no thousands, although other columns have decimal commas"
    if may_be_lists(profile, signs, context):
        yield has("pair"), "a list"
    # A table of estimates has a small standard error in brackets below each.
    may_be_errors = not has("large_negative") and profile.counts["negative"] * 2.5 >= profile.values
    if not signs.amount and (has("minus") or may_be_errors or not has("sure_negative") or not has("positive")):
        yield has("negative"), "no negative number"


def may_be_lists(profile: Profile, signs: NameSigns, context: Context) -> bool:
    """Whether its only decimal commas, as in 1,2, may as well stand between the items of a list."""
    has, options = profile.traits.get, context.options
    if not has("pair") or has("sure_comma") or options.decimal or signs.amount:
        return False
    # Numbers are written with a fixed count of decimals or with no zero at the end, never as 1,2 beside 2,10.
    if QUOTED in profile.kinds or (has("pair_of_digits") and has("pair_with_zero")):
        return True
    if context.has_commas:  # half of all decimals are no rising pair
        return profile.counts["pair_not_half"] >= MANY_PAIRS
    has_only_pairs = "whole" not in profile.shapes and 1 < profile.counts["pair"] < MANY_PAIRS
    has_only_halves = options.delimiter == ";" and not has("pair_not_half")
    return context.has_points or options.delimiter == "," or not (has_only_pairs or has_only_halves)


def _types_of_shapes(profile: Profile, signs: NameSigns, options: Options) -> set[str]:
    shapes = profile.shapes.keys() - _NO_EVIDENCE
    # 20250425 is a day only where something else says so.
    if shapes & {"compact", "zero_date"} and shapes <= {"compact", "zero_date", *MOMENTS} and shapes != {"zero_date"}:
        shapes = shapes - {"compact", "zero_date"} | {"date"} if shapes != {"compact"} or signs.date else shapes
    if profile.kinds & set(MOMENTS):
        shapes -= {"zero_date"}
    marks = profile.possible_marks() & set(options.decimal or ".,")
    orders = set([options.date_order] if options.date_order else ORDERS)
    orders = orders.intersection(*profile.possible_orders(year_first_asked=options.date_order == "ymd"))
    return {_TYPE_OF.get(shape, shape) for shape in shapes} if marks and orders else {"text"}


def _common_type(types: set[str], profile: Profile, options: Options) -> str:
    if types and types <= set(MOMENTS):
        if options.timezone and types != {"date"}:
            return "timestamptz"
        if types == {"date", "timestamp"}:
            return "timestamp"
    if len(types) == 1:
        return next(iter(types))
    if types == {"time", "interval"} and "am_pm" not in profile.shapes:
        return "interval"
    if types and types <= set(NUMBERS):
        return "double precision" if types <= set(FLOATS) else "numeric"
    return "text"


def _misfit(profile: Profile) -> str | None:
    """The few values that fit no type which the others have."""
    shapes = profile.shapes
    if odd := shapes.get("text"):
        others = shapes.keys() - {"text", "missing", "padded"} or profile.kinds & {"numeric", *MOMENTS}
        if others and profile.texts <= max(1, profile.values * ODD_VALUES_SHARE):
            return f"of {odd.text!r} at position {odd.position}; with a declared type, such a value would be a skip"
        return None
    if shapes.keys() == {"missing"} and profile.kinds == {UNTYPED}:
        return "it has only empty texts or words such as NULL; if numbers or dates will follow, retype it"
    rivals = [(shapes.get(one), shapes.get(other)) for one, other in (("timestamp", "timestamptz"), ("point", "comma"))]
    rivals += [
        (profile.orders[one], profile.orders[other])
        for one, other in combinations(profile.orders, 2)
        if not one & other
    ]
    for one, other in rivals:
        if one and other:
            first, second = sorted((one, other))
            return f"no one reading fits both {first.text!r} and {second.text!r} (position {second.position})"
    return None
