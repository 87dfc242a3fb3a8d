"""The one way in. A load, a source, a sync and a pipeline all submit their files to a feed through this."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import IO

from intakt.archive.archive import Archive, Base
from intakt.archive.store import Store
from intakt.background import Background
from intakt.compression import compression_of
from intakt.db.statements import Connection, Statements
from intakt.intake import deliveries
from intakt.intake.deliveries import Receipt
from intakt.intake.feeds import Feed
from intakt.intake.incoming import Incoming, Offer
from intakt.intake.instructions import Instructions
from intakt.schema.names import storable

SQL = Statements(__file__)


class Submission:
    """First `store` each file. Then `deliver` them inside `transaction`, with whatever must commit beside them.

    `privacy.submission.submitting` gives one.
    """

    def __init__(self, db: Connection, store: Store, feed: Feed) -> None:
        self._db, self._feed = db, feed
        self.archive = Archive(store, feed.tenant.name)

    def store(
        self,
        file: IO[bytes],
        name: str,
        max_unpacked_bytes: int | None = None,
        *,
        former_name: str | None = None,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> Offer:
        """Make a seekable file's bytes durable. `meanwhile` runs on a second thread while new bytes are stored."""
        name, feed = storable(name), self._feed
        names = {"name": name, "former_name": former_name and storable(former_name)}
        namesakes = [Base(*row) for row in SQL.run(self._db, "namesakes", feed=feed.id, **names)]
        with Background() as beside:
            start = cache(partial(beside.start, meanwhile))
            if not compression_of(file) and file.seek(0, 2) not in (each.size for each in namesakes):
                start()  # most likely they are new, so it need not wait for their hash
            incoming = Incoming(file, max_unpacked_bytes, namesakes)
            self._keep(incoming, start)
        return Offer(name, incoming.sha256, incoming.size, renamed_from=former_name)

    def keep(self, sha256: str, content: Iterable[bytes]) -> None:
        """As `store`, for bytes that can be no longer self of an earlier file."""
        self.archive.keep(sha256, content)

    def _keep(self, incoming: Incoming, on_start: Callable[[], object]) -> None:
        is_delivered = SQL.value(self._db, "is_delivered", tenant=self._feed.tenant.id, sha256=incoming.sha256)
        if not (is_delivered and self.archive.has(incoming.sha256)):
            incoming.keep_in(self.archive, on_start)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Until it ends, nothing else is handed to the feed."""
        with self._db.transaction():
            deliveries.lock_feed(self._db, self._feed)
            yield

    def deliver(self, run: int, offers: Sequence[Offer], instructions: Instructions, *, attended: bool) -> Receipt:
        """Make one job of stored files that make sense only together, which is most often one file."""
        return deliveries.receive(self._db, self.archive, self._feed, run, offers, instructions, attended=attended)
