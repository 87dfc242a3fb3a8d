"""The journal's copy in the archive: `journal/TENANT/INSTANCE/FIRST-LAST-COUNT-HASH.jsonl`."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from intakt.archive.archive import JOURNAL, Archive, tenant_of
from intakt.archive.store import Store
from intakt.errors import IntaktError


class StoredEntry(Struct, frozen=True):
    id: int
    tenant: str
    kind: str
    recorded_at: datetime
    datasets: list[str]
    body: dict[str, Any]


class JournalFile(NamedTuple):
    """What a file's key says of it."""

    key: str
    tenant: str
    instance: str
    first: int
    last: int
    entry_count: int


def keep_entries(archive: Archive, instance: str, entries: Sequence[dict[str, Any]]) -> None:
    """The name ends in a hash of the content, so no file can take the place of a different one."""
    content = b"".join(json.dumps(entry).encode() + b"\n" for entry in entries)
    span = f"{entries[0]['id']:012}-{entries[-1]['id']:012}-{len(entries)}"
    key = archive.key(JOURNAL, instance, f"{span}-{hashlib.sha256(content).hexdigest()[:16]}.jsonl")
    if not archive.store.exists(key):
        archive.store.put(key, [content])


def journal_files(store: Store) -> Iterator[JournalFile]:
    """In the order of their keys, so each tenant's files come together."""
    for key in store.keys(JOURNAL):
        if key.endswith(".jsonl"):
            *_, instance, name = key.removesuffix(".jsonl").split("/")
            first, last, count = map(int, name.split("-")[:3])
            yield JournalFile(key, tenant_of(key), instance, first, last, count)


def entries_in(store: Store, file: JournalFile) -> list[StoredEntry]:
    with store.open(file.key) as lines:
        try:
            return [msgspec.convert(json.loads(line), StoredEntry) for line in lines]
        except (ValueError, msgspec.ValidationError):
            raise IntaktError(f"the journal file {file.key} is damaged. Restore it from a backup.") from None


def mentioned_hashes(store: Store, files: Iterable[JournalFile]) -> set[tuple[str, str]]:
    """The tenant and hash of each raw file that these journal files may name."""
    found: set[tuple[str, str]] = set()
    for file in files:
        with store.open(file.key) as copy:
            found.update((file.tenant, name.decode()) for name in re.findall(rb"[0-9a-f]{64}", copy.read()))
    return found
