"""Hands a replica's delivery to the engine. `formats/replica/file.py` says how one is made."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime

from intakt.formats.replica.file import FORMAT, Writer
from intakt.sources.base import File, Parcel


@dataclass(frozen=True, kw_only=True)
class ReplicaParcel(Parcel):
    lag: float | None = None
    """How many seconds ago the source made the last of these changes. 0 if it has no later one."""
    doing: str | None = None
    """In an empty parcel, the long work in which the reader has only halted, such as `copying orders`."""


def delivery_file(writer: Writer, feed: str) -> File:
    """It has a place of its own, since the same changes may rightly come again."""
    name = f"{feed}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z.{FORMAT}"
    return File(name, writer.open, place=secrets.token_urlsafe(12))
