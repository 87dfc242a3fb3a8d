"""Widens the columns that a job has found too narrow, as a write of its own before the job's."""

import shlex

from msgspec.structs import replace

from intakt.archive.store import Store
from intakt.db.statements import Connection
from intakt.errors import SchemaError
from intakt.ledger import catalog, publications, tables
from intakt.ledger.write import lock_dataset
from intakt.parse.widening import Widening
from intakt.queue import jobs
from intakt.queue.jobs import Job
from intakt.replay.refill import refill


def widen(db: Connection, store: Store, job: Job, name: str, wanted: list[Widening], *, numbered: bool) -> bool:
    """Return whether any column now has another type than the job met. Another job may have seen to that."""
    with db.transaction():
        lock_dataset(db, name)
        if not (table := catalog.find_table(db, name)):
            return False
        dataset, stored = table.dataset, {each.name: each for each in table.dataset.columns if each.settled}
        wanted = [each for each in wanted if each.column in stored]
        for each in wanted:
            if stored[each.column].type == each.before:
                dataset = dataset.with_column(replace(stored[each.column], type=each.after))
        if dataset != table.dataset:
            if publication := publications.with_subscribers(db, table):
                retype = shlex.join([name, "--retype", wanted[0].column, wanted[0].after])
                raise SchemaError(
                    f"subscribers of the publication {publication} would cast the new values to the old type. "
                    f"Change their column, and then run `intakt schema {retype}`."
                )
            refill(db, store, table if numbered else tables.copy_for_preview(db, table), dataset, numbered=numbered)
        jobs.hold(db, job)
    return bool(wanted)
