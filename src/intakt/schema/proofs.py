"""Lets one pattern serve both the survey and the cast, for the texts that fill most files."""

from collections.abc import Collection, Mapping

import polars as pl

from intakt.schema import moments

Proofs = Mapping[tuple[str, str], frozenset[str]]
"""By field and kind: the types whose values a batch's texts are as they stand, given a decimal point."""

_WHOLE = r"-?[1-9][0-9]{0,17}"
# Texts that show nothing but this shape, and that a cast to these types leaves alone.
_TIDY = {
    "whole": (rf"^(?:0|{_WHOLE})$", frozenset({"bigint", "numeric"})),
    "point": (rf"^(?:(?:0|{_WHOLE})\.[0-9]{{1,30}}|-0\.[0-9]{{0,29}}[1-9])$", frozenset({"numeric"})),
    "boolean": ("^(?:true|false)$", frozenset({"boolean"})),
    "missing": ("^(?:|NA|N/A|NULL|null|NaN|-|--)$", frozenset[str]()),
    "date": (moments.ISO["date"], frozenset({"date"})),
    "timestamp": (moments.TIDY["timestamp"], frozenset({"timestamp"})),
    "timestamptz": (moments.TIDY["timestamptz"], frozenset({"timestamptz"})),
}


def prove(texts: pl.Series, seen: Collection[str]) -> tuple[frozenset[str], pl.Series]:
    """Return the types that all the texts are values of, and which of them are tidy in a shape that was seen."""
    tidy = [_TIDY[shape] for shape in _TIDY if shape in seen]
    if not tidy:
        return frozenset(), pl.repeat(False, len(texts), eager=True)
    matches = texts.str.contains("|".join(pattern for pattern, _ in tidy))
    return frozenset.intersection(*(types for _, types in tidy)) if matches.all() else frozenset(), matches
