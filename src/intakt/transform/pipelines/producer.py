"""A pipeline as a producer: for a run, a re-parse or a withdrawal, for a rebuild, and for `verify`."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec.structs import replace
from psycopg import sql

from intakt import registry
from intakt.archive.archive import Archive
from intakt.db.failures import is_passing, translate_errors
from intakt.db.statements import Connection, Statements, names
from intakt.errors import IntaktError, OutdatedError, SchemaError, UnavailableError
from intakt.intake import deliveries, feeds
from intakt.ledger import journal, references
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.counts import Counts
from intakt.ledger.derived import PIPELINES
from intakt.ledger.entries import WriteStamp
from intakt.ledger.producer import Destination, Producer, Replayable, commit, replay
from intakt.ledger.scope import Scope
from intakt.ledger.write import Shape, Write, recorded_shapes
from intakt.queue import jobs
from intakt.queue.jobs import Job
from intakt.queue.outcome import Outcome
from intakt.transform.pipelines import ids, table_extras
from intakt.transform.pipelines.compute import Computation, Computed
from intakt.transform.pipelines.recipe import Stage
from intakt.transform.pipelines.runs import PipelineEntry, Run, Runs, deciding, history_of, in_order, runs_by_dataset

SQL = Statements(__file__)


class OvertakenError(Exception):
    """Another pipeline has drawn ids from a registry since these were drawn."""


class PipelineWrite(Producer[Outcome]):
    owner = PIPELINES

    def __init__(
        self,
        db: Connection,
        archive: Archive,
        job: Job,
        runs: Runs,
        shapes: Mapping[str, Shape],
        results: Mapping[str, list[Computed] | None],
        registries: ids.Registries,
        *,
        is_recorded: bool = False,
    ) -> None:
        """`results` has, for each dataset but the registries, the runs whose records it takes. None leaves it alone."""
        self._db, self._archive, self._job, self._tenant = db, archive, job, job.feed.tenant
        self._runs, self._shapes, self._results, self._registries = runs, shapes, results, registries
        self._is_recorded, self._retired = is_recorded, dict[str, list[str]]()
        fresh = {run.job for run in runs.runs}
        computed = (each for group in results.values() for each in group or ())
        self._fresh = list({each.run.job: each for each in computed if each.run.job in fresh}.values())

    def shapes(self) -> Mapping[str, Shape]:
        return self._shapes

    def prepare(self, write: Write) -> None:
        if not self._registries.are_current():
            raise OvertakenError
        self._write = write

    def fill(self, destination: Destination) -> None:
        for name, drawn in self._registries.assigned.items():
            change = destination.change(name, None, len(drawn))
            change.add(ids.as_records(drawn))
            change.apply()
            table_extras.add_unique(self._db, change.table, "id")
        is_guarded = not (self._is_recorded or self._job.instructions.force)
        counts = {
            name: _change(self._db, self._tenant, destination, name, self._runs, results, is_guarded=is_guarded)
            for name, results in self._results.items()
        }
        for name in reversed(counts):  # later steps' targets may refer to earlier ones
            if stage := self._stage_of(name):
                self._finish_target(destination.tables[name], stage, destination.id, counts[name])

    def entry(self, write: Write) -> PipelineEntry:
        db, job, runs = self._db, self._job, self._runs
        if runs.amends:
            reread = [id_ for run in runs.runs for id_ in run.deliveries]
            deliveries.note_amended(db, reread, runs.withdrawn, list(self._results))
        else:
            jobs.cancel_held_before(db, job)
        for name in self._results:
            # Not as a feed of snapshots: a pipeline that is renamed takes its targets along.
            feeds.join_dataset(db, job.feed, write.tables[name], snapshot=False)
        for writer in (writer for result in self._fresh for writer in result.writers):
            writer.store(db, self._archive, job.id, write.id)
        origin: dict[str, object] = {"job": job.id}
        for run in runs.runs[-1:]:
            origin |= {"pipeline": run.recipe.pipeline, "version": run.recipe.version, "input_write": run.input_write}
        stamp = WriteStamp(kind=PIPELINES if job.kind == "parse" else job.kind, origin=origin)
        return PipelineEntry(
            write=stamp, pipeline=replace(runs, assigned=self._registries.assigned, retired=self._retired)
        )

    def finish(self, write: Write) -> Outcome:
        outcome = Outcome(
            status="written" if write.changes_anything else "unchanged",
            write=write.number,
            rows=sum(each.rows for each in self._fresh),
            datasets={name: write.counts[name] for name in (*self._results, *self._registries.assigned)},
            skips=[skip for each in self._fresh for skip in each.skips],
            notices=[notice for each in self._fresh for notice in each.notices],
        )
        jobs.end(self._db, self._job, outcome, write.id if write.number else None)
        return outcome

    def _finish_target(self, table: Table, stage: Stage, write_id: int, counts: Counts) -> None:
        db, target = self._db, stage.target
        assert target
        if target.prunes and counts.removed and self._is_recorded:
            references.delete_all_but(db, table, write_id, self._runs.retired.get(table.name, []))
        elif target.prunes and counts.removed:
            self._retired[table.name] = references.delete_unreferenced(db, table, write_id)
        if stage.ids and set(table.dataset.key) in ({*stage.ids.source}, {stage.ids.column}):
            table_extras.add_unique(db, table, stage.ids.column)
        if target.geometry:
            table_extras.add_geometry(db, table, target.geometry, is_new=table.name in self._write.created)

    def add_late_geometries(self) -> list[str]:
        """After the commit. Return a notice for each that could not be added, which the next run tries again."""
        notices = []
        for name in self._results:
            if (stage := self._stage_of(name)) and stage.target and stage.target.geometry:
                try:
                    table_extras.add_geometry_late(self._db, self._write.tables[name], stage.target.geometry)
                except (SchemaError, UnavailableError) as error:
                    notices.append(f"{name} has no column {stage.target.geometry.column} yet: {error}")
        return notices

    def _stage_of(self, name: str) -> Stage | None:
        stages = (stage for each in reversed(self._results[name] or ()) for stage in each.run.recipe.stages)
        return next((stage for stage in stages if stage.target and stage.target.dataset == name), None)


def _change(
    db: Connection,
    tenant: Tenant,
    destination: Destination,
    name: str,
    runs: Runs,
    results: list[Computed] | None,
    *,
    is_guarded: bool,
) -> Counts:
    if results is None:
        change = destination.change(name)
        change.apply()
    elif runs.amends:
        table = destination.tables[name]
        with replay(db, tenant, {name: table}, [_Standing(db, tenant, table, results, runs.withdrawn)]) as scratch:
            change = destination.change(name)
            change.restate(scratch[name], [id_ for each in results for id_ in each.run.deliveries])
    else:
        (result,) = results
        target = result.run.target_of(name)
        assert target
        scope = Scope(snapshot=target.spec.mode == "snapshot", guarded=is_guarded and target.dataset == name)
        change = destination.change(name, scope, result.records[name].rows)
        change.skipped(result.skipped_rows[name], result.skipped_values[name])
        for records in result.records[name].drain():
            change.add(records)
        change.apply()
    return change.counts


class Again(Replayable):
    """One of a dataset's writes as it would have been, had its files and inputs always been as they now are."""

    def __init__(
        self, db: Connection, archive: Archive, tenant: Tenant, entry: PipelineEntry, runs: list[Run], usage: ids.Usage
    ) -> None:
        self._db, self._archive, self._tenant, self._entry, self._runs = db, archive, tenant, entry, runs
        self.write_id, self._usage = entry.write.id, usage

    def fill(self, destination: Destination) -> None:
        db, tenant, made, (name,) = self._db, self._tenant, self._entry.pipeline, destination.tables
        if name in made.assigned:
            change = destination.change(name, None, len(made.assigned[name]))
            change.add(ids.as_records(made.assigned[name]))
            change.apply()
            return
        definitions = {name: each.definition for name, each in self._entry.datasets.items()}
        registries = ids.Registries(db, tenant, {}, self._usage)
        computation = Computation(db, self._archive, tenant, registries, definitions=definitions)
        results = [computation.result(run) for run in self._runs]
        for own, rows in made.assigned.items():
            self._usage.drawn |= {(own, kind, source_id): id_ for kind, source_id, id_ in rows}
        counts = _change(db, tenant, destination, name, made, results, is_guarded=False)
        if counts.removed and any(target.prunes for run in self._runs[-1:] if (target := run.recipe.targets.get(name))):
            references.delete_all_but(db, destination.tables[name], self.write_id, made.retired.get(name, []))


