"""The details of a spelling that speak for or against reading it as a number or a date. `inference` weighs them."""

import polars as pl

from intakt.schema import numbers

_TEXT, _WRITTEN = pl.col("text"), pl.col("written")
_MARK = r"[.,'’ \u00a0\u2009\u202f]"
_TRIPLE = "[1-9][0-9]{2}"
_PAIR = r"^([1-9][0-9]?),([1-9][0-9]?)$"


def _is(pattern: str) -> pl.Expr:
    return _TEXT.str.contains(pattern)


OF_DECIMALS = {"one_decimal": _is("^[0-9]+[.,][0-9]$"), "last_zero": _is(r"^[0-9]+(?:\.[0-9]*[1-9]0+|,[1-9]0)$")}


def _of_numbers() -> dict[str, pl.Expr]:
    """`written` is a number as it came, and `text` the same with any minus sign in front."""
    is_negative, is_address = _WRITTEN != _TEXT, _is(numbers.ADDRESS)
    is_pair = (_TEXT.str.extract(_PAIR, 1).cast(pl.Int8) < _TEXT.str.extract(_PAIR, 2).cast(pl.Int8)).fill_null(False)
    is_triples = _is(rf"^{_TRIPLE}(?:(?:{_MARK}{_TRIPLE})+|(?: [0-9]{{3}}){{2,}})$") & ~_is(" 000")
    has_thousands = _is(rf"^[^.,]*[0-9]{_MARK}[0-9]{{3}}(?:$|{_MARK})") & ~_is(r"^-?0") & ~_is(numbers.PLAIN)
    return {
        "respelled": ~_WRITTEN.str.contains(numbers.PLAIN),
        "infinite": _is(numbers.INFINITE),
        "exponent": _is(numbers.BARE_EXPONENT),
        "sure_exponent": _is("[0-9][eE]") & ~_is(numbers.BARE_EXPONENT),
        "address": is_address,
        # Amounts soon have a first group that is shorter, a group that starts with a zero, or decimals.
        "triples": is_triples & (_is(f"{_MARK}.*{_MARK}") | ~_is("[.,]")),
        "two_triples": is_triples & _is("^[0-9]+,[0-9]+$"),
        "sure_thousands": has_thousands & ~is_triples & ~is_address,
        "millions": _is(r"^-?[0-9]{1,2}(?:(?:,[0-9]{3}){2}|(?:\.[0-9]{3}){2})$"),
        "pair": is_pair,
        "pair_not_half": is_pair & ~_is(",50?$"),
        "sure_comma": (pl.col("shape") == "comma") & _is(",") & ~is_pair,
        "negative": is_negative,
        "sure_negative": is_negative & _is(_MARK),
        "large_negative": is_negative & _is("^-[0-9](?:[0-9]|.[0-9]{3}\\b)"),
        "positive": ~_is("^[-−]"),
        "minus": _WRITTEN.str.contains("^[-−]"),
        **OF_DECIMALS,
    }


def _of_dates() -> dict[str, pl.Expr]:
    """Over the parts that `moments.split_moments` gives."""
    has_name = pl.col("a_month").is_not_null() | pl.col("b_month").is_not_null()
    is_short = (pl.col("a").str.len_bytes() != 4) & (pl.col("c").str.len_bytes() == 2)
    is_bare = is_short & ~has_name & pl.col("hour").is_null()
    is_bare_offset = _is(r" [0-9]{1,2}:[0-9]{2} ?-[0-9]{2}:[0-9]{2}$")
    return {
        "short_year": is_bare,
        "three_pairs": is_bare & (pl.col("gap") != "/"),
        "dotted_date": (pl.col("gap") == ".") & pl.col("hour").is_null(),
        "sure_date": ~is_bare,
        "bare_offset": is_bare_offset,
        "span": is_bare_offset & (pl.col("zone").str.slice(1) > pl.col("clock").str.slice(0, 5)),
        "sure_offset": pl.col("zone").is_not_null() & ~is_bare_offset,
    }


OF_NUMBERS, OF_DATES = _of_numbers(), _of_dates()
OF_PLAIN_NUMBERS = {"positive": _is("^[0-9]"), "minus": _is(r"^-[0-9]")}
OF_NESTED = {"array": _TEXT.str.starts_with("["), "objects": _TEXT.str.starts_with("[{")}
OF_DOTTED = {"round_thousands": _is(r"^-?[0-9]{1,3}\.[0-9]00$")}
