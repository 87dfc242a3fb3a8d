"""Runs steps again at a recorded write: in full to check their outputs, or as they first ran for a rebuild."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import msgspec
import polars as pl

from intakt import registry
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection
from intakt.errors import IntaktError
from intakt.ledger import tables
from intakt.ledger.catalog import ScratchTable, Table, Tenant
from intakt.ledger.change import Change
from intakt.ledger.sender import Sender
from intakt.ledger.write import Recorded, Shape, fixed_shape
from intakt.schema.dataset import Dataset
from intakt.transform.steps import relations
from intakt.transform.steps.compute import Computation, Result
from intakt.transform.steps.follow import is_passing
from intakt.transform.steps.graph import blamed, installed
from intakt.transform.steps.record import Account, fill, recording, scope_of
from intakt.transform.steps.state import Computed, State

NO_VERSION = ""  # no step has it, so the next run is one in full


class OutdatedError(IntaktError):
    """What a dataset was computed from is there no longer."""


@contextmanager
def recomputed(db: Connection, tenant: Tenant, table: Table, name: str) -> Iterator[ScratchTable | None]:
    """The dataset as its step gives it in full, from the inputs as it last saw them. Use it inside a snapshot.

    None if the step has never run for the tenant.
    """
    if name not in registry.installed("step") or table.name not in (step := installed(name)).writes:
        raise OutdatedError(f"{table.name} was not recomputed, since no installed step {name} writes it")
    state = State.of(db, tenant, [step])
    if step.main in state.datasets and state.datasets[step.main].computed is None:
        yield None
        return
    if (computed := state.computed(step)) is None:
        raise OutdatedError(
            f"{table.name} was not recomputed, since the step {name} or its inputs have been replaced; "
            "`intakt worker --drain` brings it up to date"
        )
    with _blaming(db, name), Sender(db) as sender:
        result, scratch = (
            Computation(db, state, step, computed.input_write).result(None),
            tables.create_scratch(db, table),
        )
        rows = result.records[table.name].rows
        fill(
            Change(db, sender, scratch, tenant, 0, scope_of(result), expected_rows=rows, stored=0, is_new=False), result
        )
    yield scratch


def repeat(db: Connection, tenant: Tenant, body: dict[str, Any], recorded: Recorded) -> str | None:
    """Make a step's write again. Return why it is left empty, if it is.

    A step that can no longer make the write must not cost a rebuild every later one.
    """
    account = msgspec.convert(body["step"], Account)
    shapes: dict[str, Shape] = {
        name: partial(fixed_shape, msgspec.convert(described["definition"], Dataset))
        for name, described in body["datasets"].items()
    }
    try:
        with _blaming(db, account.step), db.transaction():
            _repeat(db, tenant, account, shapes, recorded)
    except IntaktError as error:
        if is_passing(db, error):
            raise
        account = msgspec.structs.replace(account, computed=Computed(NO_VERSION, 0, {}))
        origin = body["write"]["origin"]
        with recording(db, tenant, account, shapes, Result(pl.DataFrame()), recorded, origin):
            return f"write {recorded.number} is empty, since {error}"
    return None


def _repeat(db: Connection, tenant: Tenant, account: Account, shapes: dict[str, Shape], recorded: Recorded) -> None:
    step = installed(account.step)
    state = State.of(db, tenant, [step])
    last = found.computed if (found := state.datasets.get(account.outputs[0])) else None
    since = None if last is None or last.version == NO_VERSION else account.since
    if since is None:
        relations.index_inputs(db, state, step)
    computation = Computation(db, state, step, account.computed.input_write)
    result = computation.result(since) if recorded.number else Result(pl.DataFrame())
    with recording(db, tenant, account, shapes, result, recorded):
        pass


@contextmanager
def _blaming(db: Connection, step: str) -> Iterator[None]:
    try:
        with translate_errors():
            yield
    except (Exception, pl.exceptions.PanicException) as error:
        if is_passing(db, error):
            raise
        raise IntaktError(blamed(step, error)) from error
