"""Makes one whole archive for a database whose files lie in several, or in one that it shares with another."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from intakt.archive.archive import JOURNAL, RAW, REDACTED, Archive, chunks_of, hash_in, is_raw_file, tenant_of
from intakt.archive.erasures import ERASURES, erasure_records, keep_record
from intakt.archive.journal_files import entries_in, journal_files, mentioned_hashes
from intakt.archive.marks import newest_marks
from intakt.archive.store import Store
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, MismatchError, UsageError
from intakt.ledger import journal, journal_packs, pairing, tenant_lock
from intakt.ledger.comparison import Comparison
from intakt.lifecycle.sweep import unreferenced

SQL = Statements(__file__)


@dataclass(kw_only=True)
class JoinReport:
    moved: int = 0
    """How many files came from the other archives."""
    lost: list[str] = field(default_factory=list)
    """Raw files that deliveries refer to, and that no archive has."""
    left_behind: list[str] = field(default_factory=list)
    """Raw files that were delivered in a history which this database does not have."""


class Join:
    """Each step can be done twice, so a join that was interrupted is run again."""

    def __init__(self, db: Connection, *, accept_loss: bool) -> None:
        self._db, self._store, self._accept_loss = db, db.archive(), accept_loss
        self._comparison, self._report = Comparison(db, self._store), JoinReport()

    def run(self, others: Sequence[Store]) -> JoinReport:
        self._refuse_foreign()
        journal_packs.unpack_all(self._db)
        for other in others:
            self._take_from(other)
        self._finish_erasures()
        self._settle_history()
        SQL.run(self._db, "copy_again", ids=self._comparison.uncovered)
        pairing.leave_mark(self._db, newest_marks(self._store))
        journal.copy_to_archive(self._db)
        return self._report

    def _refuse_foreign(self) -> None:
        for mismatch in self._comparison.mismatches():
            if mismatch.kind == "foreign":
                raise MismatchError(str(mismatch))

    def _take_from(self, other: Store) -> None:
        """Move this database's files. One that another database there needs too is copied."""
        if other.is_same(self._store):
            raise UsageError("that is this database's archive already. Name the other one.")
        lineage, files = self._comparison.lineage, list(journal_files(other))
        own = [file for file in files if file.instance in lineage]
        theirs = mentioned_hashes(other, [file for file in files if file.instance not in lineage])
        ours = mentioned_hashes(other, own)
        raw = list(other.keys(RAW))
        unused = set(unreferenced(self._db, raw))
        if (files or raw) and not own and len(unused) == len(raw):
            raise IntaktError("the other archive holds nothing of this database's. Check its address.")
        # A file that nobody refers to goes along, unless it may be the other database's, so that erasures reach it.
        taken = [key for key in raw if key not in unused or _named(key) in ours or len(own) == len(files)]
        records = [f"{ERASURES}/{each.id}.json" for each in erasure_records(other) if each.instance in lineage]
        keys = [*taken, *records, *(file.key for file in own)]
        for key in keys:
            self._copy(other, key)
        other.delete(key for key in taken if _named(key) not in theirs)
        other.delete([*keys[len(taken) :], *(mark.key for mark in newest_marks(other) if mark.instance in lineage)])
        self._report.moved += len(keys)

    def _copy(self, other: Store, key: str) -> None:
        if is_raw_file(key):  # unpacked and packed again, so that it is checked before its original goes
            tenant, sha256 = _named(key)
            theirs, ours = Archive(other, tenant), Archive(self._store, tenant)
            if not (redaction := theirs.redaction(sha256)):
                with theirs.open(sha256) as plain:
                    ours.keep(sha256, chunks_of(plain))
            elif not ours.redaction(sha256):
                with theirs.open_redacted(sha256) as plain:
                    ours.keep_redacted(sha256, redaction, chunks_of(plain), REDACTED)
            return
        content = _content(other, key)
        if not self._store.exists(key):
            self._store.put(key, [content])
        elif key.startswith(JOURNAL) and _content(self._store, key) != content:
            self._store.put(key.removesuffix(".jsonl") + "-joined.jsonl", [content])

    def _finish_erasures(self) -> None:
        """An erasure that was run on one part of a split archive has left the tenant's files in the other."""
        recorded = {record.id for record in erasure_records(self._store) if record.finished_at}
        for erasure in filter(lambda each: each.finished_at, self._comparison.erasures().values()):
            with tenant_lock.alone(self._db, erasure.tenant):
                files = [file for file in journal_files(self._store) if file.tenant == erasure.tenant]
                erased = [file for file in files if all(map(erasure.covers, entries_in(self._store, file)))]
                needed = mentioned_hashes(self._store, [file for file in files if file not in erased])
                raw = unreferenced(self._db, self._store.keys(Archive(self._store, erasure.tenant).key(RAW)))
                self._store.delete([*(key for key in raw if _named(key) not in needed), *(f.key for f in erased)])
            if erasure.id not in recorded:
                keep_record(self._store, erasure)

    def _settle_history(self) -> None:
        comparison = self._comparison
        for mismatch in list(comparison.mismatches(read_all=True)):
            is_erasure = mismatch.kind == "behind" and not comparison.unknown
            if mismatch.kind in ("behind", "diverged") and (is_erasure or not self._accept_loss):
                raise MismatchError(str(mismatch))
        self._report.lost = list(comparison.missing_files())
        if self._report.lost and not self._accept_loss:
            raise MismatchError(
                f"the archive still lacks {len(self._report.lost):,} of the raw files, such as {self._report.lost[0]}. "
                "Name the archive that has them or, if they are lost, give --accept-loss."
            )
        if comparison.unknown:
            self._leave_behind()

    def _leave_behind(self) -> None:
        """The database takes a new id and copies its whole journal under it, so the other history stays as it is."""
        comparison = self._comparison
        delivered = {
            Archive(self._store, entry.tenant).raw_key(delivery["sha256"]): delivery["name"]
            for entry in comparison.unknown
            if entry.kind == "delivery"
            for delivery in entry.body["deliveries"]
        }
        self._report.left_behind = [f"{key} ({delivered[key]})" for key in unreferenced(self._db, delivered)]
        highest = max(file.last for file in journal_files(self._store))
        link = {"parent": comparison.instance, "ancestors": comparison.ancestors, "through": 0, "left_behind": highest}
        with self._db.transaction():
            SQL.run(self._db, "start_anew", highest=highest)
            SQL.run(self._db, "link_to_parent", link=link)


def _named(key: str) -> tuple[str, str]:
    return tenant_of(key), hash_in(key)


def _content(store: Store, key: str) -> bytes:
    with store.open(key) as file:
        return file.read()
