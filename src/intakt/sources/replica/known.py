"""What a replica remembers of the tables that it has delivered, whether it follows or polls."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct

from intakt.formats.replica.file import Table

ORIGIN = "origin"
"""Only a feed that follows a log has this cursor."""
TABLE, POLLED = "table ", "polled "
"""With a table's name, the follower's and the poller's cursor that holds what is `Known` of it."""
Names = Mapping[tuple[str, str], str]
"""By schema and table, its name in a delivery."""


class Known(Struct, frozen=True, omit_defaults=True):
    schema: str
    name: str
    table: Table
    listed: tuple[str, ...]
    """The names of all its columns, also of those that are left out."""
    fallbacks: dict[str, str] = {}
    """The declared type of each column whose values decided its type. It keeps that type while they fit."""


def known_in(cursors: Mapping[str, str]) -> dict[str, Known]:
    """If the feed has followed its log since it last polled, that counts."""
    prefix = TABLE if ORIGIN in cursors else POLLED
    return {
        name.removeprefix(prefix): msgspec.json.decode(text, type=Known)
        for name, text in cursors.items()
        if name.startswith(prefix)
    }


def given_names(known: Mapping[str, Known]) -> Names:
    return {(each.schema, each.name): name for name, each in known.items()}
