"""What the journal keeps of a pipeline's writes, and which of its runs stand."""

from collections.abc import Collection, Iterable, Iterator

import msgspec
from msgspec import Struct, field

from intakt.db.statements import Connection
from intakt.ledger import journal
from intakt.ledger.catalog import Tenant
from intakt.parse.old_readings import completed
from intakt.schema.options import Options
from intakt.schema.plan import Plan
from intakt.transform.pipelines.recipe import SKIPS, Recipe, Target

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

    def target_of(self, dataset: str) -> Target | None:
        """A target's list of skips follows the target."""
        targets = self.recipe.targets
        return targets.get(dataset) or targets.get(dataset.removesuffix(SKIPS))


class Account(Struct, kw_only=True, frozen=True, omit_defaults=True):
    runs: list[Run] = field(default_factory=list)
    """The run that arrived, or those that were re-parsed."""
    amends: bool = False
    withdrawn: list[int] = field(default_factory=list)
    assigned: Assigned = field(default_factory=dict)
    retired: dict[str, list[str]] = field(default_factory=dict)
    """The hashes of the records that left, and were kept for a foreign key's sake."""


def accounts(db: Connection, tenant: Tenant, dataset: str) -> list[Account]:
    """Those of the dataset's writes since it was made."""
    bodies = []
    for kind, body in journal.entries_about(db, tenant, [dataset]):
        if kind == "write" and "pipeline" in body:
            bodies.append(completed(body)["pipeline"])
        elif kind == "schema" and body["action"] == "drop":
            bodies.clear()
    return msgspec.convert(bodies, list[Account], str_keys=True)


def deciding(dataset: str, history: Iterable[Account]) -> list[Run]:
    """The standing runs that decide the dataset, in order: the latest snapshot, and the upserts since."""
    runs: dict[int, Run] = {}
    for account in history:
        runs |= {run.job: run for run in account.runs if run.target_of(dataset)}
        if account.withdrawn:
            runs = {job: run for job, run in runs.items() if not _is_among(run, account.withdrawn)}
    return list(_back_to_snapshot(dataset, runs))[::-1]


def _is_among(run: Run, deliveries: Collection[int]) -> bool:
    return not set(run.deliveries).isdisjoint(deliveries)


def _back_to_snapshot(dataset: str, runs: dict[int, Run]) -> Iterator[Run]:
    for job in sorted(runs, reverse=True):
        yield runs[job]
        if (target := runs[job].target_of(dataset)) and target.spec.mode == "snapshot":
            return
