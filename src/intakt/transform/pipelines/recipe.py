"""All that a run does with what it fetched. It names no file of the configuration, so a replay needs none."""

import hashlib
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from intakt.schema.options import Options
from intakt.schema.spec import DatasetSpec

STEP = "step "
"""Progress is told of each step as this and its name: with no total as it starts, and with its rows as it ends."""
Count = Annotated[int, Meta(ge=0)]


class Assertions(Struct, kw_only=True, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    min_rows: Count | None = None
    max_rows: Count | None = None
    unique: tuple[str, ...] = ()
    not_null: tuple[str, ...] = ()
    each: tuple[str, ...] = ()
    none: tuple[str, ...] = ()


class Ids(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    column: str = "id"
    source: tuple[str, ...] = field(name="from")
    registry: str = ""
    kind: str = ""


class Geometry(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    column: str = "geom"
    source: str = field(name="from")


class TargetStage(Struct, kw_only=True, frozen=True, omit_defaults=True):
    dataset: str
    spec: DatasetSpec
    prunes: bool = False
    """A record that leaves is deleted, unless a foreign key refers to it."""
    geometry: Geometry | None = None


class Reading(Struct, frozen=True):
    options: Options
    spec: DatasetSpec
    only_declared: bool = False


class Script(Struct, frozen=True):
    name: str
    text: str


class Plugin(Struct, frozen=True):
    name: str
    version: str


class Stage(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """One step. It has one of `reading`, `script` and `plugin`."""

    name: str
    needs: tuple[str, ...] = ()
    reading: Reading | None = None
    script: Script | None = None
    plugin: Plugin | None = None
    parameters: dict[str, str] = field(default_factory=dict)
    assertions: Assertions = Assertions()
    ids: Ids | None = None
    target: TargetStage | None = None


class Recipe(Struct, frozen=True):
    pipeline: str
    stages: list[Stage]
    """Each after those that it needs."""
    shared: bool = False
    """Whether its registries are made for every tenant."""

    @property
    def version(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:12]

    @property
    def targets(self) -> dict[str, TargetStage]:
        return {stage.target.dataset: stage.target for stage in self.stages if stage.target}

    def target_after(self, step: str) -> str:
        """The first target that follows from the step. Its skips count against that one."""
        reached = {step}
        for stage in self.stages:
            if stage.name == step or reached.intersection(stage.needs):
                if stage.target:
                    return stage.target.dataset
                reached.add(stage.name)
        return next(iter(self.targets))


class Manifest(Struct, kw_only=True, frozen=True):
    """A run's first delivery. So a changed script is new bytes to gate 1, and the archive keeps it."""

    recipe: Recipe
    files: dict[str, list[str]]
    """The names of the following deliveries, by source."""
    postgis: bool
