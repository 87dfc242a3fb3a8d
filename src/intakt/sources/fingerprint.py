"""A hash of where a source reads, by which a feed is still known after it has been renamed."""

import hashlib
import re
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from intakt.errors import UsageError
from intakt.secret_values import Secret
from intakt.sources.base import Source

_LOGIN = re.compile(r"(?<=://).*@|(?:pass(?:word|wd)?|pwd|token|key|secret|sig)(?:=|%3D)[^&;\s]*", re.IGNORECASE)
_ON_THIS_HOST = re.compile(r"localhost|127\.0\.0\.1|::1|^/|:///|@/|host=(?:/|%2F)", re.IGNORECASE)


def fingerprint(source: Source, selection: str) -> str:
    """Numbers and switches only tune a source. No secret goes in, and of a secret address only its harmless part."""
    parts = [f"{name}={text}" for name, value in asdict(source).items() for text in _texts(name, value)]
    # The same path on another computer is another source.
    host = socket.gethostname() if any(_ON_THIS_HOST.search(part.partition("=")[2]) for part in parts) else ""
    return hashlib.sha256(repr([type(source).__name__, host, selection, parts]).encode()).hexdigest()[:32]


def _texts(name: str, value: Any) -> list[str]:
    if isinstance(value, Secret) and name == "url":
        with suppress(UsageError):  # the feed itself reports that
            return _texts(name, value.reveal())
    if isinstance(value, Path):
        return [str(value.absolute())]
    if isinstance(value, str) or (name == "port" and value):
        return [_LOGIN.sub("", str(value))]
    if isinstance(value, dict):
        return [f"{key}={text}" for key, each in value.items() for text in _texts(name, each) if name != "headers"]
    return [text for each in value for text in _texts(name, each)] if isinstance(value, list | tuple) else []
