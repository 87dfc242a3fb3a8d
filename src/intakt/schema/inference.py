"""Gives a new column its type, by two tables over one set of facts.

The first of the CANDIDATES that takes every value is the likeliest type. It is then checked against the RIVALS, and the
column is text, which loses nothing, if one of them stands. `conventions` settles how a typed column's values are read.

A fact is a shape or trait of some value, a sign in the name (`named_code`), or one from `Context` or `facts_of`.
"""

import re
from collections.abc import Set
from itertools import combinations
from typing import NamedTuple

from intakt.schema.memory import Memory
from intakt.schema.moments import ORDERS
from intakt.schema.name_signs import NameSigns
from intakt.schema.options import Options
from intakt.schema.profile import VERSIONS, Profile
from intakt.schema.types import FLOATS, INTEGER_BITS, MOMENTS, NUMBERS, QUOTED, UNTYPED

ODD_VALUES_SHARE = 0.2
MANY_DATES = 12  # so many different codes would hardly all be days that exist
MANY_PAIRS = 8  # half of all decimals are no rising pair
_NO_EVIDENCE = {"missing", "error"}
_FINITE = {"whole", "compact", "point", "comma", "dotted", "commaed"}
_DAYS = {"date", "compact", "zero_date"}


class Candidate(NamedTuple):
    type: str
    takes: Set[str]
    """Shapes of text, and the types of a typed source."""
    needs: Set[str] = frozenset()


class Rival(NamedTuple):
    """Another meaning of a spelling. It stands `when` all of some facts hold, `unless` any of some others does."""

    spelling: str
    meaning: str
    when: Set[str] = frozenset()
    unless: Set[str] = frozenset()


CANDIDATES = (
    Candidate("text", {"zero_date"}),
    Candidate("date", {"compact"}, needs={"named_date"}),  # 20250425
    Candidate("double precision", {*FLOATS}),
    Candidate("bigint", {"whole", "compact", "numeric", *INTEGER_BITS}, needs={"joinable"}),
    Candidate("numeric", {"number", *_FINITE, *NUMBERS}),
    Candidate("date", _DAYS),
    Candidate("timestamptz", {*_DAYS, *MOMENTS}, needs={"told_timezone"}),
    Candidate("timestamptz", {"timestamptz", "zero_date"}),
    Candidate("timestamp", {*_DAYS, "timestamp"}),
    Candidate("time", {"time", "am_pm"}),
    Candidate("interval", {"time", "interval"}),
    Candidate("boolean", {"boolean"}),
)

_VERSION = "a version, in which 1.10 is not 1.1"
_SURE_COMMA = {"sure_comma", "told_decimal"}
_SURE_DATE = {"named_date", "sure_date", "many_dates"}
_DATE_RIVALS = (
    Rival("short_year", "a code", when={"named_code"}),
    Rival("dotted_date", "a code", when={"named_code"}),
    Rival("short_year", "a code", when={"quoted"}, unless={*_SURE_DATE, "told_order"}),
    Rival("three_pairs", "a code", unless={*_SURE_DATE, "told_order", "remembered_order"}),  # 20-11-45
    Rival("bare_offset", "a span of time", when={"named_span"}),  # 08:00-09:00
    Rival("bare_offset", "a span of time", when={"mostly_spans"}, unless={"sure_offset"}),
)
_NUMBER_RIVALS = (
    Rival("respelled", "a code", when={"named_code"}),
    Rival("dotted", "a code", when={"named_code", "file_has_commas"}, unless={"point"}),
    Rival("point", _VERSION, when={"named_version", "varied"}, unless={"version_column"}),
    Rival("last_zero", _VERSION, when={"named_version"}),
    Rival("last_zero", _VERSION, when={"one_decimal", "identifies"}),
    Rival("last_zero", _VERSION, when={"past_nine"}),
    Rival("infinite", "a word", unless=_FINITE),
    Rival("exponent", "a code", unless={"sure_exponent", "point"}),  # 7137e52
    Rival("address", "an address", unless={"sure_thousands"}),
    Rival("triples", "a list or a code", unless={"sure_thousands"}),  # 101,102,103
    Rival("two_triples", "a list", when={"file_has_points"}, unless={"sure_thousands", "told_decimal"}),
    Rival("dotted", "a fraction", when={"only_dotted", "file_may_have_commas"}, unless={"round", "told_decimal"}),
    Rival("pair", "a list", when={"quoted"}, unless=_SURE_COMMA),  # 1,2
    Rival("pair", "a list", when={"many_pairs"}, unless=_SURE_COMMA),
    Rival("pair", "a list", when={"one_decimal", "last_zero"}, unless=_SURE_COMMA),  # nobody writes 1,2 and 2,10
    Rival("pair", "a list", unless={*_SURE_COMMA, "file_has_commas", "lone_decimals"}),
    Rival("negative", "no negative number", unless={"booked"}),  # (30.00)
)
RIVALS = {**dict.fromkeys(MOMENTS, _DATE_RIVALS), **dict.fromkeys(NUMBERS, _NUMBER_RIVALS)}


class Context(NamedTuple):
    """What the options, the file's other fields and the feed's earlier files say."""

    options: Options
    facts: set[str]

    @classmethod
    def of(cls, profiles: dict[str, Profile], options: Options, memory: Memory) -> "Context":
        numbers = {name: p for name, p in profiles.items() if p.shapes.keys() <= {"number", *_FINITE, *_NO_EVIDENCE}}
        paired = [name for name, each in numbers.items() if "comma" in each.shapes]
        has_commas = any("sure_comma" in each.traits for each in numbers.values())
        facts = _holding(
            told_decimal=options.decimal,
            told_order=options.date_order,
            told_timezone=options.timezone,
            remembered_order=memory.guide("date_order"),
            file_has_points=any("point" in p.shapes and not NameSigns(name).code for name, p in numbers.items()),
            file_has_commas=has_commas or (options.decimal or memory.guide("decimal")) == ",",
            file_may_have_commas=has_commas or any(options.delimiter != "," or NameSigns(n).amount for n in paired),
        )
        return cls(options, facts)


