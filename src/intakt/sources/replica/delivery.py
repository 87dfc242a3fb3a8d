"""Hands a replica's delivery to the engine. `formats/replica/file.py` says how one is made."""

import secrets
from datetime import UTC, datetime

from intakt.formats.replica.file import FORMAT, Writer
from intakt.sources.base import File


def delivery_file(writer: Writer, feed: str) -> File:
    """It has a place of its own, since the same changes may rightly come again."""
    name = f"{feed}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z.{FORMAT}"
    return File(name, writer.open, place=secrets.token_urlsafe(12))
