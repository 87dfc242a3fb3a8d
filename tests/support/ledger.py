"""Short ways to the layers beneath `load`."""

import io

import polars as pl

from intakt.intake import feeds
from intakt.intake.incoming import Offer
from intakt.intake.instructions import Instructions, Target
from intakt.ledger import catalog
from intakt.ledger.entries import WriteEntry, WriteStamp
from intakt.ledger.write import writing
from intakt.privacy.submission import submitting
from intakt.queue import jobs
from intakt.runtime.runner import run_job
from intakt.schema.dataset import Dataset, StoredColumn, effective_spec
from intakt.schema.spec import DatasetSpec

ENTRY = WriteEntry(write=WriteStamp(kind="app_edit", origin={"by": "a test"}))


def counts(report):
    """The counts that are not 0, but for `read`."""
    names = ("new", "changed", "unchanged", "superseded", "skipped", "removed", "skipped_values")
    assert getattr(report, "error", None) is None, report.error
    return {name: getattr(report, name) for name in names if getattr(report, name)}


def dataset(name="t", **spec):
    """A dataset with the key `id`, and a text column `v`."""
    declared = effective_spec(name, None, DatasetSpec(**{"key": ("id",), **spec}), tenant_named=False)
    return Dataset(name=name, spec=declared, columns=(StoredColumn("id", "bigint"), StoredColumn("v", "text")))


def records(*rows):
    """A frame from (id, v) pairs. An id alone is a deletion."""
    listed = [(str(row[0]), row[1], False) if isinstance(row, tuple) else (str(row), None, True) for row in rows]
    return pl.DataFrame(listed, schema={"id": pl.String, "v": pl.String, "_deleted": pl.Boolean}, orient="row")


def write(db, *changes, tenant="default", scope=None, before_commit=lambda number: None):
    """One write with no delivery. Each change is a dataset and its batches. Return the number, and the counts."""
    shapes = {target.name: lambda stored, target=target: stored or target for target, *_ in changes}
    with writing(db, catalog.tenant_named(db, tenant), shapes) as current:
        made = []
        for target, *batches in changes:
            change = current.change(target.name, scope, sum(batch.height for batch in batches))
            for batch in batches:
                change.add(batch)
            change.apply()
            made.append(counts(change.counts))
        number = current.seal(ENTRY)
        before_commit(number)
    return number, *made


class StandingFeed:
    """Hands bytes in as a source does, and runs jobs as a worker does."""

    def __init__(self, place, name="feed", **spec):
        self.db, self._store = place.session(), place.store
        self.feed = feeds.feed_named(self.db, catalog.tenant_named(self.db, "default"), name)
        declared = effective_spec("t", None, DatasetSpec(**spec), tenant_named=False)
        self._instructions = Instructions(targets={"t": Target("t", declared, declared.mode)}, into="t")

    def offer(self, content, name="data.csv", **facts):
        with submitting(self.db, self._store, self.feed) as submission:
            kept = submission.store(io.BytesIO(content.encode()), name)
            offers, run = (
                [Offer(name, kept.sha256, kept.size, **facts)],
                feeds.start_run(self.db, self.feed.tenant, "test"),
            )
            return submission.deliver(run, offers, self._instructions, attended=False)

    def work(self):
        job = jobs.claim(self.db, self.feed)
        return job and run_job(self.db, self._store, job)

    def deliver(self, content, name="data.csv", **facts):
        """Offer and write. Return the delivery's id."""
        receipt = self.offer(content, name, **facts)
        outcome = self.work()
        assert outcome.error is None, outcome.error
        return receipt.deliveries[0]
