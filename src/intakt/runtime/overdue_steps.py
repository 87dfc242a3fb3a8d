"""Finds the steps that are behind, whether a job waits for them or a new version has left them so."""

from collections.abc import Collection
from contextlib import suppress

from psycopg.errors import ForeignKeyViolation

from intakt.archive.store import Store
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UsageError
from intakt.intake import feeds
from intakt.ledger import derived, pairing
from intakt.ledger.catalog import Tenant
from intakt.queue.progress import Progress, silent
from intakt.runtime import attend
from intakt.transform.steps.graph import steps_near
from intakt.transform.steps.state import State, datasets_of

SQL = Statements(__file__)


def catch_up(
    db: Connection, store: Store, tenant: Tenant, datasets: Collection[str], progress: Progress = silent
) -> list[str]:
    """For a person who waits: run the steps that may follow from these datasets. Return a notice of any failure."""
    if not derived.possible_steps(datasets):
        return []
    try:
        with translate_errors():
            if not (SQL.value(db, "has_job", tenant=tenant.id, feed=derived.FEED) or _is_behind(db, tenant)):
                return []
            job = derived.queue_steps(db, tenant)
            outcome = attend.run_through(db, store, feeds.feed_named(db, tenant, derived.FEED), job, progress)
    except IntaktError as error:  # the write that they follow has committed, so this is not its failure
        return [f"what is derived from it may not be up to date: {error} Then run `intakt worker --drain`"]
    if not outcome.error:
        return []
    return [f"what is derived from it is not up to date: {outcome.error} Then run `intakt jobs retry {job}`"]


def queue_overdue(db: Connection) -> None:
    """Queue a job for each tenant that needs one. A worker does so as it starts, and a rebuild as it ends."""
    pairing.require(db)
    for row in SQL.run(db, "tenants").fetchall():
        if _is_behind(db, tenant := Tenant(*row)):
            with suppress(ForeignKeyViolation):  # it has just been erased
                derived.queue_steps(db, tenant)


def refuse_load(db: Connection, dataset: str, *, exists: bool) -> None:
    """A step's dataset takes no load, even before the step has first run."""
    if exists:
        step = derived.step_of(db, dataset)
    else:
        step = next((each.name for each in steps_near([dataset])[0] if dataset in each.writes), None)
    if step:
        raise derived.written_by_step(dataset, step)


def _is_behind(db: Connection, tenant: Tenant) -> bool:
    """Steps that cannot be used count too, so that their job can tell of it."""
    datasets = datasets_of(db, tenant)
    try:
        steps, faults = steps_near(datasets) if datasets else ([], [])
    except UsageError:
        return True
    return bool(faults or (steps and any(map(State.of(db, tenant, steps).is_due, steps))))
