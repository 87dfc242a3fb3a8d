"""Brings an empty or restored database up to its archive, by making each write of the journal again."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import msgspec

from intakt.archive.archive import RAW, hash_in, is_raw_file, tenant_of
from intakt.archive.erasures import ErasureRecord, erasure_records
from intakt.archive.journal_files import StoredEntry
from intakt.archive.store import Store
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, MismatchError
from intakt.ledger import catalog, entries, journal, journal_packs
from intakt.ledger.catalog import Tenant
from intakt.ledger.comparison import Comparison
from intakt.ledger.entries import DeliveryEntry, Entry, RebuildEntry, RedactionEntry, RequestEntry, WriteEntry, decode
from intakt.queue.progress import Progress, silent
from intakt.replay.amend import AmendmentEntry
from intakt.replay.copies import Copies
from intakt.replay.redacted import Redactions
from intakt.replay.restore import Restorer, typed
from intakt.transform.steps.overdue import queue_overdue

SQL = Statements(__file__)
PAGE = 1000
Redact = Callable[[bool, Tenant, RedactionEntry], None]
"""It is first told whether the database had entries of its own, as one from a backup has."""


@dataclass(kw_only=True)
class RebuildReport:
    write: int = 0
    """The last write that was restored."""
    stopped: str | None = None
    """Why the archive's later journal entries could not be used."""
    differing: list[int] = field(default_factory=list)
    """Writes that came out otherwise than the first time, as when a parser has changed or a script uses chance."""
    left_out: list[str] = field(default_factory=list)
    """Why a delivery that was later withdrawn could not be read, or a step not run. Some reads lack records."""
    beyond: list[str] = field(default_factory=list)
    """Raw files that no restored write or standing job accounts for."""


