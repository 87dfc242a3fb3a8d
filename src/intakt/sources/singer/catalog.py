"""What a tap says of its streams, and the catalog that chooses among them."""

import json
import re
from collections.abc import Collection, Generator, Iterable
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
        named = (*source.streams, *source.full_table, *source.incremental, *source.replication_keys)
        for pattern in named if entries else ():
            if not any(_matches([pattern], _names(entry)) for entry in entries):
                known = ", ".join(sorted(_names(entry)[0] for entry in entries))
                raise UsageError(f"the tap has no stream {pattern!r}. Choose from: {known[:2000]}.")
        for entry in entries:
            self._settle_method(entry)
        self.chosen = [_names(entry)[0] for entry in entries if _matches(source.streams, _names(entry))]

    def __bool__(self) -> bool:
        return bool(self._entries)

    def content(self, streams: Collection[str]) -> bytes | None:
        """With these streams selected, and all of their fields."""
        for entry in self._entries:
            _about(entry)["selected"] = entry.setdefault("schema", {})["selected"] = _names(entry)[0] in streams
            for each in entry["metadata"]:
                if each.get("breadcrumb") and each.setdefault("metadata", {}).get("inclusion") != "unsupported":
                    each["metadata"]["selected"] = True
        return to_json({"streams": self._entries}) if self._entries else None

    def names_of(self, stream: str) -> list[str]:
        """A tap may call a stream by one name in its messages, and by another in its state."""
        return _names(entry) if (entry := self._entry(stream)) else [stream]

    def is_chosen(self, stream: str) -> bool:
        return _matches(self._source.streams, self.names_of(stream))

    def is_full_table(self, stream: str) -> bool | None:
        """None if nobody says."""
        names = self.names_of(stream)
        if _matches((*self._source.full_table, *self._source.incremental), names):
            return not _matches(self._source.incremental, names)
        method = _about(entry).get("replication-method") if (entry := self._entry(stream)) else None
        return method == "FULL_TABLE" if method else None

    def is_listed(self, stream: str) -> bool:
        return self._entry(stream) is not None

    def may_be_child(self, stream: str) -> bool:
        """A child has only the children of the parents that a run gives. Meltano's SDK calls it a full table too."""
        if not (entry := self._entry(stream)) or not self.is_full_table(stream):
            return False
        about = _about(entry)
        is_meant = about.get("forced-replication-method") or _is_table(entry)
        return bool(about.get("parent-tap-stream-id")) or not is_meant

    def bookmark_field(self, stream: str) -> str | None:
        entry = self._entry(stream)
        return (_about(entry).get("replication-key") or entry.get("replication_key")) if entry else None

    def _entry(self, stream: str) -> dict[str, Any] | None:
        """A tap of a database calls the table `users` of the schema `public` also `public-users`."""
        return next((each for at in (0, -1) for each in self._entries if _names(each)[at] == stream), None)

    def _settle_method(self, entry: dict[str, Any]) -> None:
        about, keys = _about(entry), self._source.replication_keys
        stated = (
            about.get("forced-replication-method"),
            about.get("replication-method"),
            entry.get("replication_method"),
        )
        method = next((each.upper() for each in stated if isinstance(each, str) and each), None)
        if key := next((keys[name] for name in _names(entry) if name in keys), None):
            about["replication-key"] = entry["replication_key"] = key
            method = "INCREMENTAL"
        elif not method and (about.get("valid-replication-keys") or self.bookmark_field(_names(entry)[0])):
            method = "INCREMENTAL"
        elif not method and _is_table(entry):  # a tap of a database wants to be told
            method = "FULL_TABLE"
        if method:
            about["replication-method"] = entry["replication_method"] = method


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


def _is_table(entry: dict[str, Any]) -> bool:
    return bool(entry.get("table_name")) or "is-view" in _about(entry)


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
