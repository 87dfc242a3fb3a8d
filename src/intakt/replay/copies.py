"""Reads the journal back from its copies in the archive, a file at a time."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import count

from intakt.archive.journal_files import JournalFile, StoredEntry, entries_in, journal_files
from intakt.archive.store import Store
from intakt.errors import IntaktError, UsageError
from intakt.ledger.entries import RebuildEntry, decode

NEVER = datetime.fromisoformat("1970-01-01T00:00Z")


class Copies:
    """Each database that has used the archive is an instance. A rebuilt one goes on from its parent's entries."""

    def __init__(self, store: Store) -> None:
        self._store, self._files = store, defaultdict[str, list[JournalFile]](list)
        for file in sorted(journal_files(store), key=lambda file: file.first):
            self._files[file.instance].append(file)
        self.highest_id = max((file.last for files in self._files.values() for file in files), default=0)
        self._contested = defaultdict[str, set[int]](set)
        self._forks: dict[str, tuple[RebuildEntry, datetime]] = {}
        self._last_times = dict.fromkeys(self._files, NEVER)
        for instance in self._files:
            for stored in self._own_entries(instance):
                self._last_times[instance] = max(self._last_times[instance], stored.recorded_at)
                if link := decode(stored.kind, stored.body, RebuildEntry):
                    self._forks[instance] = link, stored.recorded_at

    def __contains__(self, instance: str) -> bool:
        return instance in self._last_times

    def choose(self, instance: str | None) -> str:
        times = self._last_times
        if not times:
            raise IntaktError("the archive holds no journal. Check INTAKT_HOME and INTAKT_ARCHIVE_URL.")
        # A parent that went on after the fork is a database of its own still.
        ended = {link.parent for link, time in self._forks.values() if times.get(link.parent, NEVER) <= time}
        candidates = [instance] if instance else sorted(times.keys() - ended)
        if len(candidates) == 1 and candidates[0] in times:
            return candidates[0]
        listed = ", ".join(f"{name} (last used {time:%Y-%m-%d %H:%M} UTC)" for name, time in times.items())
        raise UsageError(f"choose the database to restore with --instance. The archive has the journals of: {listed}.")

    def lineage(self, instance: str) -> list[str]:
        fork = self._forks.get(instance)
        return [*(self.lineage(fork[0].parent) if fork else []), instance]

    def entries(self, instance: str) -> Iterator[StoredEntry]:
        """In order, with its ancestors'."""
        if instance not in self._forks:
            yield from self._own_entries(instance)
            return
        link, last = self._forks[instance][0], 0
        inherited = (each for each in self.entries(link.parent) if each.id <= link.through)
        for stored in heapq.merge(inherited, self._own_entries(instance), key=lambda each: each.id):
            if stored.id != last:
                yield stored
            last = stored.id

    def is_contested(self, instance: str, id_: int) -> bool:
        """Whether two entries have this id, as when two copies of one database have written."""
        link = self._forks[instance][0] if instance in self._forks else None
        is_inherited = link is not None and id_ <= link.through and self.is_contested(link.parent, id_)
        return is_inherited or id_ in self._contested[instance]

    def _own_entries(self, instance: str) -> Iterator[StoredEntry]:
        """Files may overlap, so an entry is given once no later file can have an earlier one."""
        waiting: list[tuple[int, int, StoredEntry]] = []
        arrival, files = count(), self._files.get(instance, [])
        for file, following in zip(files, [*(file.first for file in files[1:]), self.highest_id + 1], strict=False):
            for stored in entries_in(self._store, file):
                heapq.heappush(waiting, (stored.id, next(arrival), stored))
            while waiting and waiting[0][0] < following:
                first = heapq.heappop(waiting)[2]
                while waiting and waiting[0][0] == first.id:
                    if heapq.heappop(waiting)[2] != first:
                        self._contested[instance].add(first.id)
                yield first
