"""Finds the tenants whose steps are behind, as when a step has a new version, and queues a job for each."""

from contextlib import suppress

from psycopg.errors import ForeignKeyViolation

from intakt.db.statements import Connection, Statements
from intakt.errors import UsageError
from intakt.ledger import derived, pairing
from intakt.ledger.catalog import Tenant

SQL = Statements(__file__)


def queue_overdue(db: Connection) -> None:
    """Queue a job for each tenant that needs one. A worker does so as it starts, and a rebuild as it ends."""
    pairing.require(db)
    for row in SQL.run(db, "tenants").fetchall():
        if is_behind(db, tenant := Tenant(*row)):
            with suppress(ForeignKeyViolation):  # it has just been erased
                derived.queue_steps(db, tenant)


def refuse_load(db: Connection, dataset: str, *, exists: bool) -> None:
    """A step's dataset takes no load, even before the step has first run."""
    step = derived.step_of(db, dataset) if exists else None
    if not exists and derived.possible_steps([dataset]):
        from intakt.transform.steps.graph import steps_near  # here, since every load imports this module

        step = next((each.name for each in steps_near([dataset])[0] if dataset in each.writes), None)
    if step:
        raise derived.written_by_step(dataset, step)


def is_behind(db: Connection, tenant: Tenant) -> bool:
    """Steps that cannot be used count too, so that their job can tell of it."""
    from intakt.transform.steps.graph import steps_near
    from intakt.transform.steps.state import State, datasets_of

    datasets = datasets_of(db, tenant)
    try:
        steps, faults = steps_near(datasets) if datasets else ([], [])
    except UsageError:
        return True
    return bool(faults or (steps and any(map(State.of(db, tenant, steps).is_due, steps))))
