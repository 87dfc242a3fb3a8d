"""Compares a database with an archive, entry by entry. It takes no lock, and writers may go on meanwhile."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from intakt.archive.archive import RAW, Archive
from intakt.archive.erasures import ErasureRecord, erasure_records
from intakt.archive.journal_files import JournalFile, StoredEntry, entries_in, journal_files
from intakt.archive.marks import newest_marks
from intakt.archive.store import Store
from intakt.db.statements import Connection, Statements

SQL = Statements(__file__)
Kind = Literal["foreign", "claimed", "diverged", "behind", "incomplete"]

_MESSAGES: dict[Kind, str] = {
    "foreign": "the archive holds the journal of another database ({}). Check INTAKT_DATABASE_URL and "
    "INTAKT_ARCHIVE_URL. If that database was lost, run `intakt rebuild`. If both have used this archive, set "
    "INTAKT_ARCHIVE_URL to a new place and run `intakt archive join THIS_ARCHIVE`.",
    "claimed": "another database ({}) has begun to use the archive. Check INTAKT_DATABASE_URL and "
    "INTAKT_ARCHIVE_URL. If that database is gone, run `intakt archive join`.",
    "diverged": "the database and the archive have different histories from journal entry {} on, as when a restored "
    "copy has taken writes. Run `intakt archive join --accept-loss` to go on from this database's; it lists the "
    "files to load again.",
    "behind": "the database is behind its archive, which has {}. It seems to come from an older backup: run "
    "`intakt rebuild`, which catches it up.",
    "incomplete": "the archive lacks {}. Set INTAKT_ARCHIVE_URL to the archive that this database's loads used. If "
    "they used several, run `intakt archive join OTHER_ARCHIVE`; if it is lost, `intakt archive join --accept-loss`.",
}


class Mismatch(NamedTuple):
    kind: Kind
    what: str

    def __str__(self) -> str:
        return _MESSAGES[self.kind].format(self.what)


class Comparison:
    def __init__(self, db: Connection, store: Store) -> None:
        self._db, self._store = db, store
        self.instance, self.ancestors, self._left_behind = SQL.run(db, "lineage").fetchall()[0]
        self.lineage = {self.instance, *self.ancestors}
        self.unknown: list[StoredEntry] = []
        """After `mismatches`: the archive's entries that the database lacks."""
        self.uncovered: list[int] = []
        """After `mismatches`: the ids of entries that were copied, and that the archive lacks."""

    def mismatches(self, *, read_all: bool = False) -> Iterator[Mismatch]:
        """The gravest first. Without `read_all`, a file whose name fits the database's entries is not opened."""
        # The database is asked first: whatever it has marked as copied was stored before.
        copied = dict(SQL.run(self._db, "copied_entries").fetchall())
        finished = {id_ for id_, record in self.erasures().items() if record.finished_at}
        files, marks = list(journal_files(self._store)), newest_marks(self._store)
        if strangers := {file.instance for file in files} - self.lineage:
            yield Mismatch("foreign", min(strangers))
        elif (strangers := {mark.instance for mark in marks} - self.lineage) and any(self._store.keys(RAW)):
            yield Mismatch("claimed", min(strangers))
        self._compare_journals([file for file in files if file.instance in self.lineage], copied, read_all)
        records = [record for record in erasure_records(self._store) if record.instance in self.lineage]
        erasures = (self.erasures() | {record.id: record for record in records}).values()
        self.unknown = [entry for entry in self.unknown if not any(each.covers(entry) for each in erasures)]
        if self.unknown:
            first = min(entry.id for entry in self.unknown)
            if self._has_gone_on():
                yield Mismatch("diverged", str(first))
            else:
                yield Mismatch("behind", f"journal entry {first}")
        if unknown := {record.id for record in records} - self.erasures().keys():
            yield Mismatch("behind", f"the erasure {min(unknown)}")
        if self.uncovered:
            yield Mismatch("incomplete", f"the copy of journal entry {self.uncovered[0]}")
        elif lacking := finished - {record.id for record in records}:
            yield Mismatch("incomplete", f"the record of the erasure {min(lacking)}")
        elif not (marks or self._db.is_paired) and (missing := next(self.missing_files(), None)):
            # Only an archive that was never marked can have been split without its journal showing it.
            yield Mismatch("incomplete", f"the raw file {missing}")

    def missing_files(self) -> Iterator[str]:
        """The raw files that deliveries refer to, and the archive lacks."""
        for tenant, hashes, names in SQL.run(self._db, "raw_files").fetchall():
            archive = Archive(self._store, tenant)
            present = archive.hashes()
            for sha256, name in zip(hashes, names, strict=True):
                if sha256 not in present:
                    yield f"{archive.raw_key(sha256)} ({name})"

    def erasures(self) -> dict[str, ErasureRecord]:
        """The database's, by id."""
        return {row[0]: ErasureRecord(*row) for row in SQL.run(self._db, "erasures")}

    def _has_gone_on(self) -> bool:
        """Whether the database has given an id or a write's number from the unknown entries to something else."""
        bodies = {kind: [each.body for each in self.unknown if each.kind == kind] for kind in ("delivery", "write")}
        taken = {
            "entries": [entry.id for entry in self.unknown],
            "deliveries": [delivery["id"] for body in bodies["delivery"] for delivery in body["deliveries"]],
            "numbers": [body["write"]["number"] for body in bodies["write"] if body["write"]["number"]],
        }
        return bool(SQL.value(self._db, "has_any", **taken))

    def _compare_journals(self, files: list[JournalFile], copied: dict[str, list[int]], read_all: bool) -> None:
        uncovered = {id_ for ids in copied.values() for id_ in ids}
        overlapping, self.unknown = _overlapping(files), []
        for file in files:
            ids = copied.get(file.tenant, [])
            span = ids[bisect_left(ids, file.first) : bisect_right(ids, file.last)]
            fits = len(span) == file.entry_count and (span[0], span[-1]) == (file.first, file.last)
            if fits and not read_all and file not in overlapping:
                uncovered.difference_update(span)
            else:
                with suppress(FileNotFoundError):  # an erasure has just deleted it
                    uncovered.difference_update(self._read(file))
        self.uncovered = SQL.value(self._db, "still_copied", ids=list(uncovered))

    def _read(self, file: JournalFile) -> list[int]:
        """Return the ids of the file's entries that the database has too."""
        entries = entries_in(self._store, file)
        stored = set(SQL.run(self._db, "stamps", ids=[entry.id for entry in entries]).fetchall())
        known = []
        for entry in entries:
            if (entry.id, entry.recorded_at) in stored:
                known.append(entry.id)
            elif file.instance == self.instance or entry.id > self._left_behind:
                self.unknown.append(entry)
        return known


def _overlapping(files: list[JournalFile]) -> set[JournalFile]:
    """Those that may give one id to two entries."""
    by_tenant, found = defaultdict(list), set()
    for file in sorted(files, key=lambda file: file.first):
        by_tenant[file.tenant].append(file)
    for furthest, *later in by_tenant.values():
        for file in later:
            if file.first <= furthest.last:
                found |= {furthest, file}
            furthest = max(furthest, file, key=lambda each: each.last)
    return found
