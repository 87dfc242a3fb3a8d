"""Reads the journal back from its copies in the archive."""

from collections import defaultdict
from datetime import datetime

from intakt.archive.journal_files import Entry, entries_in, journal_files
from intakt.archive.store import Store
from intakt.errors import IntaktError, UsageError


class Copies:
    """Each database that has used the archive is an instance. A rebuilt one goes on from its parent's entries."""

    def __init__(self, store: Store) -> None:
        self._entries: dict[str, dict[int, Entry]] = defaultdict(dict)
        self._contested: list[Entry] = []
        for file in journal_files(store):
            for entry in entries_in(store, file):
                if (first := self._entries[file.instance].setdefault(entry.id, entry)) != entry:
                    self._contested.append(first)
        self._forks = {
            instance: entries[max(ids)]
            for instance, entries in self._entries.items()
            if (ids := [id_ for id_, entry in entries.items() if entry.kind == "rebuild"])
        }

    def __contains__(self, instance: str) -> bool:
        return instance in self._entries

    def is_contested(self, entry: Entry) -> bool:
        """Whether its instance has another entry of that id, as when two copies of one database have written."""
        return any(entry is each for each in self._contested)

    @property
    def highest_id(self) -> int:
        return max((id_ for entries in self._entries.values() for id_ in entries), default=0)

    def choose(self, instance: str | None) -> str:
        if not self._entries:
            raise IntaktError("the archive holds no journal. Check INTAKT_HOME and INTAKT_ARCHIVE_URL.")
        # A parent that went on after the fork is a database of its own still.
        ended = {f.body["parent"] for f in self._forks.values() if self._last_time(f.body["parent"]) <= f.recorded_at}
        candidates = [instance] if instance else sorted(self._entries.keys() - ended)
        if len(candidates) == 1 and candidates[0] in self._entries:
            return candidates[0]
        listed = ", ".join(f"{name} (last used {self._last_time(name):%Y-%m-%d %H:%M} UTC)" for name in self._entries)
        raise UsageError(f"choose the database to restore with --instance. The archive has the journals of: {listed}.")

    def lineage(self, instance: str) -> list[str]:
        fork = self._forks.get(instance)
        return [*(self.lineage(fork.body["parent"]) if fork else []), instance]

    def entries(self, instance: str) -> list[Entry]:
        found = dict(self._entries.get(instance, {}))
        if fork := self._forks.get(instance):
            found |= {
                entry.id: entry for entry in self.entries(fork.body["parent"]) if entry.id <= fork.body["through"]
            }
        return [found[id_] for id_ in sorted(found)]

    def _last_time(self, instance: str) -> datetime:
        times = (entry.recorded_at for entry in self._entries.get(instance, {}).values())
        return max(times, default=datetime.fromisoformat("1970-01-01T00:00Z"))
