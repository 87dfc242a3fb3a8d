"""Turns the messages of `pgoutput`, in its first protocol, into the changes of a delivery.

That protocol sends only committed transactions, each whole and in the order of their commits. So the position of a
commit orders them, and those of their rows are never looked at.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from struct import Struct

from intakt.errors import IntaktError
from intakt.formats.replica import file
from intakt.formats.replica.file import Writer
from intakt.sources.replica.postgres.audit import Checksums
from intakt.sources.replica.postgres.catalog import INSERTS, SourceTable

_DATA, _BEGIN, _COMMIT, _RELATION, _INSERT, _UPDATE, _DELETE, _TRUNCATE = b"wBCRIUDT"
_WITHHELD = ord("?")  # in place of a change, from `filtered_stream.sql`
_TEXT, _NULL_VALUE, _NEW, _WHOLE_OLD, _FULL = b"tnNOf"
_KIND = 25  # where a message starts, after the header of the replication protocol
_NULL, _UNCHANGED = b"\0", b"\0\0"  # no text has a NUL
_needs_escapes = re.compile(rb"[\\\n\r\x08\x0b\x0c]").search
_number = Struct(">I").unpack_from
_keepalive, _begin, _commit = Struct(">Qq?").unpack_from, Struct(">QqI").unpack_from, Struct(">Qq").unpack_from
_sent_at, _column_type = Struct(">q").unpack_from, Struct(">Ii").unpack_from


@dataclass(frozen=True, slots=True)
class _Relation:
    name: str
    table: file.Table
    chosen: Callable[[list[bytes]], Sequence[bytes]] | None
    """Picks the table's columns from those that are sent, unless they are just the same."""
    key: list[int]
    has_checksum: bool
    is_inspected: bool


Commit = tuple[int, int]
"""Where a transaction ends in the log, and when it committed."""


