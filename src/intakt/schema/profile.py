"""Looks at every value of a delivery, and notes which shapes each field has."""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from itertools import combinations
from typing import NamedTuple

import polars as pl

from intakt import limits
from intakt.schema import moments, numbers, traits
from intakt.schema.batch import Batch, Values
from intakt.schema.missing import MARKERS, SPREADSHEET_ERROR, tidied
from intakt.schema.name_signs import NameSigns
from intakt.schema.names import normalised
from intakt.schema.options import Style
from intakt.schema.proofs import Proofs, prove
from intakt.schema.spec import DatasetSpec
from intakt.schema.types import DECLARED_NUMERIC, QUOTED, UNTYPED

_DOTTED = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"
_COMPACT_DATE = rf"^{moments.COMPACT_DATE}$"
_DURATION = r"^-?[0-9]{1,8}:[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,6})?$"
# Cheap tests that let ordinary words and codes pass by the closer look. They need only be generous.
_WORDS = "|".join(re.escape(word) for word in (*MARKERS, "true", "false") if word[:1].isalpha())
_WORTH_A_LOOK = (
    rf"^(?:[^A-Za-z]|$|(?i-u:{_WORDS}|inf|infinity)\s*$|[A-Za-z]{{3,9}}[-/., ]+(?:[A-Za-z]{{3,9}}[-/. ]+)?[0-9])"
)
_MAYBE_MOMENT = r"[0-9][-/.: ,]+[0-9A-Za-z]|[0-9][A-Za-z]{3}[0-9]|[0-9]{8}[Tt]|[0-9](?:st|nd|rd|th|(?i:[ap]\.?m))"
_EXACT_SHAPES = {"plain": numbers.PLAIN, **moments.ISO, "boolean": "^(?:true|false)$"}
_NUMBER_SHAPES = ["number", "point", "comma", "dotted", "commaed"]
_SCOUTED_ROWS = 2000
VERSIONS = 50  # more different values are measurements
ENOUGH_PROOFS = 1000  # so many values that prove a choice outweigh any number that depend on it
SLASHED_YMD = "ymd if asked"
_TEXT = pl.col("text")


class Example(NamedTuple):
    position: int
    text: str