def at_every_write(
    db: Connection, archive: Archive, tenant: Tenant, name: str, writes: Collection[int], usage: ids.Usage
) -> Iterator[Again]:
    """`writes` are the ids of those that the dataset has."""
    history: list[Runs] = []
    for entry in journal.entries_about(db, tenant, [name], PipelineEntry):
        if history or entry.write.id in writes:
            history.append(made := entry.pipeline)
        if entry.write.id in writes:
            yield Again(db, archive, tenant, entry, deciding(name, history if made.amends else [made]), usage)


class _Standing(Replayable):
    """All that these runs give a dataset. With `withdrawn`, an unchanged record keeps any origin that still stands."""

    def __init__(
        self, db: Connection, tenant: Tenant, table: Table, results: list[Computed], withdrawn: list[int] | None = None
    ) -> None:
        self._db, self._tenant, self._table, self._results, self._withdrawn = db, tenant, table, results, withdrawn

    def fill(self, destination: Destination) -> None:
        table = self._table
        if self._withdrawn is not None:
            SQL.run(
                self._db,
                "copy_standing",
                scratch=destination.tables[table.name].current,
                current=table.current,
                columns=names(table.columns),
                mine=table.rows_of(self._tenant),
                live=sql.SQL("not _retired" if table.retires else "true"),
                withdrawn=sql.Literal(self._withdrawn),
            )
        spools = [each.records[table.name] for each in self._results]
        change = destination.change(table.name, Scope(snapshot=True), sum(spool.rows for spool in spools))
        for records in (records for spool in spools for records in spool.drain()):
            change.add(records)
        change.apply()


