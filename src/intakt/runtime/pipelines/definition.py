"""A pipeline of the configuration."""

from dataclasses import dataclass
from datetime import timedelta

import msgspec
from msgspec.structs import replace

from intakt import registry
from intakt.cron import Schedule
from intakt.db.statements import Connection
from intakt.intake.instructions import Instructions, Target
from intakt.ledger import catalog
from intakt.ledger.derived import PIPELINES
from intakt.schema.options import Options
from intakt.sources.base import Source
from intakt.transform.pipelines.recipe import Plugin, Recipe, Stage

FEED_PREFIX = "pipeline:"


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    name: str
    tenant: str
    description: str | None
    schedule: Schedule | None
    expected: timedelta
    stages: list[Stage]
    sources: dict[str, Source]
    source_types: dict[str, str]
    shared: bool

    @property
    def feed(self) -> str:
        return FEED_PREFIX + self.name

    def recipe(self, db: Connection) -> Recipe:
        return Recipe(self.name, [_resolved(db, stage) for stage in self.stages], self.shared)


def instructions_for(recipe: Recipe, *, force: bool = False) -> Instructions:
    """Whatever its targets' modes, a run is a duplicate only of the latest, and only as a whole."""
    targets = {name: Target(name, target.spec, "snapshot") for name, target in recipe.targets.items()}
    return Instructions(targets=targets, adapter=PIPELINES, force=force)


def instructions_to_reparse(recipe: Recipe) -> Instructions:
    return replace(instructions_for(recipe), options=Options(extra={"recipe": msgspec.json.encode(recipe).decode()}))


def _resolved(db: Connection, stage: Stage) -> Stage:
    """With the plug-in's version, and the names by which the ledger knows the datasets."""
    plugin, ids, target = stage.plugin, stage.ids, stage.target
    return replace(
        stage,
        plugin=plugin and Plugin(plugin.name, registry.create("transform", plugin.name).version),
        ids=ids and replace(ids, registry=catalog.canonical_name(db, ids.registry)),
        target=target and replace(target, dataset=catalog.canonical_name(db, target.dataset)),
    )