@dataclass
class Profile:
    """What one field's values have shown.

    Shapes of numbers: `whole`, `compact` (whole, but could be 20250425), `number` (needs no decimal mark), `point`
    and `comma` (prove their mark), `dotted` and `commaed` (1.234 and 1,234), `padded`. Others: `boolean`, `date`,
    `timestamp`, `timestamptz`, `time`, `am_pm`, `interval`, `zero_date`, `missing`, `error`, `text`.
    """

    kinds: set[str] = field(default_factory=set)
    """The kinds that had values."""
    stated_kind: str | None = None
    """A typed format's word for it, even with no values."""
    shapes: dict[str, Example] = field(default_factory=dict)
    traits: dict[str, Example] = field(default_factory=dict)
    """Those of the `traits` module that any value has."""
    values: int = 0
    only_whole: bool = True
    """Whether typed numbers all fit bigint."""
    orders: dict[frozenset[str], Example] = field(default_factory=dict)
    """The sets of day-month-year orders under which some date exists. 25/04/03 has SLASHED_YMD, not `ymd`."""
    ambiguous_date: Example | None = None
    short_years: dict[tuple[bool, int], Example] = field(default_factory=dict)
    """Each year of two digits, after whether it is that only if the year comes first."""
    first_texts: set[str] = field(default_factory=set)
    """Of a field with decimal points, until they are too many for versions."""
    counts: Counter[str] = field(default_factory=Counter)
    """How many values have each shape, and are dates of `one_order` or `two_orders`. For each trait, how many
    different values have it. Those that `proofs` clears are not counted.
    """

    def observe(
        self, values: Values, positions: pl.Series, *, for_shapes: bool = True, is_key: bool = False
    ) -> frozenset[str]:
        """Return the types whose values the texts turned out to be as they stand, if that came at no cost."""
        proved: frozenset[str] = frozenset()
        if values.kind == DECLARED_NUMERIC:
            values, self.only_whole = values._replace(kind="numeric"), False
        if values.kind not in (UNTYPED, QUOTED):
            self.stated_kind = values.kind
        if values.texts.null_count() == len(values.texts):
            return proved
        self.kinds.add(values.kind)
        self.values += values.texts.count()
        if values.kind == "jsonb" and "objects" not in self.traits:
            self._note_traits(pl.DataFrame({"position": positions, "text": values.texts}), traits.OF_NESTED)
        if values.kind == "numeric" and for_shapes:
            self.only_whole = self.only_whole and values.texts.str.contains(numbers.exact_pattern("bigint")).all()
        if values.kind in (UNTYPED, QUOTED, "text") and for_shapes:
            rows = pl.DataFrame({"position": positions, "text": values.texts})
            rows = rows.filter(values.texts.is_not_null()) if values.texts.has_nulls() else rows
            # The first rows show what is usual, so that one pass can clear all that is like them.
            scouted = 0 if self.shapes else _SCOUTED_ROWS
            self._classify(rows[:scouted])
            still_counted = {"point"} if self.counts["point"] < ENOUGH_PROOFS else set()
            proved, is_usual = prove(rows["text"], self.shapes.keys() - still_counted)
            if not is_usual.all():
                self._classify(rows[scouted:].filter(~is_usual[scouted:]))
            if "text" not in self.shapes:
                self._note_plain_traits(rows, is_code=is_key or NameSigns(values.field).code)
        return proved

    def possible_marks(self) -> set[str]:
        """The decimal marks under which every number can be read."""
        ruled_out_by = {".": {"comma"}, ",": {"point"}}
        return {mark for mark, shapes in ruled_out_by.items() if shapes.isdisjoint(self.shapes)}

    def possible_orders(self, *, year_first_asked: bool) -> list[set[str]]:
        """For each sort of date that was seen, the orders under which it exists."""
        asked = {"ymd"} if year_first_asked or self._keeps_its_first_number() else set()
        return [set(found - {SLASHED_YMD}) | (asked if SLASHED_YMD in found else set()) for found in self.orders]

    def _keeps_its_first_number(self) -> bool:
        """24/01/15, 24/01/16 and 24/01/17 are more likely days of one year than one day in three."""
        first, last = ([year for is_first, year in self.short_years if is_first == side] for side in (True, False))
        return len(last) > 2 * len(first) and all(12 < year <= date.today().year % 100 for year in first)

    def _note_plain_traits(self, rows: pl.DataFrame, *, is_code: bool) -> None:
        """Plain numbers get no closer look, so these traits are sought only where they can matter."""
        if "negative" in self.traits:
            self._note_traits(rows, traits.OF_PLAIN_NUMBERS)
        if self.shapes.keys() - {"missing"} == {"dotted"}:
            self._note_traits(rows, traits.OF_DOTTED)
        if "point" in self.shapes and (is_code or len(self.first_texts) <= VERSIONS):
            distinct = rows.filter(_TEXT.is_first_distinct())
            self.first_texts.update(distinct["text"].head(VERSIONS + 1))
            self._note_traits(distinct, traits.OF_DECIMALS)

    def _note_traits(self, rows: pl.DataFrame, tests: dict[str, pl.Expr]) -> None:
        shown = rows.select("position", text="written" if "written" in rows.columns else "text")
        for has_it in rows.select(**tests) if rows.height else ():
            if count := int(has_it.sum()):
                self.counts[has_it.name] += count
                position, text = shown.row(has_it.arg_true()[0])
                self.traits.setdefault(has_it.name, Example(position, text[:80]))

    def _classify(self, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        if (too_long := rows["text"].str.len_bytes() > limits.DIGITS).any():
            self._note("text", rows.filter(too_long))
            self._classify(rows.filter(~too_long))
            return
        rows, words = _split(rows, _WORTH_A_LOOK) if rows["text"][0][:1].isalpha() else (rows, rows.clear())
        for shape, pattern in _EXACT_SHAPES.items():
            found, rows = _split(rows, pattern)
            if shape == "plain":
                self._note_plain_numbers(found)
            else:
                self._note(shape, found)
        rows, more_words = _split(rows, _WORTH_A_LOOK)
        self._note("text", words)
        self._note("text", more_words)
        if rows.height:
            self._look_closely(rows.group_by("text", maintain_order=True).agg(pl.first("position"), pl.len()))

    def _note_plain_numbers(self, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        fractions, wholes = _split(rows, ".", literal=True)
        dotted, proving = _split(fractions, _DOTTED)
        self._note("dotted", dotted)
        self._note("point", proving)
        if "whole" not in self.shapes:
            compact, others = _split(wholes, _COMPACT_DATE)
            compact, far = _split(compact, "^(?:19|20)")
            self._note("compact", compact)
            self._note("whole", others if others.height else far)
        if (beyond_bigint := wholes["text"].cast(pl.Int64, strict=False).is_null()).any():
            self._note("number", wholes.filter(beyond_bigint))

    def _look_closely(self, rows: pl.DataFrame) -> None:
        rows = rows.with_columns(text=tidied(rows["text"]))
        self._note("missing", rows.filter(_TEXT.is_null()).fill_null(""))
        plain, rows = _split(rows.drop_nulls("text"), numbers.PLAIN)
        self._note_plain_numbers(plain)
        if rows.is_empty():
            return
        rows = rows.with_columns(written=_TEXT, text=numbers.with_minus_in_front(rows["text"]))
        rows = rows.with_columns(shape=_simple_shape())
        self._note_traits(rows.filter(pl.col("shape").is_in(_NUMBER_SHAPES)), traits.OF_NUMBERS)
        rows = rows.with_columns(text="written")
        dated, others = _split(rows.filter(pl.col("shape").is_null()), _MAYBE_MOMENT)
        dated = dated.with_columns(shape=self._moment_shapes(dated)) if dated.height else dated
        rows = pl.concat([rows.drop_nulls("shape"), dated, others.with_columns(shape=pl.lit("text"))]).sort("position")
        for (shape,), alike in rows.partition_by("shape", as_dict=True).items():
            self._note(shape, alike)

    def _moment_shapes(self, rows: pl.DataFrame) -> pl.Series:
        texts = moments.with_full_times(rows["text"])
        parts = moments.split_moments(texts)
        days = {order: moments.days_under(parts, order, Style().two_digit_years_from) for order in moments.ORDERS}
        parts = parts.with_columns(rows["position"], rows["text"], rows["len"], days["ymd"].alias(SLASHED_YMD), **days)
        parts = parts.with_columns(
            # Only with dashes does anyone put a two-digit year first unasked.
            ymd=pl.when((pl.col("gap") == "-") | (pl.col("ymd") == pl.col("dmy"))).then("ymd"),
            is_moment=pl.coalesce(*days).is_not_null() & (pl.col("hour").is_null() | pl.col("clock").is_not_null()),
        )
        is_moment = pl.col("is_moment")
        dates = parts.filter(is_moment)
        self._note_orders(dates)
        self._note_short_years(dates)
        self._note_traits(dates, traits.OF_DATES)
        # 12:16 may as well be minutes and seconds.
        has_more = pl.col("second").is_not_null() | pl.col("half").is_not_null()
        is_time = moments.split_times(texts).select(pl.col("clock").is_not_null() & has_more).to_series()
        shape = (
            pl.when(is_moment & pl.col("zone").is_not_null()).then(pl.lit("timestamptz"))
            .when(is_moment & pl.col("hour").is_not_null()).then(pl.lit("timestamp"))
            .when(is_moment).then(pl.lit("date"))
            .when(is_time & _TEXT.str.contains(_DURATION)).then(pl.lit("time"))
            .when(is_time).then(pl.lit("am_pm"))
            .otherwise(pl.lit("text"))
        )  # fmt: skip
        return parts.select(shape).to_series()

    def _note_orders(self, dates: pl.DataFrame) -> None:
        orders = (*moments.ORDERS, SLASHED_YMD)
        readings = pl.col(moments.ORDERS)
        differing = dates.filter(pl.min_horizontal(readings) != pl.max_horizontal(readings))
        self.counts["two_orders"] += int(differing["len"].sum())
        self.counts["one_order"] += int(dates.filter(pl.col("dmy").is_null() | pl.col("mdy").is_null())["len"].sum())
        self.ambiguous_date = self.ambiguous_date or _first(differing)
        for row in dates.with_columns(pl.col(orders).is_not_null()).unique(orders, keep="first").to_dicts():
            possible = frozenset(order for order in orders if row[order])
            self.orders.setdefault(possible, Example(row["position"], row["text"]))

    def _note_short_years(self, dates: pl.DataFrame) -> None:
        a, is_named = pl.col("a"), pl.col("a_month").is_not_null() | pl.col("b_month").is_not_null()
        short = dates.filter(
            (pl.col("c").str.len_bytes() <= 2) & (pl.col("a_month").is_not_null() | (a.str.len_bytes() <= 2))
        )
        for is_first, year in ((False, pl.col("c")), (True, pl.when(is_named).then("c").otherwise(a))):
            for number, position, text in short.group_by(year=year).first().select("year", "position", "text").rows():
                self.short_years.setdefault((is_first, int(number)), Example(position, text))

    def _note(self, shape: str, rows: pl.DataFrame) -> None:
        """The rows may have `len`, the number of values that each stands for."""
        if example := _first(rows):
            self.shapes.setdefault(shape, example)
            self.counts[shape] += int(rows["len"].sum()) if "len" in rows.columns else rows.height


class DatasetProfile:
    """The profiles of all the fields that are bound for one dataset, in the order of their appearance."""

    def __init__(self, spec: DatasetSpec | None = None) -> None:
        columns = spec.columns if spec else {}
        self.unexamined = {name for name, c in columns.items() if c.type == "text" and not (c.sources or c.is_derived)}
        """Fields that are declared to stay text, so that their shapes decide nothing."""
        self.unexamined -= {source for column in columns.values() for source in column.sources}
        self._key = {normalised(name) for name in (spec.key if spec else None) or ()}
        self.profiles: dict[str, Profile] = {}
        self.layouts: set[frozenset[str]] = set()  # the fields that came side by side
        self.stated_together: set[frozenset[str]] = set()  # pairs of look-alike fields that one row had values for
        self.rows = 0

    def observe(self, batch: Batch) -> Proofs:
        self.rows += len(batch)
        self.layouts.add(frozenset(values.field for values in batch.columns))
        alike: dict[str, list[Values]] = {}
        for values in batch.columns:
            alike.setdefault(normalised(values.field), []).append(values)
        for one, other in (pair for group in alike.values() for pair in combinations(group, 2)):
            if one.field != other.field and (one.texts.is_not_null() & other.texts.is_not_null()).any():
                self.stated_together.add(frozenset({one.field, other.field}))
        proofs = {}
        for values in batch.columns:
            profile, for_shapes = self.profiles.setdefault(values.field, Profile()), values.field not in self.unexamined
            proofs[values.field, values.kind] = profile.observe(
                values, batch.positions, for_shapes=for_shapes, is_key=normalised(values.field) in self._key
            )
        limits.check_columns(len(self.profiles))
        return proofs


def _simple_shape() -> pl.Expr:
    point, comma = _TEXT.str.contains(numbers.written_with(".")), _TEXT.str.contains(numbers.written_with(","))
    exponent = _TEXT.str.extract(r"[eE][+-]?([0-9]+)$").cast(pl.Float64)
    tests = {
        "text": (point | comma) & (exponent > limits.EXPONENT),
        "zero_date": _TEXT.str.contains(moments.ZERO_DATE),
        "padded": (point | comma) & _TEXT.str.contains(numbers.PADDED),
        "dotted": point & comma & _TEXT.str.contains(".", literal=True),
        "commaed": point & comma & _TEXT.str.contains(",", literal=True),
        "number": (point & comma) | _TEXT.str.contains(numbers.INFINITE),
        "point": point,
        "comma": comma,
        "boolean": _TEXT.str.to_lowercase().is_in(["true", "false"]),
        "interval": _TEXT.str.contains(_DURATION) & ~_TEXT.str.contains("^(?:[01]?[0-9]|2[0-3]):"),
        "error": _TEXT.str.contains(SPREADSHEET_ERROR),
    }
    return pl.coalesce(pl.when(test).then(pl.lit(shape)) for shape, test in tests.items())


def _split(rows: pl.DataFrame, pattern: str, *, literal: bool = False) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows whose text matches, and the others."""
    if rows.is_empty():
        return rows, rows
    matches = rows["text"].str.contains(pattern, literal=literal)
    if matches.all():
        return rows, rows.clear()
    return (rows.filter(matches), rows.filter(~matches)) if matches.any() else (rows.clear(), rows)


def _first(rows: pl.DataFrame) -> Example | None:
    return Example(rows["position"][0], rows["text"][0][:80]) if rows.height else None