class Decoder:
    def __init__(
        self, tables: Mapping[str, SourceTable], checksums: Checksums, position: int, last_commit: Commit
    ) -> None:
        self.writer, self._checksums, self.last_commit = Writer(), checksums, last_commit
        self.position = position
        """Every transaction that committed before it is in the writer, or in an earlier one."""
        self.is_in_transaction = self.is_awaited = False
        self.lag = 0.0
        """How many seconds after its commit the last transaction was sent. 0 once there is no other."""
        self.stale: set[str] = set()
        """The tables that the log cannot bring up to date. Their changes are left out."""
        self.named: dict[tuple[str, int], set[bytes]] = {}
        """By table and column, the names of objects that have come as values. Whoever checks them takes them out."""
        self.tables = tables
        self._names = {leaf.oid: name for name, table in tables.items() for leaf in table.leaves}
        self._relations: dict[int, _Relation] = {}

    def fresh_tables(self) -> list[SourceTable]:
        return [table for name, table in self.tables.items() if name not in self.stale]

    def mark_stale(self, names: Iterable[str]) -> None:
        self.stale.update(names)
        self._relations = {oid: each for oid, each in self._relations.items() if each.name not in self.stale}

    def take(self, messages: Iterable[bytes], *, until: int | None = None, enough: int | None = None) -> None:
        """Stop between two transactions once the position is `enough`.

        With `until`, take no transaction that commits there or later. The stream is then of no more use.
        It also stops where an audit ends, which is ahead of the first change of a transaction.
        """
        enough = enough if until is None else until
        for message in messages:
            if message[0] != _DATA:
                self._keepalive(message)
            elif (kind := message[_KIND]) in (_UPDATE, _INSERT, _DELETE):
                if relation := self._relations.get(_number(message, _KIND + 1)[0]):
                    self._change(kind, relation, message)
                continue
            elif kind == _BEGIN:
                commit, _, xid = _begin(message, _KIND + 1)
                if until is not None and commit >= until:
                    self.position = until
                    return
                self.is_in_transaction = True
                if self._checksums.begin(xid):
                    return
            elif kind == _COMMIT:
                self.position, committed_at = self.last_commit = _commit(message, _KIND + 10)
                self.is_in_transaction, self.lag = False, max(_sent_at(message, 17)[0] - committed_at, 0) / 1e6
            elif kind == _RELATION:
                self._describe(message)
            elif kind == _TRUNCATE:
                count = _number(message, _KIND + 1)[0]
                self._truncate({_number(message, _KIND + 6 + 4 * number)[0] for number in range(count)})
            elif kind == _WITHHELD:
                self.mark_stale([self._names[_number(message, _KIND + 1)[0]]])
            if not self.is_in_transaction and enough is not None and self.position >= enough:
                return

    def _keepalive(self, message: bytes) -> None:
        sent, _, asks = _keepalive(message, 1)
        self.is_awaited |= asks
        if not self.is_in_transaction:
            self.position = max(self.position, sent)

    def _change(self, kind: int, relation: _Relation, message: bytes) -> None:
        rows, shape = self.writer.changes(relation.table), message[_KIND + 5]
        values, end = _values(message, _KIND + 6, relation)
        if relation.is_inspected:
            self._inspect(relation.name, values)
        if kind == _INSERT:
            rows.add(file.INSERT, line := _line(values))
            if relation.has_checksum:
                self._checksums.add(relation.name, line)
            return
        if kind == _DELETE:
            rows.add(file.DELETE, _line(values))
            return
        mark, key = file.UPDATE, relation.key
        if shape != _NEW:
            # The old key also comes when it is merely large. In the old row's other columns, NULL means "not sent".
            old, values = values, list(_values(message, end + 1, relation)[0])
            if relation.is_inspected:
                self._inspect(relation.name, values)
            for number in range(len(old)) if shape == _WHOLE_OLD else key:
                if values[number] is _UNCHANGED:
                    values[number] = old[number]
            if not key or any(old[number] != values[number] for number in key):
                rows.add(file.DELETE, _line(old))
                mark = file.MOVE
        if _UNCHANGED in values:
            rows.unchanged.update(lacking := [number for number, value in enumerate(values) if value is _UNCHANGED])
            if not key or not set(key).isdisjoint(lacking):
                self.mark_stale([relation.name])
        rows.add(mark, _line(values))

    def _inspect(self, name: str, values: Sequence[bytes]) -> None:
        for place, type_ in self.tables[name].naming.items():
            if values[place] in (_NULL, _UNCHANGED):
                continue
            if type_:
                self.named.setdefault((name, place), set()).add(values[place])
            else:  # to read a type of the source's own could run a domain's check, with the role's rights
                self.mark_stale([name])
        try:
            b"\t".join(values).decode()
        except UnicodeDecodeError:  # the copy names the row, unless it has been corrected since
            self.mark_stale([name])

    def _describe(self, message: bytes) -> None:
        """It has the columns as they were at this point of the log, which the catalog may no longer show."""
        oid = _number(message, _KIND + 1)[0]
        if (name := self._names.get(oid)) is None or name in self.stale:
            return
        at = message.index(0, message.index(0, _KIND + 5) + 1) + 1
        is_full, at = message[at] == _FULL, at + 3
        places, types, identity = dict[str, int](), {}, set()
        while at < len(message):
            end = message.index(0, at + 1)
            column = message[at + 1 : end].decode(errors="replace")
            places[column], types[column] = len(places), _column_type(message, end + 1)
            identity |= {column} if message[at] & 1 else set()
            at = end + 9
        known = self.tables[name]
        columns, key = [column.name for column in known.table.columns], known.table.key
        is_identified = known.sends == INSERTS or is_full or (key and identity.issuperset(key))
        # Names that were exchanged for a while leave no trace in the catalog.
        in_order = [column for leaf in known.leaves if leaf.oid == oid for column in leaf.columns if column in places]
        if tuple(map(types.get, columns)) != known.types or in_order != list(places) or not is_identified:
            self.mark_stale([name])
            return
        chosen = None if columns == list(places) else _picker([places[column] for column in columns])
        is_inspected = known.has_raw_text or bool(known.naming)
        self._relations[oid] = _Relation(
            name, known.table, chosen, [*map(columns.index, key)], known.sends == INSERTS, is_inspected
        )

    def _truncate(self, oids: set[int]) -> None:
        for name in {self._names[oid] for oid in oids if oid in self._names} - self.stale:
            known = self.tables[name]
            if oids.issuperset(leaf.oid for leaf in known.leaves):
                self.writer.changes(known.table).truncate()
                self._checksums.clear(name)
            else:  # nothing says which rows that partition had
                self.mark_stale([name])


def _picker(places: list[int]) -> Callable[[list[bytes]], Sequence[bytes]]:
    return itemgetter(*places) if len(places) > 1 else itemgetter(slice(places[0], places[0] + 1))


def _values(message: bytes, at: int, relation: _Relation) -> tuple[Sequence[bytes], int]:
    """A row, and where it ends."""
    values, count = [], message[at] << 8 | message[at + 1]
    at += 2
    for _ in range(count):
        if (kind := message[at]) == _TEXT:
            start = at + 5
            at = start + _number(message, at + 1)[0]
            values.append(message[start:at])
        else:
            values.append(_NULL if kind == _NULL_VALUE else _UNCHANGED)
            at += 1
    if at > len(message):
        raise IntaktError("its source sent a change that is cut short. Report this bug.")
    return relation.chosen(values) if relation.chosen else values, at


def _line(values: Sequence[bytes]) -> bytes:
    line = b"\t".join(values)
    if _needs_escapes(line) or line.count(b"\t") >= len(values):
        line = b"\t".join(map(file.escape, values))
    if 0 in line:
        line = line.replace(_UNCHANGED, file.UNCHANGED).replace(_NULL, file.NULL)
    return line + b"\n"
