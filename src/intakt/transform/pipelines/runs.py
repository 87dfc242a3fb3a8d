"""What the journal keeps of a pipeline's writes, and which of its runs stand."""

from collections.abc import Collection, Iterable, Iterator
from typing import Self

from msgspec import Struct, field
from msgspec.structs import replace

from intakt.db.statements import Connection
from intakt.ledger import journal
from intakt.ledger.catalog import Tenant
from intakt.ledger.derived import SKIPS_SUFFIX
from intakt.ledger.entries import Entry, SchemaEntry, WriteEntry
from intakt.parse.old_readings import completed
from intakt.schema.options import Options
from intakt.schema.plan import Plan
from intakt.transform.pipelines.recipe import Recipe, TargetStage

Assigned = dict[str, list[tuple[str, str, int]]]
"""By registry: a kind, a source id, and its id."""


class Pulled(Struct, frozen=True):
    """One source's deliveries."""

    readings: dict[int, Options]
    plan: Plan | None = None
    """None until they have been read."""


class Run(Struct, kw_only=True, frozen=True):
    job: int
    manifest: int
    """The delivery. It is the origin of the records that name no row."""
    recipe: Recipe
    sources: dict[str, Pulled]
    input_write: int
    reads: list[str] = field(default_factory=list)
    """The tables that its steps read beside their own."""

    @property
    def deliveries(self) -> list[int]:
        return [self.manifest, *(id_ for pulled in self.sources.values() for id_ in pulled.readings)]

    def target_of(self, dataset: str) -> TargetStage | None:
        """A target's list of skips follows the target."""
        targets = self.recipe.targets
        return targets.get(dataset) or targets.get(dataset.removesuffix(SKIPS_SUFFIX))


class Runs(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """What one write did."""

    runs: list[Run] = field(default_factory=list)
    """The run that arrived, or those that were re-parsed."""
    amends: bool = False
    withdrawn: list[int] = field(default_factory=list)
    assigned: Assigned = field(default_factory=dict)
    retired: dict[str, list[str]] = field(default_factory=dict)
    """The hashes of the records that left, and were kept for a foreign key's sake."""


class PipelineEntry(WriteEntry, kw_only=True, frozen=True):
    PRODUCER = "pipeline"
    pipeline: Runs

    def upgraded(self) -> Self:
        def complete(pulled: Pulled) -> Pulled:
            return replace(pulled, readings=completed(pulled.readings, self.write.id)) if pulled.plan else pulled

        runs = [
            replace(run, sources={name: complete(each) for name, each in run.sources.items()})
            for run in self.pipeline.runs
        ]
        return replace(self, pipeline=replace(self.pipeline, runs=runs))


def history_of(db: Connection, tenant: Tenant, dataset: str) -> list[Runs]:
    """What each of the dataset's writes has done since it was made."""
    history: list[Runs] = []
    types: tuple[type[Entry], ...] = PipelineEntry, SchemaEntry
    for entry in journal.entries_about(db, tenant, [dataset], *types):
        if isinstance(entry, PipelineEntry):
            history.append(entry.pipeline)
        elif isinstance(entry, SchemaEntry) and entry.action == "drop":
            history.clear()
    return history


def runs_by_dataset(db: Connection, tenant: Tenant, made: Runs, datasets: Iterable[str]) -> dict[str, list[Run]]:
    """The runs whose records each dataset takes in the write."""
    earlier = {name: history_of(db, tenant, name) if made.amends else [] for name in datasets}
    return {name: deciding(name, [*history, made]) for name, history in earlier.items()}


def in_order(runs: Iterable[list[Run]]) -> list[Run]:
    return sorted({run.job: run for each in runs for run in each}.values(), key=lambda run: run.job)


def deciding(dataset: str, history: Iterable[Runs]) -> list[Run]:
    """The standing runs that decide the dataset, in order: the latest snapshot, and the upserts since."""
    runs: dict[int, Run] = {}
    for made in history:
        runs |= {run.job: run for run in made.runs if run.target_of(dataset)}
        if made.withdrawn:
            runs = {job: run for job, run in runs.items() if not _is_among(run, made.withdrawn)}
    return list(_back_to_snapshot(dataset, runs))[::-1]


def _is_among(run: Run, deliveries: Collection[int]) -> bool:
    return not set(run.deliveries).isdisjoint(deliveries)


def _back_to_snapshot(dataset: str, runs: dict[int, Run]) -> Iterator[Run]:
    for job in sorted(runs, reverse=True):
        yield runs[job]
        if (target := runs[job].target_of(dataset)) and target.spec.mode == "snapshot":
            return
