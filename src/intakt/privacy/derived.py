"""Computes what steps and pipelines derived anew, at each of their writes, once their inputs have lost values."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from graphlib import CycleError, TopologicalSorter

from psycopg import sql
from psycopg.types.json import Json

from intakt.archive.archive import Archive
from intakt.db.failures import is_passing, translate_errors
from intakt.db.statements import Connection, Statements, all_of, names
from intakt.errors import IntaktError
from intakt.ledger import catalog, guard, partitions
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.change import Change
from intakt.ledger.derived import PIPELINES, queue_steps, step_of
from intakt.ledger.producer import Destination, Replayable, replay
from intakt.ledger.scope import Scope
from intakt.transform.pipelines import producer as pipelines
from intakt.transform.pipelines.ids import Usage
from intakt.transform.pipelines.runs import history_of
from intakt.transform.steps import producer as steps
from intakt.transform.steps.graph import steps_near
from intakt.transform.steps.state import datasets_of

SQL = Statements(__file__)


@dataclass(frozen=True)
class _Maker:
    """A step, or a pipeline as far as one dataset goes."""

    writes: tuple[str, ...]
    reads: frozenset[str]
    deliveries: frozenset[int]
    step: str | None
    registries: frozenset[str] = frozenset()
    """Of its stable ids. They are among what it reads, and may have to change with it."""


def following(db: Connection, tenant: Tenant, datasets: Collection[str], deliveries: Collection[int]) -> list[str]:
    """The derived datasets that these are among or lead to, or that rest on these deliveries. Inputs come first."""
    makers, stale = _makers(db, tenant), set(datasets)
    waiting = set(makers)
    while due := {m for m in waiting if stale & {*m.reads, *m.writes} or not m.deliveries.isdisjoint(deliveries)}:
        stale.update(name for each in due for name in (*each.writes, *each.registries))
        waiting -= due
    return [name for each in makers if each not in waiting for name in each.writes]


def compute_anew(
    db: Connection, archive: Archive, tenant: Tenant, datasets: Collection[str], usage: Usage
) -> Iterator[str]:
    """Yield why any could not be. Call it in a transaction."""
    for maker in _makers(db, tenant) if datasets else ():
        if not set(maker.writes).isdisjoint(datasets):
            try:
                with translate_errors(), db.transaction():
                    _compute(db, archive, tenant, maker, usage)
            except IntaktError as error:
                if is_passing(db, error):
                    raise
                yield f"{maker.writes[0]} could not be computed anew, and is as it was: {str(error).removesuffix('.')}"


def of_missing_steps(db: Connection, tenant: Tenant) -> list[str]:
    """Nobody knows what these were computed from."""
    known = {name for each in _makers(db, tenant) for name in each.writes}
    return [name for name in datasets_of(db, tenant) if name not in known and step_of(db, name)]


def make_due(db: Connection, tenant: Tenant, datasets: Collection[str]) -> None:
    """A run of a step that changed nothing has no write to mend, so each runs once more in full."""
    if SQL.run(db, "forget_progress", tenant=tenant.id, datasets=list(datasets), version=steps.NO_VERSION).rowcount:
        queue_steps(db, tenant)


def _makers(db: Connection, tenant: Tenant) -> list[_Maker]:
    own, makers = datasets_of(db, tenant), []
    for step in steps_near(own)[0]:
        if writes := tuple(name for name in step.writes if name in own):
            makers.append(_Maker(writes, frozenset(step.reads), frozenset(), step.name))
    for name in (name for name in own if step_of(db, name) == PIPELINES):
        runs = [run for each in history_of(db, tenant, name) for run in each.runs if run.target_of(name)]
        reads = frozenset(
            catalog.canonical_name(db, each) for each in {r for run in runs for r in run.reads} if '"' not in each
        )
        registries = frozenset(stage.ids.registry for run in runs for stage in run.recipe.stages if stage.ids)
        deliveries = frozenset(id_ for run in runs for id_ in run.deliveries)
        makers.append(_Maker((name,), reads | registries, deliveries, None, registries))
    graph = {each: [o for o in makers if o is not each and each.reads.intersection(o.writes)] for each in makers}
    with suppress(CycleError):
        return list(TopologicalSorter(graph).static_order())
    return makers


def _compute(db: Connection, archive: Archive, tenant: Tenant, maker: _Maker, usage: Usage) -> None:
    tables = {name: catalog.existing_table(db, name) for name in maker.writes}
    writes = set(SQL.value(db, "writes", datasets=[table.id for table in tables.values()], tenant=tenant.id))
    producers: Iterable[Replayable] = (
        steps.at_every_write(db, tenant, maker.step, writes)
        if maker.step
        else pipelines.at_every_write(db, archive, tenant, maker.writes[0], writes, usage)
    )
    counts: list[dict[str, int]] = []

    def note(write_id: int, change: Change) -> None:
        ids = {"dataset_id": abs(change.table.id), "write_id": write_id}
        counts.append({**ids, "records": change.records_after, **vars(change.counts)})

    with replay(db, tenant, tables, (_Counted(each, partial(note, each.write_id)) for each in producers)) as scratch:
        guard.admit(db)
        for name, table in tables.items():
            partitions.create_months(db, table, scratch[name].current)
            _take_over(db, tenant, table, scratch[name])
        SQL.run(db, "put_counts", counts=Json(counts), tenant=tenant.id)


def _take_over(db: Connection, tenant: Tenant, table: Table, replayed: Table) -> None:
    """By difference, so that a record which stays keeps whatever refers to it."""
    equal = sql.SQL("{} = {}").format
    told = [name for name in table.own_columns if name not in table.identity]
    values = [name for name in table.columns if name not in table.identity]
    SQL.run(
        db,
        "take_over",
        current=table.current,
        history=table.history,
        replayed=replayed.current,
        replayed_history=replayed.history,
        mine=table.rows_of(tenant),
        columns=names(table.columns),
        values=names(values),
        r_values=names(values, "r"),
        same=all_of(equal(sql.Identifier("c", name), sql.Identifier("r", name)) for name in table.identity),
        c_told=names(told, "c"),
        r_told=names(told, "r"),
    )


class _Counted(Replayable):
    def __init__(self, producer: Replayable, note: Callable[[Change], None]) -> None:
        self._producer, self._note, self.write_id = producer, note, producer.write_id

    def fill(self, destination: Destination) -> None:
        self._producer.fill(watched := _Watched(destination))
        for change in watched.changes:
            self._note(change)


class _Watched:
    def __init__(self, destination: Destination) -> None:
        self._destination, self.id, self.changes = destination, destination.id, list[Change]()
        self.tables: Mapping[str, Table] = destination.tables

    def change(self, dataset: str, scope: Scope | None = None, expected_rows: int = 0) -> Change:
        self.changes.append(self._destination.change(dataset, scope, expected_rows))
        return self.changes[-1]
