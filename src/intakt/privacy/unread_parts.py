"""Looks for forgotten subjects in what a load does not read of a file, such as its other sheets.

Only keyed hashes of their values are known, so each word and cell of the file is hashed.
"""

from collections import deque
from collections.abc import Iterable
from itertools import islice

import polars as pl

from intakt.errors import InputError
from intakt.formats.archived import opened
from intakt.formats.base import Content
from intakt.formats.choose import DELIMITED, choose_format
from intakt.formats.delimited.reader import layout_of
from intakt.privacy.matching import ADDRESS, names_subject
from intakt.privacy.mentions import CELL, SHORTEST, WORD, is_opaque, is_telling, texts_in, without_suffix
from intakt.privacy.parsings import Parsing

_WITH_UNREAD_PARTS = ("xlsx", "xls", "zip", "tar", "xml", "json")
_WITH_FOOTER = ("parquet", "orc")
_LONGEST = 256
_ESCAPED_AT = dict.fromkeys(["\\u0040", "&#64;", "&#x40;", "%40"], "@")


def may_name_a_subject(parsing: Parsing, naming: pl.Series, key: str, *, is_unreadable: bool) -> bool:
    """`naming` are the digests of their values. A short one would match by chance."""
    content, stand_in = opened(parsing.archive, parsing.delivery.sha256, parsing.dataset)
    if stand_in or parsing.instructions.is_replica:
        return False
    if is_unreadable and is_opaque(content):
        return True
    for texts in texts_in(content, _LONGEST) if is_unreadable else _unread(parsing, content):
        texts = texts.unique().str.replace_many(_ESCAPED_AT)
        words = pl.concat([texts.str.extract_all(each).explode() for each in (CELL, WORD, ADDRESS)])
        words = words.filter(words.str.len_bytes().is_between(SHORTEST, _LONGEST))
        addresses = words.filter(words.str.contains("@", literal=True)).str.to_lowercase()
        words = pl.concat([words, addresses, without_suffix(addresses)]).unique()
        if any(map(is_telling, words.filter(names_subject(words, naming, key)))):
            return True
    return False


def _unread(parsing: Parsing, content: Content) -> Iterable[pl.Series]:
    """The pieces of the file in which such parts may lie. Delimited text has only a title, unless options say more."""
    pieces = texts_in(content, _LONGEST)
    try:
        choose_format(content, reading := parsing.reading())
        if reading.options.format in DELIMITED:
            layout_of(content, reading)
    except InputError:
        return pieces
    with content.open() as stream:
        is_array = stream.read(_LONGEST).lstrip().startswith(b"[")
    options = reading.options
    if options.first_data_line or options.last_data_line or (options.format in _WITH_UNREAD_PARTS and not is_array):
        return pieces
    if options.format in _WITH_FOOTER:
        return deque(pieces, maxlen=2)
    return islice(pieces, int((options.header_line or 0) > 1 or options.format == "avro"))