def in_full(db: Connection, archive: Archive, tenant: Tenant, table: Table) -> tuple[list[Replayable], int]:
    """What gives a target or a list of skips from its standing runs, or a registry from the journal.

    Also return how many deliveries those runs have.
    """
    history = history_of(db, tenant, table.name)
    runs, computation = deciding(table.name, history), Computation(db, archive, tenant, ids.Registries(db, tenant))
    _refuse_outdated(table, runs)
    results = [computation.result(run) for run in runs]
    if assigned := [row for each in history for row in each.assigned.get(table.name, [])]:
        results.append(Computed(next(run for each in history for run in each.runs)))
        results[-1].records[table.name].add(ids.as_records(assigned))
    return [_Standing(db, tenant, table, results)], sum(len(run.deliveries) for run in runs)


def repeat(db: Connection, archive: Archive, job: Job, entry: PipelineEntry) -> str | None:
    """Return why the write is left empty, if it is. That must cost neither its ids nor every later write."""
    tenant, made, shapes = job.feed.tenant, entry.pipeline, recorded_shapes(entry)
    definitions = {name: each.definition for name, each in entry.datasets.items()}
    registries = ids.Registries(db, tenant, made.assigned)
    runs = runs_by_dataset(db, tenant, made, [name for name in definitions if name not in made.assigned])

    def write(results: Mapping[str, list[Computed] | None]) -> None:
        producer = PipelineWrite(db, archive, job, made, shapes, results, registries, is_recorded=True)
        commit(db, tenant, producer, entry.write)
        producer.add_late_geometries()

    if entry.write.number is None and not any(run.sources for run in made.runs):
        write(dict.fromkeys(runs))  # it left neither records nor skips
        return None
    try:
        with translate_errors(), db.transaction():
            computation = Computation(db, archive, tenant, registries, definitions=definitions)
            computed = {run.job: computation.result(run) for run in in_order(runs.values())}
            write({name: [computed[run.job] for run in each] for name, each in runs.items()})
    except IntaktError as error:
        if is_passing(db, error):
            raise
        write(dict.fromkeys(runs))
        return f"write {entry.write.number} is empty, since {error}"
    return None


def _refuse_outdated(table: Table, runs: Iterable[Run]) -> None:
    for run in runs:
        for plugin in (stage.plugin for stage in run.recipe.stages if stage.plugin):
            is_installed = plugin.name in registry.installed("transform")
            if not is_installed or registry.create("transform", plugin.name).version != plugin.version:
                raise OutdatedError(
                    f"{table.name} was not recomputed, since version {plugin.version} of {plugin.name} is not "
                    f"installed; `intakt pipeline run {run.recipe.pipeline}` brings it up to date"
                )
