"""Does a pipeline's job: a run, a re-parse or a withdrawal."""

from contextlib import suppress
from functools import partial
from itertools import islice

import msgspec
from msgspec.structs import replace

from intakt.archive.archive import Archive
from intakt.db.statements import Connection
from intakt.errors import SchemaError
from intakt.ledger import catalog
from intakt.ledger.derived import SKIPS_SUFFIX
from intakt.ledger.producer import commit
from intakt.ledger.query import write_number
from intakt.ledger.write import Shape
from intakt.queue.jobs import Job
from intakt.queue.outcome import Outcome
from intakt.queue.progress import Progress
from intakt.schema.dataset import Dataset
from intakt.transform.pipelines import ids
from intakt.transform.pipelines.compute import Computation, Computed
from intakt.transform.pipelines.producer import OvertakenError, PipelineWrite
from intakt.transform.pipelines.recipe import Manifest, Recipe
from intakt.transform.pipelines.runs import Pulled, Run, Runs, in_order, runs_by_dataset


def perform(db: Connection, archive: Archive, job: Job, progress: Progress, *, numbered: bool) -> Outcome:
    while True:
        with suppress(OvertakenError):
            return _attempt(db, archive, job, progress, numbered)


def _attempt(db: Connection, archive: Archive, job: Job, progress: Progress, numbered: bool) -> Outcome:
    tenant = job.feed.tenant
    registries = ids.Registries(db, tenant)
    made = _arrival(db, archive, job) if job.kind == "parse" else _amendment(db, job)
    names = [*job.instructions.datasets, *(name + SKIPS_SUFFIX for name in job.instructions.datasets)]
    runs = runs_by_dataset(db, job.feed.tenant, made, dict.fromkeys(names))
    fresh, computed = {run.job for run in made.runs}, dict[int, Computed]()
    for run in in_order(runs.values()):
        checked, forced = run.job in fresh, made.amends or job.instructions.force
        computed[run.job] = Computation(db, archive, tenant, registries, progress, checked, forced).result(run)
    results = {name: [computed[run.job] for run in each] for name, each in runs.items()}
    results = {name: each for name, each in results.items() if _takes_part(db, name, each)}
    shapes: dict[str, Shape] = {name: partial(_shaped, name, each) for name, each in results.items()}
    shared = any(each.run.recipe.shared for each in computed.values())
    shapes |= {name: partial(ids.shape, name, shared) for name in registries.assigned}
    made = replace(made, runs=[computed[run.job].run for run in made.runs if run.job in computed])
    progress("writing", 0, None)
    producer = PipelineWrite(db, archive, job, made, shapes, results, registries)
    outcome = commit(db, tenant, producer, numbered=numbered)
    outcome.notices += producer.add_late_geometries() if numbered else []
    return outcome


def _arrival(db: Connection, archive: Archive, job: Job) -> Runs:
    with archive.open(job.deliveries[0].sha256) as stream:
        manifest = msgspec.json.decode(stream.read(), type=Manifest)
    files = (delivery.id for delivery in job.deliveries[1:])
    sources = {
        stage.name: Pulled(dict.fromkeys(islice(files, len(manifest.files[stage.name])), stage.reading.options))
        for stage in manifest.recipe.stages
        if stage.reading
    }
    first, now = job.deliveries[0].id, write_number(db, None)
    return Runs(runs=[Run(job=job.id, manifest=first, recipe=manifest.recipe, sources=sources, input_write=now)])


def _amendment(db: Connection, job: Job) -> Runs:
    deliveries = [delivery.id for delivery in job.deliveries]
    if job.kind == "withdrawal":
        return Runs(amends=True, withdrawn=deliveries)
    recipe = msgspec.json.decode(job.instructions.options.extra["recipe"], type=Recipe)
    standing = runs_by_dataset(db, job.feed.tenant, Runs(amends=True), job.instructions.datasets)
    now, named = write_number(db, None), [run for run in in_order(standing.values()) if run.manifest in deliveries]
    return Runs(amends=True, runs=[_under(recipe, run, now) for run in named])


def _under(recipe: Recipe, run: Run, write: int) -> Run:
    """The run's files, to be read anew."""
    sources = {}
    for stage in recipe.stages:
        if stage.reading and stage.name not in run.sources:
            raise SchemaError(
                f"that run fetched nothing for the step {stage.name}. Use `intakt pipeline run {recipe.pipeline}`."
            )
        if stage.reading:
            sources[stage.name] = Pulled(dict.fromkeys(run.sources[stage.name].readings, stage.reading.options))
    return replace(run, recipe=recipe, sources=sources, input_write=write)


def _takes_part(db: Connection, name: str, results: list[Computed]) -> bool:
    """A list of skips is made with the first of them."""
    is_stated = any(name in each.run.recipe.targets or each.records[name].rows for each in results)
    return is_stated or catalog.find_table(db, name) is not None


def _shaped(name: str, results: list[Computed], stored: Dataset | None) -> Dataset:
    for each in results:
        stored = each.shapes[name](stored)
    if stored is None:
        raise SchemaError(f"the dataset {name} has been dropped. Run its pipeline again.")
    return stored
