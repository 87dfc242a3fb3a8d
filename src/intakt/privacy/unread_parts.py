"""Looks for forgotten subjects in what a load does not read of a file, such as its other sheets.

Only keyed hashes of their values are known, so each word and cell of the file is hashed.
"""

import polars as pl

from intakt.formats.archived import opened
from intakt.formats.choose import choose_format
from intakt.privacy.matching import names_subject
from intakt.privacy.mentions import CELL, SHORTEST, WORD, is_telling, texts_in
from intakt.privacy.parsings import Parsing

_WITH_UNREAD_PARTS = ("xlsx", "xls", "zip", "tar", "xml", "json")
_LONGEST = 256


def has_unread_parts(parsing: Parsing) -> bool:
    """Raise InputError if it is of no format."""
    content, stand_in = opened(parsing.archive, parsing.delivery.sha256, parsing.dataset)
    if stand_in or parsing.instructions.is_replica:
        return False
    choose_format(content, reading := parsing.reading())
    if (options := reading.options).header_line or options.first_data_line or options.last_data_line:
        return True
    with content.open() as stream:
        is_array = stream.read(_LONGEST).lstrip().startswith(b"[")
    return options.format in _WITH_UNREAD_PARTS and not is_array


def names_a_subject(parsing: Parsing, naming: pl.Series, key: str) -> bool:
    """`naming` are the digests of their values. A short one would match by chance."""
    content, _ = opened(parsing.archive, parsing.delivery.sha256, parsing.dataset)
    for texts in texts_in(content, _LONGEST):
        words = pl.concat([texts.unique().str.extract_all(each).explode() for each in (CELL, WORD)])
        words = words.filter(words.str.len_bytes().is_between(SHORTEST, _LONGEST))
        words = words.append(words.filter(words.str.contains("@", literal=True)).str.to_lowercase()).unique()
        if any(map(is_telling, words.filter(names_subject(words, naming, key)))):
            return True
    return False