class Rebuild:
    """It reads the journal several times over, and never holds it in memory."""

    def __init__(
        self, db: Connection, store: Store, erase: Callable[[str], None], redact: Redact, progress: Progress = silent
    ) -> None:
        """`erase` takes a tenant's rows out of the database, and `redact` does what an entry of that kind says."""
        self._redact, self._redactions, self._is_restored = redact, Redactions(), False
        self._db, self._store, self._erase, self._progress = db, store, erase, progress
        self._report = RebuildReport()
        self._erased: set[int] = set()

    def run(self, instance: str | None) -> RebuildReport:
        """A rebuild that was interrupted goes on where it was."""
        db = self._db
        SQL.run(db, "lock")
        self._copies, comparison = Copies(self._store), Comparison(db, self._store)
        self._instance = self._copies.choose(instance)
        lineage = self._copies.lineage(self._instance)
        self._erasures = _erasures_of(self._store, lineage)
        total, withdrawn = self._start(comparison)
        self._report.write = SQL.value(db, "latest_write")
        through = self._catch_up(
            Restorer(db, self._store, withdrawn, partial(self._redact, self._is_restored), self._redactions), total
        )
        if self._instance != comparison.instance:
            left_behind = self._copies.highest_id if self._report.stopped else 0
            link = RebuildEntry(parent=self._instance, ancestors=lineage, through=through, left_behind=left_behind)
            self._finish(link, renames=comparison.instance in self._copies)
        else:
            self._finish(None, renames=False)
        self._report.differing = SQL.value(db, "differing")
        self._report.beyond = self._files_beyond()
        return self._report

    def _entries(self) -> Iterator[tuple[StoredEntry, bool | None]]:
        """Each with whether the database has it too. None if it has nothing under that id."""
        found = (e for e in self._copies.entries(self._instance) if not any(each.covers(e) for each in self._erasures))
        while page := list(islice(found, PAGE)):
            times = dict(SQL.run(self._db, "stamps", low=page[0].id, high=page[-1].id).fetchall())
            yield from ((each, times[each.id] == each.recorded_at if each.id in times else None) for each in page)

    def _start(self, comparison: Comparison) -> tuple[int, set[int]]:
        """Return the number of entries, and the deliveries that any of them withdraws."""
        db, total, shared, withdrawn = self._db, 0, 0, set[int]()
        highest, step_jobs, taken = Counter[str](), set(SQL.value(self._db, "step_jobs")), []
        lacked: list[tuple[str, RedactionEntry]] = []
        types: tuple[type[Entry], ...] = DeliveryEntry, RequestEntry, RedactionEntry, AmendmentEntry, WriteEntry
        for stored, is_shared in self._entries():
            total, shared = total + 1, shared + bool(is_shared)
            match entry := decode(stored.kind, stored.body, *types):
                case DeliveryEntry():
                    highest |= Counter(runs=entry.run.id, deliveries=max(each["id"] for each in entry.deliveries))
                case RequestEntry():
                    highest |= Counter(jobs=entry.job)
                    taken += [entry.job] * (entry.job in step_jobs)
                case RedactionEntry():
                    self._redactions.note(stored, entry)
                    lacked += [(stored.tenant, entry)] * bool(entry.rows and not entry.is_finished and not is_shared)
                case WriteEntry():
                    highest |= Counter(writes=entry.write.id)
                    withdrawn.update(entry.withdrawn if isinstance(entry, AmendmentEntry) else ())
        self._check_history(comparison, shared)
        self._is_restored = shared > 0
        finished = {id_ for id_, each in comparison.erasures().items() if each.finished_at}
        SQL.run(db, "start", jobs=taken)
        for erasure in self._erasures:
            if erasure.id not in finished:
                self._erase(erasure.tenant)
                SQL.run(db, "put_erasure", **msgspec.structs.asdict(erasure))
            self._erased.update(erasure.writes)
        # No later id may equal one in the archive, restored or not.
        ids = {name: highest[name] for name in ("runs", "deliveries", "jobs", "writes")}
        SQL.run(db, "reserve_ids", journal=self._copies.highest_id, **ids)
        # The later writes are made without these rows, so the earlier ones must lose them first.
        for tenant, redaction in lacked if self._is_restored else ():
            with db.transaction():
                self._redact(True, catalog.tenant_named(db, tenant), msgspec.structs.replace(redaction, derived=[]))
        return total, withdrawn

    def _check_history(self, comparison: Comparison, shared: int) -> None:
        """`shared` is how many of the database's entries the archive has."""
        erased = {
            "tenants": [each.tenant for each in self._erasures],
            "times": [each.finished_at for each in self._erasures],
        }
        if SQL.value(self._db, "count_entries", **erased) == shared:
            return
        if self._instance != comparison.instance:
            raise IntaktError(
                "the database has a history that is not the archive's, and a rebuild never overwrites one. "
                "Point INTAKT_DATABASE_URL or INTAKT_HOME at a new one, and INTAKT_ARCHIVE_URL at the archive."
            )
        for mismatch in comparison.mismatches(read_all=True):
            if mismatch.kind in ("diverged", "incomplete"):
                raise MismatchError(str(mismatch))

    def _catch_up(self, restorer: Restorer, total: int) -> int:
        """Repeat the entries that the database lacks. Return the id of the last that it then has."""
        last, through = max(self._copies.highest_id, SQL.value(self._db, "last_entry")), 0
        self._report.left_out = restorer.left_out
        for done, (stored, is_shared) in enumerate(self._entries(), start=1):
            if is_shared is None:
                self._report.stopped = self._repeat(restorer, stored, last)
                if self._report.stopped:
                    break
                self._progress("replaying", done, total)
            through = stored.id
            if done % PAGE == 0:
                self._pack()
        self._pack()
        return through

    def _pack(self) -> None:
        for id_, _ in SQL.run(self._db, "tenants").fetchall():
            journal_packs.pack(self._db, id_)

    def _repeat(self, restorer: Restorer, stored: StoredEntry, last: int) -> str | None:
        """Return why that cannot be done, if waiting would not help."""
        db = self._db
        if self._copies.is_contested(self._instance, stored.id):
            return f"two copies of the database each made a journal entry {stored.id}"
        try:
            with translate_errors():
                entry = typed(self._redactions.as_masked(db, stored))
            if obstacle := self._obstacle(stored.id, entry):
                return obstacle
            with translate_errors(), restorer.columns_for(entry), db.transaction():
                restorer.restore(stored, entry)
                if isinstance(entry, WriteEntry) and entry.write.number:
                    again = decode(entry.KIND, SQL.value(db, "repeated_write", last=last), WriteEntry)
                    if self._redactions.differs(stored, entry, again):
                        SQL.run(db, "note_differing", number=entry.write.number)
                    self._redactions.restore_counts(db, stored, entry)
                # The entry itself takes the place of those that repeating it made.
                SQL.run(db, "put_entry", last=last, **msgspec.structs.asdict(stored))
        except IntaktError as error:
            if error.retryable:
                raise
            return f"journal entry {stored.id} cannot be repeated: {error}"
        if isinstance(entry, WriteEntry):
            self._report.write = entry.write.number or self._report.write
        return None

    def _obstacle(self, id_: int, entry: Entry) -> str | None:
        job, named = None, list[int]()
        match entry:
            case WriteEntry():
                lost = (n for n in range(self._report.write + 1, entry.write.number or 0) if n not in self._erased)
                if missing := next(lost, None):
                    return f"the journal entry of write {missing} never reached the archive"
                job = entry.write.origin.get("job")
            case entries.JobEntry():
                job = entry.job
            case RequestEntry():
                named = entry.deliveries
            case DeliveryEntry():
                linked = {each.get(link) for each in entry.deliveries for link in ("duplicate_of", "replaces")}
                named = list(filter(None, linked - {each["id"] for each in entry.deliveries}))
        is_known = (job is None and not named) or SQL.value(self._db, "knows", job=job, deliveries=named)
        return None if is_known else f"journal entry {id_} rests on one that never reached the archive"

    def _finish(self, link: RebuildEntry | None, *, renames: bool) -> None:
        """A database that goes on from another's journal records a link to that one."""
        db = self._db
        with db.transaction():
            if renames:
                SQL.run(db, "take_new_id")
            for id_, name in SQL.run(db, "tenants").fetchall():
                if link:
                    journal.record(db, Tenant(id_, name), link)
            if not self._report.stopped:
                SQL.run(db, "pass_erased", number=max(self._erased, default=0))
            queue_overdue(db)
            SQL.run(db, "finish")

    def _files_beyond(self) -> list[str]:
        beyond: dict[str, str] = {}
        keys = (key for key in self._store.keys(RAW) if is_raw_file(key))
        while page := {(tenant_of(key), hash_in(key)): key for key in islice(keys, PAGE)}:
            known = SQL.run(self._db, "accounted_files", hashes=[sha256 for _, sha256 in page]).fetchall()
            beyond |= {page[each]: each[1] for each in page.keys() - set(known)}
        names: dict[str, str] = {}
        for stored, _ in self._entries() if beyond else ():
            if entry := decode(stored.kind, stored.body, DeliveryEntry):
                names |= {
                    each["sha256"]: each["name"] for each in entry.deliveries if each["sha256"] in beyond.values()
                }
        return [f"{key} ({names[sha256]})" if sha256 in names else key for key, sha256 in sorted(beyond.items())]


def _erasures_of(store: Store, lineage: list[str]) -> list[ErasureRecord]:
    """An erasure may have deleted the only entries that named an ancestor, so its own record names them too."""
    records = list(erasure_records(store))
    instances = {*lineage, *(name for record in records if record.instance in lineage for name in record.ancestors)}
    return [record for record in records if record.instance in instances]
