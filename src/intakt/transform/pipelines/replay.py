"""Runs a pipeline's recorded steps again: to check its datasets, or to make its writes anew in a rebuild."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import msgspec

from intakt import registry
from intakt.archive.archive import Archive
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection
from intakt.errors import IntaktError
from intakt.ledger.catalog import ScratchTable, Table, Tenant
from intakt.ledger.write import Recorded, Shape, fixed_shape
from intakt.queue.jobs import Job
from intakt.queue.outcome import Outcome
from intakt.replay.steps import OutdatedError
from intakt.schema.dataset import Dataset
from intakt.transform.pipelines import ids
from intakt.transform.pipelines.account import Account, Run, accounts, deciding
from intakt.transform.pipelines.commit import Commit, folded
from intakt.transform.pipelines.compute import Computation, Computed
from intakt.transform.pipelines.perform import in_order, runs_by_dataset
from intakt.transform.steps.follow import is_passing


@contextmanager
def recomputed(
    db: Connection, archive: Archive, tenant: Tenant, table: Table, count: Callable[[int], None]
) -> Iterator[ScratchTable]:
    """A target or a list of skips as its standing runs give it, or a registry as the journal has it.

    `count` hears how many deliveries each of the runs has.
    """
    history = accounts(db, tenant, table.name)
    computation, results = Computation(db, archive, tenant, ids.Registries(db, tenant)), []
    for run in deciding(table.name, history):
        _refuse_outdated(table, run)
        results.append(computation.result(run))
        count(len(run.deliveries))
    if assigned := [row for account in history for row in account.assigned.get(table.name, [])]:
        results.append(Computed(next(run for account in history for run in account.runs)))
        results[-1].records[table.name].add(ids.as_records(assigned))
    with folded(db, tenant, table, results) as scratch:
        yield scratch


def repeat(
    db: Connection, archive: Archive, job: Job, body: dict[str, Any], recorded: Recorded
) -> tuple[Outcome, str | None]:
    """Also return why the write is left empty, if it is. That must cost neither its ids nor every later write."""
    account = msgspec.convert(body["pipeline"], Account, str_keys=True)
    definitions = {name: msgspec.convert(each["definition"], Dataset) for name, each in body["datasets"].items()}
    registries = ids.Registries(db, job.feed.tenant, account.assigned)
    runs = runs_by_dataset(db, job, account, [name for name in definitions if name not in account.assigned])
    computation = Computation(db, archive, job.feed.tenant, registries, definitions=definitions)
    shapes: dict[str, Shape] = {name: partial(fixed_shape, dataset) for name, dataset in definitions.items()}
    nothing = Commit(db, archive, job, account, {name: [] for name in runs}, registries)
    if recorded.number is None and not any(run.sources for run in account.runs):
        return nothing.write(shapes, recorded, numbered=True, empty=True), None  # it left neither records nor skips
    try:
        with translate_errors(), db.transaction():
            computed = {run.job: computation.result(run) for run in in_order(runs.values())}
            results = {name: [computed[run.job] for run in each] for name, each in runs.items()}
            return Commit(db, archive, job, account, results, registries).write(shapes, recorded, numbered=True), None
    except IntaktError as error:
        if is_passing(db, error):
            raise
        outcome = nothing.write(shapes, recorded, numbered=True, empty=True)
        return outcome, f"write {recorded.number} is empty, since {error}"


def _refuse_outdated(table: Table, run: Run) -> None:
    for plugin in (stage.plugin for stage in run.recipe.stages if stage.plugin):
        is_installed = plugin.name in registry.installed("transform")
        if not is_installed or registry.create("transform", plugin.name).version != plugin.version:
            raise OutdatedError(
                f"{table.name} was not recomputed, since version {plugin.version} of {plugin.name} is not installed; "
                f"`intakt pipeline run {run.recipe.pipeline}` brings it up to date"
            )
