"""What a tap says of its streams, and the catalog that chooses among them."""

import json
import re
from collections.abc import Generator, Iterable
from contextlib import closing
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any

from intakt.errors import UsageError
from intakt.exact_json import to_json
from intakt.sources.singer.process import Tap, TapError
from intakt.sources.singer.secrets import Secrets
from intakt.sources.singer.settings import SingerSettings

_NO_SUCH_FLAG = re.compile(r"(?:unrecognized|unknown|no such|invalid) (?:argument|option|flag)", re.IGNORECASE)


class Catalog:
    """It is empty for a tap that cannot discover."""

    def __init__(self, source: SingerSettings, entries: list[dict[str, Any]]) -> None:
        self._source, self._entries = source, entries
        for pattern in (*source.streams, *source.full_table, *source.replication_keys) if entries else ():
            if not any(_matches([pattern], _names(entry)) for entry in entries):
                known = ", ".join(sorted(_names(entry)[0] for entry in entries))
                raise UsageError(f"the tap has no stream {pattern!r}. Choose from: {known[:2000]}.")
        for entry in entries:
            self._choose(entry)

    @property
    def content(self) -> bytes | None:
        return to_json({"streams": self._entries}) if self._entries else None

    @property
    def chosen(self) -> list[str]:
        return [_names(entry)[0] for entry in self._entries if entry["schema"]["selected"]]

    @property
    def has_incremental(self) -> bool:
        return not all(map(self.is_full_table, self.chosen))

    def names_of(self, stream: str) -> list[str]:
        """A tap may call a stream by one name in its messages, and by another in its state."""
        return _names(entry) if (entry := self._entry(stream)) else [stream]

    def is_chosen(self, stream: str) -> bool:
        return _matches(self._source.streams, self.names_of(stream))

    def is_full_table(self, stream: str) -> bool:
        """A child stream has only the children of the parents that a run gives."""
        if _matches(self._source.full_table, self.names_of(stream)):
            return True
        if not (entry := self._entry(stream)) or (about := _about(entry)).get("replication-method") != "FULL_TABLE":
            return False
        return not (parent := about.get("parent-tap-stream-id")) or (parent != stream and self.is_full_table(parent))

    def _entry(self, stream: str) -> dict[str, Any] | None:
        """A tap of a database calls the table `users` of the schema `public` also `public-users`."""
        return next((each for at in (0, -1) for each in self._entries if _names(each)[at] == stream), None)

    def _choose(self, entry: dict[str, Any]) -> None:
        about, names = _about(entry), _names(entry)
        about["selected"] = entry.setdefault("schema", {})["selected"] = _matches(self._source.streams, names)
        for each in entry["metadata"]:
            if each.get("breadcrumb") and each.setdefault("metadata", {}).get("inclusion") != "unsupported":
                each["metadata"]["selected"] = True
        keys = self._source.replication_keys
        if key := next((keys[name] for name in names if name in keys), None):
            about["replication-key"] = entry["replication_key"] = key
            method: Any = "INCREMENTAL"
        else:
            method = (
                about.get("forced-replication-method")
                or about.get("replication-method")
                or entry.get("replication_method")
            )
        has_key = about.get("valid-replication-keys") or about.get("replication-key") or entry.get("replication_key")
        if not method and about.get("is-view") is not None:  # a tap of a database wants to be told
            method = "FULL_TABLE"
        if isinstance(method, str) and method:
            about["replication-method"] = entry["replication_method"] = method.upper()
        elif has_key:
            about["replication-method"] = "INCREMENTAL"


def discovered(source: SingerSettings, secrets: Secrets) -> Generator[None, None, Catalog]:
    lines: list[bytes] = []
    with closing(Tap(source, secrets, ["--discover"], {})) as tap:
        while not tap.has_ended:
            lines += tap.lines(0.1)
            if (
                lines
                and re.match(rb'\s*\{.*"type"\s*:\s*"(?:SCHEMA|RECORD|STATE)"', lines[0])
                and b'"streams"' not in lines[0]
            ):
                return Catalog(source, [])  # it took no notice of the flag
            yield
        try:
            tap.check()
        except TapError:
            if not _NO_SUCH_FLAG.search(tap.last_words):
                raise
    text = b"\n".join(lines)
    try:
        entries = json.loads(text, parse_float=Decimal)["streams"] if text.strip() else []
        return Catalog(source, entries)
    except (ValueError, TypeError, LookupError, AttributeError):
        raise TapError(f"the tap {tap.name} answered --discover with no catalog. Run it by hand to see why.") from None


def _names(entry: dict[str, Any]) -> list[str]:
    return [str(entry[part]) for part in ("tap_stream_id", "stream") if entry.get(part)]


def _about(entry: dict[str, Any]) -> dict[str, Any]:
    """The metadata of the stream as a whole."""
    metadata = entry["metadata"] = entry.get("metadata") or []
    if not (found := [each for each in metadata if not each.get("breadcrumb")]):
        metadata += (found := [{"breadcrumb": [], "metadata": {}}])
    about: dict[str, Any] = found[0].setdefault("metadata", {})
    return about


def _matches(patterns: Iterable[str], names: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)
