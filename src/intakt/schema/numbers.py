"""Numbers as people write them, turned into plain decimals without passing through a float."""

import struct
from decimal import Decimal

import polars as pl

from intakt import limits
from intakt.schema.options import DecimalMark, Style
from intakt.schema.types import FLOATS, INTEGER_BITS, precision_and_scale

PLAIN = r"^-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?$"
INFINITE = r"(?i)^[+-]?inf(?:inity)?$"
# Codes that would pass for numbers: 00417, and +31612345678.
PADDED = r"^[+\-−]?0[0-9]|^\+[0-9 ]{7,}$"
BARE_EXPONENT = r"^[0-9]+[eE][0-9]+$"  # as in the commit 7137e52
_OCTET = "(?:1[0-9]{2}|2[0-4][0-9]|25[0-5]|0[0-9]{2})"
ADDRESS = rf"^(?:[0-9]{{1,2}}|{_OCTET})(?:\.{_OCTET}){{3}}$"
_GROUPING = "'’ \u00a0\u2009\u202f"
_TEXT = pl.col("text")


def written_with(mark: DecimalMark) -> str:
    """The pattern of a number with this decimal mark, and the other one or a space between thousands."""
    other = "," if mark == "." else "."
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}{_GROUPING}][0-9]{{3}})+{lakhs}"
    return rf"^[+\-−]?(?:(?:{whole})(?:[{mark}][0-9]+)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?$"


def exact_pattern(type_: str, mark: DecimalMark = ".") -> str:
    """Texts that fit the type as they stand."""
    if type_ in INTEGER_BITS:
        return rf"^(?:0|-?[1-9][0-9]{{0,{len(str(2 ** (INTEGER_BITS[type_] - 1))) - 2}}})$"
    if type_ in FLOATS:
        whole, fraction = (3, 3) if type_ == "real" else (8, 7)
    else:
        precision, scale = precision_and_scale(type_) or (60, 30)
        whole, fraction = min(precision - scale, 30), min(scale, 30)
    leading = rf"|-?[1-9][0-9]{{0,{whole - 1}}}" if whole else ""
    if not fraction or mark != ".":
        return rf"^(?:0{leading})$"
    return rf"^(?:(?:0{leading})(?:\.[0-9]{{1,{fraction}}})?|-0\.[0-9]{{0,{fraction - 1}}}[1-9])$"


def with_minus_in_front(texts: pl.Series) -> pl.Series:
    """Bookkeepers write a negative number as (30.00) or 30,00-."""
    number = rf"[0-9.,][0-9.,{_GROUPING}]*?"
    return texts.str.replace(rf"^\( ?({number}) ?\)$|^({number}) ?[-−]$", "-${1}${2}")


def without_trailing_zeros(numbers: pl.Expr) -> pl.Expr:
    trimmed = numbers.str.strip_chars_end("0").str.strip_suffix(".")
    return pl.when(numbers.str.contains(".", literal=True)).then(trimmed).otherwise(numbers)


def parse_numbers(texts: pl.Series, type_: str, style: Style) -> pl.DataFrame:
    """A `value` or a `reason` for each text."""
    other = "," if style.decimal == "." else "."
    bare = (
        _TEXT.str.replace_all(rf"^\+|[{other}{_GROUPING}]", "")
        .str.replace_many(["−", ","], ["-", "."])
        .str.replace(r"^(-?)0*([0-9])", "$1$2")
        .str.replace(r"^(-?)\.", "${1}0.")
    )
    is_number = _TEXT.str.contains(written_with(style.decimal))
    is_code = is_number & _TEXT.str.contains(PADDED) & (not style.drop_leading_zeros)
    is_special = _TEXT.str.contains(INFINITE) | (_TEXT == "NaN")
    parsed = pl.DataFrame({"text": texts}).select(
        value=pl.when(is_special).then(_TEXT).when(is_number & ~is_code).then(bare),
        reason=pl.when(is_code)
        .then(pl.lit("leading_zeros"))
        .when(~is_number & ~is_special)
        .then(pl.lit("not_a_number")),
    )
    values, reasons = parsed.get_columns()
    doubtful = (~values.str.contains(exact_pattern(type_))).arg_true()
    if len(doubtful):
        fitted, faults = zip(*(_fit(text, type_) for text in values.gather(doubtful)), strict=True)
        values = values.scatter(doubtful, pl.Series(fitted, dtype=pl.String))
        reasons = reasons.scatter(doubtful, pl.Series(faults, dtype=pl.String))
    return pl.DataFrame([values, reasons])


def _fit(text: str, type_: str) -> tuple[str | None, str | None]:
    """Decide on one number that is long, special or written with an exponent."""
    exponent = text.lower().partition("e")[2].lstrip("+-0")
    if len(text) > limits.DIGITS or len(exponent) > 9 or int(exponent or 0) > limits.EXPONENT:
        return None, "out_of_range"
    number = Decimal(text)
    if not number.is_finite():
        return (str(number), None) if type_ in ("numeric", *FLOATS) else (None, "out_of_range")
    if type_ in FLOATS:
        return (text, None) if _survives_as_float(number, type_) else (None, "inexact")
    plain = format(number if number else number.copy_abs(), "f")
    whole, _, fraction = plain.partition(".")
    if bits := INTEGER_BITS.get(type_):
        if fraction.strip("0"):
            return None, "inexact"
        return (whole, None) if -(2 ** (bits - 1)) <= number < 2 ** (bits - 1) else (None, "out_of_range")
    if sized := precision_and_scale(type_):
        if len(fraction.rstrip("0")) > sized[1]:
            return None, "inexact"
        if len(whole.lstrip("-0")) > sized[0] - sized[1]:
            return None, "out_of_range"
    return plain, None


def _survives_as_float(number: Decimal, type_: str) -> bool:
    """Whether the nearest float gives back every digit that was written."""
    nearest = float(number)
    if type_ == "real":
        try:
            nearest = struct.unpack("<f", struct.pack("<f", nearest))[0]
        except OverflowError:
            return False
    elif Decimal(repr(nearest)) == number:  # the shortest spelling is not always the rounded one
        return True
    digits = "".join(map(str, number.as_tuple().digits)).rstrip("0")
    return Decimal(f"{nearest:.{max(len(digits) - 1, 0)}e}") == number
