"""One run of a tap: sorts its messages, and says which records and which state may commit together.

Records with a key commit with the STATE that follows them. The others wait for the run's good end: a full table, since
only then is it a snapshot, and a stream with no key, since a tap that resumes may send records again.
"""

import json
from contextlib import nullcontext
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from typing import IO, Any
from uuid import uuid4

import msgspec
from msgspec import Raw, Struct

from intakt.errors import InputError
from intakt.exact_json import to_json
from intakt.formats.singer import SUFFIX
from intakt.schema.names import snake_case
from intakt.sources.base import STREAM, File, Move, Stream
from intakt.sources.singer.catalog import Catalog
from intakt.sources.singer.secrets import Secrets
from intakt.sources.singer.spool import Memory, Spool

STATE = "state"
"""The cursor that has the tap's state."""
_NO_PLACE = ("version", "last_replication_method", "initial_full_table_complete")


class _Message(Struct):
    type: str
    stream: str = ""
    record: Raw = Raw(b"null")
    value: Raw = Raw(b"null")
    version: int | None = None
    key_properties: list[str] | str | None = None
    bookmark_properties: list[str] | str | None = None


_DECODER = msgspec.json.Decoder(_Message)


class Run:
    def __init__(self, catalog: Catalog, secrets: Secrets, cursors: dict[str, str]) -> None:
        self._catalog, self._secrets, self._cursors = catalog, secrets, dict(cursors)
        self._spools: dict[str, Spool | None] = {}
        self._is_full: dict[str, bool] = {}
        self._taken: list[IO[bytes]] = []
        self._state: Any = None
        self._has_new_state = False
        self.notices: dict[str, None] = {}
        lost = [name.removeprefix(STREAM) for name, text in cursors.items() if name.startswith(STREAM) and not text]
        stored = json.loads(cursors.get(STATE, "null"), parse_float=Decimal)
        self._first_state = self._with_bookmarks(stored, None, lost) if lost else stored

    @property
    def state_for_tap(self) -> bytes | None:
        state = self._first_state
        return self._secrets.restored(to_json(state).decode()).encode() if state else None

    @property
    def has_streams(self) -> bool:
        """Whether the tap has named one, now or in an earlier run."""
        return bool(self._open()) or any(name.startswith(STREAM) for name in self._cursors)

    @property
    def covered_bytes(self) -> int:
        return sum(spool.covered for spool in self._open() if not self._waits(spool))

    @property
    def can_checkpoint(self) -> bool:
        """The state must not claim records that wait. Only a full table's bookmark can be put back without harm."""
        waiting = [spool for spool in self._open() if self._waits(spool) and spool.size]
        can_put_back = _bookmarks(self._state) is not None and all(self._is_full[each.name] for each in waiting)
        return self._has_new_state and (can_put_back or not waiting)

    def add(self, line: bytes) -> None:
        if not line.lstrip().startswith(b"{"):
            if line.strip():
                self.notices["the tap printed lines that are no messages, which were left out"] = None
            return
        message = _decoded(hidden := self._secrets.hidden(line))
        kind, spool = message.type.upper(), self._spool(message.stream)
        if kind == "RECORD" and spool:
            if hidden != line:
                self.notices[f"records of {spool.name} held a credential of the tap, which was taken out"] = None
            may_repeat = not spool.key and not self._is_full[spool.name]
            spool.add_record(hidden + b"\n", bytes(message.record), message.version, may_repeat=may_repeat)
        elif kind == "SCHEMA" and spool:
            bookmarks = _listed(message.bookmark_properties)
            spool.add_schema(hidden + b"\n", _listed(message.key_properties), bookmarks[0] if bookmarks else None)
        elif kind == "ACTIVATE_VERSION" and spool:
            spool.activated = message.version
        elif kind == "STATE":
            self._state, self._has_new_state = json.loads(bytes(message.value), parse_float=Decimal), True
            for each in self._open():
                each.cover()
        elif kind == "BATCH":
            raise InputError("the tap sends its records in BATCH files. Take `batch_config` out of its `config`.")

    def checkpoint(self) -> tuple[list[File], dict[str, Move]]:
        waiting = [spool.name for spool in self._open() if self._waits(spool)]
        state = (waiting and self._with_bookmarks(self._state, self._first_state, waiting)) or self._state
        ready = [spool for spool in self._open() if spool.covered and not self._waits(spool)]
        return self._commit(dict.fromkeys(ready, False), state)

    def ending(self) -> tuple[list[File], dict[str, Move]]:
        """Once the tap has run to its end."""
        news = {}
        for spool in self._open():
            spool.cover()
            is_whole = self._is_whole(spool)
            has_news = spool.size or (spool.has_new_schema and not spool.is_handed_in)
            if spool.digest != spool.memory.digest if is_whole else has_news:
                news[spool] = is_whole
        return self._commit(news, self._state)

    def release(self) -> None:
        """The files that were handed in."""
        while self._taken:
            self._taken.pop().close()

    def close(self) -> None:
        self.release()
        for spool in self._open():
            spool.close()

    def _commit(self, spools: dict[Spool, bool], state: Any) -> tuple[list[File], dict[str, Move]]:
        files, after = [], {STATE: to_json(self._first_state if state is None else state).decode()}
        for spool, is_whole in spools.items():
            self._taken.append(taken := spool.take())
            name = f"{snake_case(spool.name)}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z{SUFFIX}"
            stream = Stream(spool.name, spool.key, is_whole)
            files.append(File(name, partial(nullcontext[IO[bytes]], taken), uuid4().hex, stream=stream))
            after[STREAM + spool.name] = msgspec.json.encode(spool.remembered(is_whole=is_whole)).decode()
        moves = {
            name: Move(self._cursors.get(name), text) for name, text in after.items() if self._cursors.get(name) != text
        }
        self._cursors, self._has_new_state = self._cursors | after, False
        return files, moves

    def _spool(self, stream: str) -> Spool | None:
        """None for a stream that is not chosen."""
        if stream not in self._spools:
            twins = [each.name for each in self._open() if snake_case(each.name) == snake_case(stream)]
            if twins and self._catalog.is_chosen(stream):
                raise InputError(f"the streams {twins[0]} and {stream} would share a dataset. Choose one in `streams`.")
            memory = msgspec.json.decode(self._cursors.get(STREAM + stream) or "{}", type=Memory)
            self._spools[stream] = Spool(stream, memory) if stream and self._catalog.is_chosen(stream) else None
            self._is_full[stream] = self._catalog.is_full_table(stream)
        return self._spools[stream]

    def _open(self) -> list[Spool]:
        return [spool for spool in self._spools.values() if spool]

    def _waits(self, spool: Spool) -> bool:
        return (
            self._is_full[spool.name] or not spool.key or (self._has_new_version(spool) and not self._catalog.content)
        )

    def _has_new_version(self, spool: Spool) -> bool:
        return bool(spool.versions - {None, spool.memory.version}) or spool.activated not in (
            None,
            spool.memory.version,
        )

    def _is_whole(self, spool: Spool) -> bool:
        if spool.is_handed_in:
            return False
        if not self._is_full[spool.name]:
            is_activated = spool.activated is not None and spool.versions <= {spool.activated}
            return bool(spool.key) and is_activated and self._has_new_version(spool) and not self._has_resumed(spool)
        # With partitions, it is a child whose parent may be read incrementally.
        is_child = self._catalog.has_incremental and any("partitions" in each for each in self._own(self._state, spool))
        return not spool.key or not (is_child or self._has_resumed(spool))

    def _has_resumed(self, spool: Spool) -> bool:
        """Whether the tap was told of a place in the stream."""
        own = self._own(self._first_state, spool)
        return any(
            value not in (None, "", {}, [])
            for each in own
            for name, value in each.items()
            if name not in (*_NO_PLACE, "partitions")
        )

    def _own(self, state: Any, spool: Spool) -> list[dict[str, Any]]:
        found = [(_bookmarks(state) or {}).get(name) for name in self._catalog.names_of(spool.name)]
        return [each if isinstance(each, dict) else {"place": each} for each in found if each is not None]

    def _with_bookmarks(self, state: Any, other: Any, streams: list[str]) -> Any:
        """The state with these streams' bookmarks as the other has them. None if it has no bookmarks to tell apart."""
        if (bookmarks := _bookmarks(state)) is None:
            return None
        names, theirs = {name for stream in streams for name in self._catalog.names_of(stream)}, _bookmarks(other) or {}
        bookmarks = {name: each for name, each in bookmarks.items() if name not in names}
        bookmarks |= {name: theirs[name] for name in names & theirs.keys()}
        # With `currently_syncing`, a tap may leave out the streams that came before that one.
        return {**{name: each for name, each in state.items() if name != "currently_syncing"}, "bookmarks": bookmarks}


def _bookmarks(state: Any) -> dict[str, Any] | None:
    return state["bookmarks"] if isinstance(state, dict) and isinstance(state.get("bookmarks"), dict) else None


def _listed(names: list[str] | str | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


def _decoded(line: bytes) -> _Message:
    try:
        return _DECODER.decode(line)
    except msgspec.DecodeError:
        try:  # Python's own JSON has NaN
            return _DECODER.decode(to_json(json.loads(line, parse_float=Decimal)))
        except (ValueError, RecursionError):
            raise InputError("the tap wrote a message that is cut short, or is not Singer's. Run it by hand.") from None
