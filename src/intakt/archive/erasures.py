"""What is left of an erasure, kept in the archive so that a rebuild knows which writes are gone on purpose."""

from collections.abc import Iterator
from datetime import datetime

import msgspec

from intakt.archive.journal_files import StoredEntry
from intakt.archive.store import Store

ERASURES = "erasures"


class ErasureRecord(msgspec.Struct, frozen=True):
    id: str
    instance: str
    ancestors: list[str]
    """The instances that it was rebuilt from."""
    tenant: str
    requested_at: datetime
    requested_by: str
    """The database role."""
    writes: list[int]
    """The numbers of the tenant's writes."""
    finished_at: datetime | None
    """While it is None, some of the tenant's objects may be left, and none of them is to be used."""

    def covers(self, entry: StoredEntry) -> bool:
        """A tenant's name can be used again once its erasure has finished."""
        return self.tenant == entry.tenant and (self.finished_at is None or entry.recorded_at <= self.finished_at)


def keep_record(store: Store, record: ErasureRecord) -> None:
    store.put(f"{ERASURES}/{record.id}.json", [msgspec.json.encode(record), b"\n"])


def erasure_records(store: Store) -> Iterator[ErasureRecord]:
    for key in store.keys(ERASURES):
        with store.open(key) as file:
            yield msgspec.json.decode(file.read(), type=ErasureRecord)
