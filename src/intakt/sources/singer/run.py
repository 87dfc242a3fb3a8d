"""One run of a tap: sorts its messages, and says which records and which state may commit together.

Records with a key commit with the STATE that follows them. The others wait for the run's good end: a full table, since
only then is it a snapshot, and a stream with no key, since a tap that resumes may send records again.
"""

import json
from collections.abc import Collection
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
from intakt.sources.singer.settings import SingerSettings
from intakt.sources.singer.spool import Memory, Spool
from intakt.sources.singer.state import bookmarks_of, has_bookmarks, has_place, with_bookmarks

STATE = "state"
"""The cursor that has the tap's state."""


class _Message(Struct):
    type: str
    stream: str = ""
    record: Raw = Raw(b"null")
    value: Raw = Raw(b"null")
    version: int | None = None
    key_properties: list[str] | str | None = None
    bookmark_properties: list[str] | str | None = None


_DECODER = msgspec.json.Decoder(_Message)


def first_state(catalog: Catalog, cursors: dict[str, str]) -> Any:
    """The stored state, less the bookmarks of full tables and of streams whose datasets are gone."""
    state = json.loads(cursors.get(STATE, "null"), parse_float=Decimal)
    lost = [name.removeprefix(STREAM) for name, text in cursors.items() if name.startswith(STREAM) and not text]
    if not has_bookmarks(state):
        return None if lost else state
    placed = [name for name, each in state["bookmarks"].items() if catalog.is_full_table(name) and has_place(each)]
    return with_bookmarks(state, [*placed, *(name for stream in lost for name in catalog.names_of(stream))], {})


class Run:
    def __init__(
        self,
        source: SingerSettings,
        catalog: Catalog,
        secrets: Secrets,
        cursors: dict[str, str],
        *,
        left_out: Collection[str],
        has_state: bool,
    ) -> None:
        """Without `has_state`, the tap is given none, and what it gives is not kept."""
        self._source, self._catalog, self._secrets, self._cursors = source, catalog, secrets, dict(cursors)
        self._left_out, self._has_state = left_out, has_state
        self._spools: dict[str, Spool | None] = {}
        self._is_full: dict[str, bool | None] = {}
        self._taken: list[IO[bytes]] = []
        self._first_state = first_state(catalog, cursors) if has_state else None
        self._state: Any = None
        self._has_new_state = False
        self.notices: dict[str, None] = {}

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
        can_put_back = has_bookmarks(self._state) and all(self._is_full[each.name] for each in waiting)
        return self._has_state and self._has_new_state and (can_put_back or not waiting)

    def add(self, line: bytes) -> None:
        if not line.lstrip().startswith(b"{"):
            if line.strip():
                self.notices["the tap printed lines that are no messages, which were left out"] = None
            return
        message = _decoded(hidden := self._secrets.hidden(line, is_data=True))
        kind, spool = message.type.upper(), self._spool(message.stream)
        if kind == "RECORD" and spool:
            if hidden != line:
                self.notices[f"records of {spool.name} held a credential of the tap, which was taken out"] = None
            if not self._is_repeat(spool, record := bytes(message.record)):
                spool.add_record(hidden + b"\n", record, message.version)
        elif kind == "SCHEMA" and spool:
            bookmarks = _listed(message.bookmark_properties or self._catalog.bookmark_field(spool.name))
            spool.add_schema(hidden + b"\n", _listed(message.key_properties), bookmarks[0] if bookmarks else None)
        elif kind == "ACTIVATE_VERSION" and spool:
            spool.activated = message.version
        elif kind == "STATE":
            value = self._secrets.hidden(bytes(message.value), is_data=False)
            self._state, self._has_new_state = json.loads(value, parse_float=Decimal), True
            for each in self._open():
                each.cover()
        elif kind == "BATCH":
            raise InputError("the tap sends its records in BATCH files. Take `batch_config` out of its `config`.")

    def checkpoint(self) -> tuple[list[File], dict[str, Move]]:
        waiting = [name for spool in self._open() if self._waits(spool) for name in self._catalog.names_of(spool.name)]
        state = with_bookmarks(self._state, waiting, bookmarks_of(self._first_state, waiting))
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
        files, after = [], {}
        if self._has_state:
            after[STATE] = to_json(self._first_state if state is None else state).decode()
        for spool, is_whole in spools.items():
            self._taken.append(taken := spool.take())
            name = f"{snake_case(spool.name)}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z{SUFFIX}"
            stream = Stream(spool.name, spool.key, is_whole, spool.bookmark_field)
            files.append(File(name, partial(_as_it_is, taken), uuid4().hex, stream=stream))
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
            is_chosen = self._catalog.is_chosen(stream) and self._catalog.names_of(stream)[0] not in self._left_out
            is_chosen &= self._has_state or self._catalog.is_listed(stream)
            if twins and is_chosen:
                raise InputError(f"the streams {twins[0]} and {stream} would share a dataset. Choose one in `streams`.")
            memory = msgspec.json.decode(self._cursors.get(STREAM + stream) or "{}", type=Memory)
            self._spools[stream] = Spool(stream, memory) if stream and is_chosen else None
            self._is_full[stream] = self._catalog.is_full_table(stream)
        return self._spools[stream]

    def _open(self) -> list[Spool]:
        return [spool for spool in self._spools.values() if spool]

    def _is_repeat(self, spool: Spool, record: bytes) -> bool:
        if spool.key or self._is_full[spool.name] or self._source.repeats == "keep":
            return False
        if not spool.is_repeat(record) or self._is_stateless(spool):
            return False
        if not (spool.bookmark_field or self._source.repeats):
            raise InputError(
                f"the stream {spool.name} has no key, and a record of it equals an earlier one. If each run gives all "
                "of it, name it in `full_table`, for a new dataset. Otherwise add `repeats: drop` or `repeats: keep`."
            )
        return True

    def _waits(self, spool: Spool) -> bool:
        may_be_activated = self._is_full[spool.name] is None and self._has_new_version(spool)
        return bool(self._is_full[spool.name]) or not spool.key or self._is_stateless(spool) or may_be_activated

    def _is_stateless(self, spool: Spool) -> bool:
        """A stream that its catalog says nothing of is whole if the tap keeps no place at all."""
        is_open = self._is_full[spool.name] is None and self._catalog.is_listed(spool.name) and not spool.bookmark_field
        return is_open and not has_place(self._first_state) and not has_place(self._state)

    def _has_new_version(self, spool: Spool) -> bool:
        return bool(spool.versions - {None, spool.memory.version}) or spool.activated not in (
            None,
            spool.memory.version,
        )

    def _is_whole(self, spool: Spool) -> bool:
        if spool.is_handed_in:
            return False
        if self._is_full[spool.name] or self._is_stateless(spool):
            return True
        has_resumed = has_place(bookmarks_of(self._first_state, self._catalog.names_of(spool.name)))
        is_activated = spool.activated is not None and spool.versions <= {spool.activated}
        return bool(spool.key) and is_activated and self._has_new_version(spool) and not has_resumed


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


def _as_it_is(file: IO[bytes]) -> nullcontext[IO[bytes]]:
    return nullcontext(file)
