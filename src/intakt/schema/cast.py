"""Casts a field's texts to a column's type: each value exactly, or not at all and with a reason."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl
from msgspec.structs import replace

from intakt.schema import jsontext, moments, numbers
from intakt.schema.batch import no_texts
from intakt.schema.missing import tidied
from intakt.schema.options import Style
from intakt.schema.types import FLOATS, MOMENTS, NUMBERS, QUOTED, UNTYPED, base_type

WRITTEN_KINDS = (UNTYPED, QUOTED, "text")
BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "on", "1"), "true")
BOOLEANS |= dict.fromkeys(("false", "f", "no", "n", "off", "0"), "false")
_HEX = r"^\\x(?:[0-9a-f]{2})*$"
_UUID = r"^\{?([0-9a-f]{8})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{12})\}?$"
_EXACT = {**moments.ISO, "boolean": "^(?:true|false)$", "uuid": "^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$"}
# The digit counts keep each part inside what PostgreSQL can hold.
_INTERVAL = (
    r"^(?:P(?:-?[0-9]{1,7}Y)?(?:-?[0-9]{1,9}M)?(?:-?[0-9]{1,7}W)?(?:-?[0-9]{1,9}D)?"
    r"(?:T(?:-?[0-9]{1,8}H)?(?:-?[0-9]{1,9}M)?(?:-?[0-9]{1,12}(?:\.[0-9]+)?S)?)?"
    r"|-?[0-9]{1,8}:[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?)$"
)
_ESCAPED_NUL = r"(?:^|[^\\])(?:\\\\)*\\u0000"
_FAR_MOMENT = r"^[0-9]{5,7}-[0-9]{2}-[0-9]{2}| BC$|^-?infinity$"


class Cast(NamedTuple):
    values: pl.Series
    reasons: pl.Series | None = None
    """Why a value is null though it was not missing, or moments.CUT. None if there is no reason to give."""


def cast(texts: pl.Series, kind: str, type_: str, style: Style) -> Cast:
    if texts.null_count() == len(texts) or (kind == type_ and kind in FLOATS):
        return Cast(texts)
    if type_ == "text":
        return _to_text(texts, kind)
    if type_ == "jsonb":
        return _to_json(texts, kind)
    if type_ == "bytea":
        return Cast(texts.zip_with(texts.str.contains(_HEX).fill_null(True), "\\x" + texts.str.encode("hex")))
    if kind not in WRITTEN_KINDS:
        style = replace(style, decimal=".")
    elif (doubt := _in_doubt(type_, style)) and (doubtful := texts.str.contains(doubt[0]).fill_null(False)).any():
        sure = cast(texts.set(doubtful, None), kind, type_, style)
        known = no_texts(len(texts)) if sure.reasons is None else sure.reasons
        return Cast(sure.values, known.set(doubtful, doubt[1]))
    if _is_tidy(texts, type_):
        return Cast(texts)
    exact = texts.str.contains(_exact_pattern(type_, style))
    if exact.all():
        return Cast(_tidy_exact(texts, type_))
    # Each distinct odd text is looked at once, and the others not at all.
    odd = texts.filter(~exact).unique()
    if kind in WRITTEN_KINDS and tidied(odd).null_count() == len(odd):
        return Cast(_tidy_exact(texts, type_).set(~exact.fill_null(True), None))
    careful = _parse(odd, kind, type_, style).with_columns(text=odd)
    found = pl.DataFrame({"text": texts}).join(careful, on="text", how="left", maintain_order="left")
    return Cast(_tidy_exact(texts, type_).zip_with(exact.fill_null(True), found["value"]), found["reason"])


def comparable(values: pl.Expr, type_: str) -> pl.Expr:
    """Cast values as text that is equal whenever they are: 1.50 and 1.5 are one number."""
    if base_type(type_) == "numeric":
        return numbers.without_trailing_zeros(values)
    if type_ in FLOATS:  # by their bits, since libraries print floats in different ways
        wide = values.cast(pl.Float32).cast(pl.Float64) if type_ == "real" else values.cast(pl.Float64)
        return wide.reinterpret(dtype=pl.UInt64).cast(pl.String)
    return values


def _in_doubt(type_: str, style: Style) -> tuple[str, str] | None:
    """The pattern of the texts whose meaning depends on a choice that was not made, and the reason of their skips."""
    if base_type(type_) in NUMBERS and "decimal" in style.undecided:
        return ",[0-9]", "needs_decimal_option"
    if base_type(type_) in NUMBERS and style.refuses_codes:
        return f"{numbers.BARE_EXPONENT}|{numbers.ADDRESS}", "looks_like_a_code"
    if type_ in MOMENTS and "date_order" in style.undecided:
        return r"^\s*[0-9]{1,2}[./ -]+[0-9]{1,2}[./ -]+[0-9]", "needs_date_order_option"
    if type_ in MOMENTS and "century" in style.undecided:
        return r"^\s*\w{1,3}[./ -]+\w{1,9}[./ ,-]+[0-9]{2}\b", "needs_two_digit_years_option"
    return None


def _is_tidy(texts: pl.Series, type_: str) -> bool:
    """A quicker proof, where a type has one, that the texts are its values as they stand."""
    if type_ == "boolean":
        return ((texts == "true") | (texts == "false")).all()
    pattern = moments.TIDY.get(type_)
    return pattern is not None and all(part.str.contains(pattern).all() for part in (texts[:8], texts))


def _exact_pattern(type_: str, style: Style) -> str:
    if base_type(type_) in NUMBERS:
        return numbers.exact_pattern(type_, style.decimal)
    return _EXACT.get(type_, r"[^\s\S]")


def _tidy_exact(texts: pl.Series, type_: str) -> pl.Series:
    return moments.tidy_iso(texts, type_) if type_ in moments.ISO else texts


def _parse(odd: pl.Series, kind: str, type_: str, style: Style) -> pl.DataFrame:
    texts = tidied(odd) if kind in WRITTEN_KINDS else odd
    if base_type(type_) in NUMBERS:
        return numbers.parse_numbers(numbers.with_minus_in_front(texts) if style.negatives else texts, type_, style)
    texts = moments.with_full_times(texts) if style.short_times else texts
    stated = pl.lit(texts).is_not_null()
    if type_ in MOMENTS:
        stated &= ~pl.lit(texts).str.contains(moments.ZERO_DATE)
        parsed = moments.parse_moments(texts, type_, style)
        if kind == type_:  # a typed format may hold years that nobody writes
            far = pl.lit(texts).str.contains(_FAR_MOMENT)
            parsed = parsed.with_columns(value=pl.when(far).then(texts).otherwise("value"))
            stated &= ~far
    elif type_ == "time":
        parsed = moments.parse_times(texts)
    elif type_ == "interval":
        parsed = _parse_intervals(texts)
    else:
        lower = texts.str.to_lowercase()
        if type_ == "boolean":
            value = pl.lit(lower.replace_strict(BOOLEANS, default=None, return_dtype=pl.String))
        else:
            value = pl.when(lower.str.contains(_UUID)).then(lower.str.replace(_UUID, "$1-$2-$3-$4-$5"))
        parsed = pl.select(value=value, reason=pl.when(value.is_null()).then(pl.lit(f"not_a_{type_}")))
    return parsed.with_columns(reason=pl.when(stated).then("reason"))


def _parse_intervals(texts: pl.Series) -> pl.DataFrame:
    sound = texts.str.contains(_INTERVAL) & ~texts.str.contains("[PT]$")
    cut = pl.when(texts.str.contains(r"\.[0-9]{6}0*[1-9]")).then(pl.lit(moments.CUT))
    rounded = texts.str.contains(r"[0-9]{10}\.0*[1-9]")  # PostgreSQL reads these seconds through a float
    return pl.select(
        value=pl.when(sound & ~rounded).then(texts.str.replace(r"(\.[0-9]{6})[0-9]+", "$1")),
        reason=pl.when(~sound).then(pl.lit("not_an_interval")).when(rounded).then(pl.lit("inexact")).otherwise(cut),
    )


def _to_text(texts: pl.Series, kind: str) -> Cast:
    if kind == "bytea":
        decoded = _each(texts, lambda text: bytes.fromhex(text[2:]).decode(), "not_text")
        return refuse(decoded, decoded.values.str.contains("\0", literal=True), "nul_character")
    if "\0" not in texts.str.join("")[0]:  # one search of the column is several times as quick as one of each value
        return Cast(texts)
    return refuse(Cast(texts), texts.str.contains("\0", literal=True), "nul_character")


def _to_json(texts: pl.Series, kind: str) -> Cast:
    if kind in ("jsonb", "boolean"):
        written = Cast(texts)
    elif base_type(kind) in NUMBERS:
        written = _each(texts, lambda text: jsontext.dumps(jsontext.Number(text)), "not_json")
    elif kind == UNTYPED:
        written = _each(texts, _json_or_string, "not_json")
    else:
        written = _each(texts, jsontext.dumps, "not_json")
    return refuse(written, written.values.str.contains(_ESCAPED_NUL), "nul_character")


def _json_or_string(text: str) -> str:
    """Untyped text is JSON if it opens like an object or an array, and otherwise a string."""
    return jsontext.dumps(jsontext.loads(text) if text.lstrip()[:1] in ("{", "[") else text).encode().decode()


def _each(texts: pl.Series, convert: Callable[[str], str], reason: str) -> Cast:
    values: list[str | None] = []
    reasons: list[str | None] = []
    for text in texts:
        value = fault = None
        try:
            value = None if text is None else convert(text)
        except ValueError as error:
            fault = error.args[0] if isinstance(error, jsontext.UnstorableError) else reason
        values.append(value)
        reasons.append(fault)
    return Cast(pl.Series(values, dtype=pl.String), pl.Series(reasons, dtype=pl.String))


def refuse(cast: Cast, faulty: pl.Series, reason: str) -> Cast:
    """Take the faulty values out, with this reason."""
    if not faulty.any():
        return cast
    faulty = faulty.fill_null(False)
    reasons = no_texts(len(faulty)) if cast.reasons is None else cast.reasons
    return Cast(cast.values.set(faulty, None), reasons.set(faulty, reason))