def facts_of(name: str, profile: Profile, context: Context, *, in_key: bool = False) -> set[str]:
    signs, counts, delimiter = NameSigns(name), profile.counts, context.options.delimiter
    seen = {*profile.shapes, *profile.traits, *context.facts}
    has_only_pairs = "whole" not in seen and 1 < counts["pair"] < MANY_PAIRS
    has_only_halves = delimiter == ";" and "pair_not_half" not in seen
    # A table of estimates has a small standard error in brackets below each.
    may_be_errors = "large_negative" not in seen and counts["negative"] * 2.5 >= profile.values
    return seen | _holding(
        **{f"named_{sign}": holds for sign, holds in vars(signs).items()},
        quoted=QUOTED in profile.kinds,
        joinable=(in_key or signs.refers) and profile.only_whole,
        identifies=in_key or signs.code,
        many_dates=counts["short_year"] >= MANY_DATES,
        mostly_spans=counts["span"] * 2 > counts["bare_offset"],
        only_dotted=profile.shapes.keys() - _NO_EVIDENCE == {"dotted"},
        round=counts["round_thousands"] * 4 > profile.values,
        varied=len(profile.first_texts) > 1,
        past_nine=_counts_past_nine(profile.first_texts),
        many_pairs=counts["pair_not_half"] >= MANY_PAIRS,
        lone_decimals=(has_only_pairs or has_only_halves) and delimiter != "," and "file_has_points" not in seen,
        booked=seen >= {"sure_negative", "positive"} and "minus" not in seen and not may_be_errors,
    )


def standing_rivals(type_: str, facts: set[str]) -> list[Rival]:
    """A name such as `amount` rules out every rival of a number."""
    rivals = () if type_ in NUMBERS and "named_amount" in facts else RIVALS.get(type_, ())
    return [each for each in rivals if facts >= {each.spelling, *each.when} and facts.isdisjoint(each.unless)]


def infer_type(profile: Profile, facts: set[str], options: Options) -> tuple[str | None, str | None]:
    """The type, or None while there is nothing to go by. With it, the cause of a `text` that may surprise."""
    typed = profile.kinds - {UNTYPED, QUOTED}
    if not profile.kinds or typed & {"jsonb", "text"}:
        return "jsonb" if "jsonb" in typed else "text" if typed else profile.stated_kind, None
    found = typed | (profile.shapes.keys() - _NO_EVIDENCE)
    type_ = next((each.type for each in CANDIDATES if found <= each.takes and each.needs <= facts), "text")
    if len(found) == 1 and found <= typed - {"numeric", "timestamp"}:
        (type_,) = found  # a source's own type stands, but those two leave the width and the zone open
    if type_ == "text" or not _has_one_convention(profile, options):
        return "text", _misfit(profile)
    if profile.kinds == {QUOTED} and type_ in (*NUMBERS, "boolean"):
        return "text", None  # its writer had numbers and booleans, and chose a string
    for rival in standing_rivals(type_, facts):
        position, text = (profile.shapes | profile.traits)[rival.spelling]
        return "text", f"{text!r} at position {position} may be {rival.meaning}"
    return type_, None


def _holding(**facts: object) -> set[str]:
    return {fact for fact, holds in facts.items() if holds}


def _counts_past_nine(texts: set[str]) -> bool:
    """Whether they could all be versions, with such as 3.10 beside 3.7. No minor version is 05 or 75."""
    are_versions = all(re.fullmatch(r"[0-9]{1,2}(\.[12]?[0-9])?|[^0-9]*", text.strip()) for text in texts)
    majors = {text[:-3] for text in texts if text.endswith((".10", ".20"))}
    return are_versions and len(texts) <= VERSIONS and any(text[-2:-1] == "." and text[:-2] in majors for text in texts)


def _has_one_convention(profile: Profile, options: Options) -> bool:
    """Whether some decimal mark and date order, or those that were given, fit every value."""
    orders = set([options.date_order] if options.date_order else ORDERS)
    orders = orders.intersection(*profile.possible_orders(year_first_asked=options.date_order == "ymd"))
    return bool(orders and profile.possible_marks() & set(options.decimal or ".,"))


def _misfit(profile: Profile) -> str | None:
    """The few values that fit no type which the others have."""
    shapes = profile.shapes
    if odd := shapes.get("text"):
        others = shapes.keys() - {"text", "missing", "padded"} or profile.kinds & {"numeric", *MOMENTS}
        if others and profile.counts["text"] <= max(1, profile.values * ODD_VALUES_SHARE):
            return f"of {odd.text!r} at position {odd.position}; with a declared type, such a value would be a skip"
        return None
    if shapes.keys() == {"missing"} and profile.kinds == {UNTYPED}:
        return "it has only empty texts or words such as NULL; if numbers or dates will follow, retype it"
    clashes = [map(shapes.get, pair) for pair in (("timestamp", "timestamptz"), ("point", "comma"))]
    clashes += [map(profile.orders.get, pair) for pair in combinations(profile.orders, 2) if not pair[0] & pair[1]]
    for one, other in clashes:
        if one and other:
            first, second = sorted((one, other))
            return f"no one reading fits both {first.text!r} and {second.text!r} (position {second.position})"
    return None
