"""Folders such as `year=2024/shop=north/`, in which Hive and Spark keep the values that their files leave out."""

import re
from urllib.parse import unquote

_FOLDER = re.compile(r"([^\W\d][\w .%-]*)=(.*)")
_NULL = ("", "__HIVE_DEFAULT_PARTITION__")


def partition_values(path: str) -> dict[str, str | None]:
    folders = filter(None, map(_FOLDER.fullmatch, path.split("/")[:-1]))
    return {unquote(folder[1]): None if folder[2] in _NULL else unquote(folder[2]) for folder in folders}


def in_other_partitions(path: str, other: str) -> bool:
    """Equal bytes are then other data. A file that was moved out of such folders is still the same file."""
    theirs = partition_values(other)
    return any(theirs.get(name, value) != value for name, value in partition_values(path).items())
