"""Reads a tenant's journal as it is stored, and takes values out of it. Nothing else ever changes an entry."""

import json
from bisect import bisect_left
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

import msgspec

from intakt import zstd
from intakt.archive.journal_files import journal_files
from intakt.archive.store import Store
from intakt.db.statements import Connection, Statements
from intakt.ledger.catalog import Tenant

SQL = Statements(__file__)
Edit = Callable[[dict[str, Any]], bool]
"""Changes an entry's body in place, and returns whether it did."""


def bodies(db: Connection, tenant: Tenant, since: datetime | None) -> Iterator[tuple[int, str, dict[str, Any]]]:
    """The id, kind and body of each entry from that moment on, and of some before. One may come twice."""
    yield from SQL.run(db, "unpacked", tenant=tenant.id, since=since).fetchall()
    for _, entries in _packs(db, tenant, since):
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


def edit_stored(db: Connection, tenant: Tenant, since: datetime | None, edit: Edit) -> None:
    with db.transaction():
        SQL.run(db, "keep_from_packing", tenant=tenant.id)
        for id_, _, body in SQL.run(db, "unpacked", tenant=tenant.id, since=since).fetchall():
            if edit(body):
                SQL.run(db, "put_body", id=id_, body=body)
        for last, entries in _packs(db, tenant, since):
            if sum(edit(each["body"]) for each in entries):
                packed = zstd.compress(b"\n".join(map(msgspec.json.encode, entries)), 16)
                SQL.run(db, "put_pack", tenant=tenant.id, last=last, entries=packed)


def _packs(db: Connection, tenant: Tenant, since: datetime | None) -> Iterator[tuple[int, list[dict[str, Any]]]]:
    for (last,) in SQL.run(db, "packs", tenant=tenant.id, since=since).fetchall():
        packed = SQL.value(db, "pack", tenant=tenant.id, last=last)
        yield last, msgspec.json.Decoder().decode_lines(zstd.decompress(packed))
