"""The hash that stands for a masked or forgotten value. This is a stored format.

It is 24 hex digits of the text's HMAC-SHA256, and then 8 of their own SHA-256. By those a hash is known as one, and is
never hashed again.
"""

from collections.abc import Callable

import polars as pl
import polars_hash

Key = Callable[[], str]
"""Asked only when there is something to hash."""


def keyed(texts: pl.Series, key: str) -> pl.Series:
    digest = polars_hash.CryptographicHashingNameSpace(pl.lit(texts.alias(""))).hmac_sha256(key=key).str.head(24)
    return pl.select(digest + _check(digest)).to_series()


def is_hashed(texts: pl.Series) -> pl.Series:
    """Null where a text is."""
    has_form = texts.str.contains("^[0-9a-f]{32}$")
    if not has_form.any():
        return has_form
    return has_form & (pl.select(_check(pl.lit(texts.alias("")).str.head(24))).to_series() == texts.str.tail(8))


def hashed(texts: pl.Series, key: Key) -> pl.Series:
    """Spaces around a text do not count, and an empty one is NULL. Nor does the .0 that pandas gives whole numbers."""
    texts = texts.str.strip_chars()
    if texts.str.ends_with(".0").any():
        texts = texts.str.replace(r"^(-?[0-9]+)\.0$", "${1}")
    texts = texts.set((texts == "").fill_null(False), None)
    done = is_hashed(texts).fill_null(True)
    return texts if done.all() else texts.zip_with(done, keyed(texts, key()))


def _check(digest: pl.Expr) -> pl.Expr:
    check: pl.Expr = polars_hash.CryptographicHashingNameSpace(digest).sha2_256().str.head(8)
    return check
