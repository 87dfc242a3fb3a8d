"""Reads a tenant's journal as it is stored, and takes values out of it. Nothing else ever changes an entry."""

import json
from bisect import bisect_left
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

import msgspec
import polars as pl

from intakt import zstd
from intakt.archive.journal_files import journal_files
from intakt.archive.store import Store
from intakt.db.statements import Connection, Statements
from intakt.ledger.catalog import Tenant

SQL = Statements(__file__)
MOST_MARKS = 1000  # to look for more would take longer than decoding
Edit = Callable[[dict[str, Any]], bool]
"""Changes an entry's body in place, and returns whether it did."""
Marks = list[str] | None
"""Texts of which an entry's JSON must have one to be worth decoding. None is for all entries."""


def bodies(
    db: Connection, tenant: Tenant, since: datetime | None, marks: Marks = None
) -> Iterator[tuple[int, str, dict[str, Any]]]:
    """The id, kind and body of each entry from that moment on, and of some before. One may come twice."""
    yield from SQL.run(db, "unpacked", tenant=tenant.id, since=since).fetchall()
    for _, lines in _packs(db, tenant, since):
        entries = map(msgspec.json.decode, lines.filter(_is_marked(lines, marks)))
        yield from ((each["id"], each["kind"], each["body"]) for each in entries)


def edit_copies(store: Store, tenant: Tenant, ids: list[int], edit: Edit) -> list[str]:
    """Replace the archive's files that have these entries, which are in order. Return their keys."""
    keys = []
    for file in journal_files(store):
        if file.tenant == tenant.name and bisect_left(ids, file.first) < bisect_left(ids, file.last + 1):
            with store.open(file.key) as lines:
                entries = [json.loads(line) for line in lines]
            if sum(edit(each["body"]) for each in entries):
                store.put(file.key, [json.dumps(each).encode() + b"\n" for each in entries])
            keys.append(file.key)
    return keys


def edit_stored(db: Connection, tenant: Tenant, since: datetime | None, edit: Edit, marks: Marks) -> None:
    with db.transaction():
        SQL.run(db, "keep_from_packing", tenant=tenant.id)
        for id_, _, body in SQL.run(db, "unpacked", tenant=tenant.id, since=since).fetchall():
            if edit(body):
                SQL.run(db, "put_body", id=id_, body=body)
        for last, lines in _packs(db, tenant, since):
            entries = {at: msgspec.json.decode(lines[at]) for at in _is_marked(lines, marks).arg_true()}
            if edited := {at: msgspec.json.encode(each).decode() for at, each in entries.items() if edit(each["body"])}:
                packed = "\n".join(edited.get(at, line) for at, line in enumerate(lines)).encode()
                SQL.run(db, "put_pack", tenant=tenant.id, last=last, entries=zstd.compress(packed, 16))


def _packs(db: Connection, tenant: Tenant, since: datetime | None) -> Iterator[tuple[int, pl.Series]]:
    for (last,) in SQL.run(db, "packs", tenant=tenant.id, since=since).fetchall():
        packed = SQL.value(db, "pack", tenant=tenant.id, last=last)
        yield last, pl.Series(zstd.decompress(packed).decode().strip().split("\n"))


def _is_marked(lines: pl.Series, marks: Marks) -> pl.Series:
    if marks is None or len(marks) > MOST_MARKS:
        return lines.is_not_null()
    return lines.str.contains_any(marks, ascii_case_insensitive=True) if marks else lines.is_null()
