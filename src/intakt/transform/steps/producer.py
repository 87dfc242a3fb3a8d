"""A step as a producer: for a live write, for a rebuild, and in full for `verify`."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from intakt import registry
from intakt.db.failures import is_passing, translate_errors
from intakt.db.statements import Connection
from intakt.errors import IntaktError, OutdatedError, UsageError
from intakt.ledger import journal
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.entries import WriteEntry, WriteStamp
from intakt.ledger.producer import Destination, Producer, Replayable, commit
from intakt.ledger.scope import Scope
from intakt.ledger.write import Shape, Write, recorded_shapes
from intakt.transform.steps import relations
from intakt.transform.steps.compute import Computation, Result
from intakt.transform.steps.graph import Installed, blamed, checked_step, installed
from intakt.transform.steps.state import Computed, State, note_computed

NO_VERSION = ""  # no step has it, so the next run is one in full


class StepProgress(Struct, kw_only=True, frozen=True):
    step: str
    outputs: list[str]
    """The main one first, and without the skips."""
    computed: Computed
    since: int | None
    """The input write of the run before; None for a run in full."""


class StepEntry(WriteEntry, kw_only=True, frozen=True):
    PRODUCER = "step"
    step: StepProgress


class StepWrite(Producer[Write]):
    def __init__(
        self,
        db: Connection,
        tenant: Tenant,
        run: StepProgress,
        shapes: Mapping[str, Shape],
        result: Result,
        check: Callable[[Write], None] = lambda _: None,
        stamp: WriteStamp | None = None,
    ) -> None:
        """`check` may raise before the write is sealed."""
        self._db, self._tenant, self._run, self._shapes, self._result = db, tenant, run, shapes, result
        self._check, self._stamp, self.owner = check, stamp, run.step

    def shapes(self) -> Mapping[str, Shape]:
        return self._shapes

    def fill(self, destination: Destination) -> None:
        result, outputs = self._result, self._run.outputs
        skips = sum(records.rows for name, records in result.records.items() if name not in outputs)
        for name in (name for name in self._shapes if name in destination.tables):
            change = destination.change(name, Scope(snapshot=result.parts is None), result.records[name].rows)
            change.skipped(skips if name == outputs[0] else 0, 0)
            if result.parts is not None:
                change.replace(result.parts)
            for records in result.records[name].drain():
                change.add(records)
            change.apply()
            if change.counts.superseded:
                raise UsageError(f"it gave {name} two records with one key. Mend the step.")

    def entry(self, write: Write) -> StepEntry:
        run = self._run
        note_computed(self._db, self._tenant, run.outputs, run.computed)
        self._check(write)
        origin = {"step": run.step, "version": run.computed.version, "input_write": run.computed.input_write}
        return StepEntry(write=self._stamp or WriteStamp(kind="step", origin=origin), step=run)

    def finish(self, write: Write) -> Write:
        return write


def in_full(db: Connection, tenant: Tenant, table: Table, name: str) -> list[Replayable]:
    """The step over its inputs as it last saw them. Empty if it has never run for the tenant. Call it in a snapshot."""
    if name not in registry.installed("step") or table.name not in (step := installed(name)).writes:
        raise OutdatedError(f"{table.name} was not recomputed, since no installed step {name} writes it")
    state = State.of(db, tenant, [step])
    if step.main in state.datasets and state.datasets[step.main].computed is None:
        return []
    if (computed := state.computed(step)) is None:
        raise OutdatedError(
            f"{table.name} was not recomputed, since the step {name} or its inputs have been replaced; "
            "`intakt worker --drain` brings it up to date"
        )
    with _blaming(db, name):
        result = Computation(db, state, step, computed.input_write).result(None)
    run = StepProgress(step=name, outputs=list(step.outputs), computed=computed, since=None)
    return [StepWrite(db, tenant, run, {table.name: lambda _: table.dataset}, result)]


def at_every_write(db: Connection, tenant: Tenant, name: str, writes: Collection[int]) -> Iterator[Replayable]:
    """What the step's writes with these ids would have been, had its inputs always been as they now read."""
    current, before = installed(name), None
    state = State.of(db, tenant, [current])
    for entry in journal.entries_about(db, tenant, current.writes, StepEntry):
        if entry.write.id in writes:
            run, step = entry.step, _as_of(current, entry.step)
            since = None if before is None or run.since is None else min(run.since, before)
            with _blaming(db, name):
                result = Computation(db, state, step, run.computed.input_write).result(since)
            again = StepWrite(db, tenant, run, recorded_shapes(entry), result)
            again.write_id, before = entry.write.id, run.computed.input_write
            yield again


def repeat(db: Connection, tenant: Tenant, entry: StepEntry, *, is_redacted: bool = False) -> str | None:
    """Make a step's write again. Return why it is left empty, if it is, since that must not cost every later write.

    Where its inputs have since been redacted, a run that changed nothing may now, so the next write makes up for it.
    """
    run, shapes, nothing = entry.step, recorded_shapes(entry), Result(pl.DataFrame())
    try:
        with _blaming(db, run.step), db.transaction():
            step = _as_of(installed(run.step), run)
            state = State.of(db, tenant, [step])
            last = found.computed if (found := state.datasets.get(run.outputs[0])) else None
            since = None if last is None or last.version == NO_VERSION else run.since
            if is_redacted and last and since is not None:
                since = min(since, last.input_write)
                run = run if entry.write.number else replace(run, computed=last)
            if since is None:
                relations.index_inputs(db, state, step)
            computation = Computation(db, state, step, run.computed.input_write)
            result = computation.result(since) if entry.write.number else nothing
            commit(db, tenant, StepWrite(db, tenant, run, shapes, result), entry.write)
    except IntaktError as error:
        if is_passing(db, error):
            raise
        run = replace(run, computed=Computed(NO_VERSION, 0, {}))
        commit(db, tenant, StepWrite(db, tenant, run, shapes, nothing, stamp=entry.write), entry.write)
        return f"write {entry.write.number} is empty, since {error}"
    return None


def _as_of(step: Installed, run: StepProgress) -> Installed:
    version = run.computed.version
    return step if version == step.step.version else checked_step(step.name, step.step.as_of(version))


@contextmanager
def _blaming(db: Connection, step: str) -> Iterator[None]:
    try:
        with translate_errors():
            yield
    except (Exception, pl.exceptions.PanicException) as error:
        if is_passing(db, error):
            raise
        raise IntaktError(blamed(step, error)) from error
