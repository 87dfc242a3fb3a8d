"""The way in for every delivery, with masks and forgotten subjects heeded before a byte reaches the archive."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

from intakt.archive.archive import Archive, chunks_of
from intakt.archive.store import Overlay, Store
from intakt.archive.temporary import TemporaryStore
from intakt.db.statements import Connection
from intakt.intake.deliveries import Receipt
from intakt.intake.feeds import Feed
from intakt.intake.incoming import Incoming, Offer
from intakt.intake.instructions import Instructions
from intakt.intake.submit import Submission
from intakt.ledger import forgotten, tenant_lock
from intakt.ledger.catalog import Tenant
from intakt.schema.spec import DatasetSpec


def is_screened(db: Connection, tenant: Tenant, specs: Iterable[DatasetSpec]) -> bool:
    """Whether a file that is read by these declarations may have values that must not be archived."""
    return any(spec.masks for spec in specs) or forgotten.exist(db, tenant)


class ScreenedSubmission(Submission):
    """Bytes that may need redacting wait in a temporary file, where recognition finds them as it would others."""

    def __init__(
        self, db: Connection, store: Store, feed: Feed, temporary: Store, specs: Iterable[DatasetSpec]
    ) -> None:
        super().__init__(db, store, feed)
        self._real, self._waiting = self.archive, Archive(temporary, feed.tenant.name)
        self._is_screened = is_screened(db, feed.tenant, specs)
        self._held: dict[str, Incoming | None] = {}

    def keep(self, sha256: str, content: Iterable[bytes]) -> None:
        if self._is_screened:
            self._hold(sha256, None).keep(sha256, content)
        else:
            super().keep(sha256, content)

    def _keep(self, incoming: Incoming, on_start: Callable[[], object]) -> None:
        # A stand-in has only the rows that were read so far, so another reading needs the original once more.
        if self._is_screened or self._real.redaction(incoming.sha256):
            incoming.keep_in(self._hold(incoming.sha256, incoming), on_start)
        else:
            super()._keep(incoming, on_start)

    def deliver(self, run: int, offers: Sequence[Offer], instructions: Instructions, *, attended: bool) -> Receipt:
        if not (self._held or self._is_screened or any(spec.masks for spec in instructions.specs)):
            return super().deliver(run, offers, instructions, attended=attended)
        from intakt.privacy.screening import Screening

        with self._db.transaction():
            receipt = super().deliver(run, offers, instructions, attended=attended)
            screening = Screening(self._db, self._real, self._feed.tenant, self.archive, self._waiting)
            notices = screening.of_arrival(receipt, instructions)
            for sha256 in {offer.sha256 for offer in offers} & self._held.keys():
                if not self._real.has(sha256):
                    self._release(sha256)
        return Receipt(receipt.job, receipt.deliveries, receipt.duplicates, notices)

    def _hold(self, sha256: str, incoming: Incoming | None) -> Archive:
        self._held[sha256] = incoming
        self.archive = Archive(Overlay(self._waiting.store, self._real.store), self._real.tenant)
        return self._waiting

    def _release(self, sha256: str) -> None:
        with self._waiting.open(sha256) as stream:
            if incoming := self._held[sha256]:
                incoming.keep_content(self._real, chunks_of(stream))
            else:
                self._real.keep(sha256, chunks_of(stream))


@contextmanager
def submitting(db: Connection, store: Store, feed: Feed, specs: Iterable[DatasetSpec] = ()) -> Iterator[Submission]:
    """No sweep or erasure touches the tenant's files meanwhile, so stored bytes are still there at the commit.

    `specs` are the declarations that its files will be read by. A mask that they lack is applied only after storing.
    """
    with tenant_lock.delivering(db, feed.tenant), closing(TemporaryStore()) as temporary:
        yield ScreenedSubmission(db, store, feed, temporary, specs)
