"""Runs a recipe's steps in a transaction that is rolled back, and keeps what they give. Nothing is written here."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import polars as pl
from msgspec.structs import replace

from intakt import registry
from intakt.archive.archive import Archive
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection
from intakt.errors import FORCE, HeldError, IntaktError, UnexpectedError
from intakt.ledger import catalog
from intakt.ledger.catalog import Tenant
from intakt.ledger.derived import SKIPS_SUFFIX
from intakt.ledger.write import Shape
from intakt.parse.record_writer import RecordWriter
from intakt.queue.outcome import SkipCount
from intakt.queue.progress import Progress, silent
from intakt.schema.dataset import Dataset
from intakt.spool import Spool
from intakt.transform.pipelines import assertions, skips, targets
from intakt.transform.pipelines.base import Transform
from intakt.transform.pipelines.ids import Registries
from intakt.transform.pipelines.reading import read_source
from intakt.transform.pipelines.recipe import STEP, Stage, TargetStage
from intakt.transform.pipelines.runs import Run
from intakt.transform.pipelines.workspace import Workspace

ANYWAY = {FORCE: "Mend the source or, to write it as it is"}


@dataclass
class Computed:
    run: Run
    """With its plans, and what it read."""
    shapes: dict[str, Shape] = field(default_factory=dict)
    records: dict[str, Spool] = field(default_factory=lambda: defaultdict(Spool))
    skipped_rows: Counter[str] = field(default_factory=Counter)
    skipped_values: Counter[str] = field(default_factory=Counter)
    writers: list[RecordWriter] = field(default_factory=list)
    skips: list[SkipCount] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    rows: int = 0


@dataclass
class Computation:
    db: Connection
    archive: Archive
    tenant: Tenant
    registries: Registries
    progress: Progress = silent
    checked: bool = False
    """Assertions and guards act on arrival, and never in a replay."""
    forced: bool = False
    definitions: Mapping[str, Dataset] = field(default_factory=dict)
    """What a journalled write made of its datasets."""

    def result(self, run: Run) -> Computed:
        result, stages = Computed(replace(run, sources=dict(run.sources))), run.recipe.stages
        with self.db.transaction(force_rollback=True):
            space = Workspace(self.db, self.tenant, run.input_write, [stage.name for stage in stages])
            for stage in stages:
                self.progress(STEP + stage.name, 0, None)
                with _blaming(stage.name):
                    rows = self._take(space, stage, result)
                self.progress(STEP + stage.name, rows, rows)
            if self.checked:
                self._note_reads(space, result)
        return result

    def _take(self, space: Workspace, stage: Stage, result: Computed) -> int:
        self._make_table(space, stage, result)
        for taken in skips.take_marked(space, stage.name):
            self._list_skips(stage, taken, result)
        if stage.ids:
            self.registries.give(space, stage.name, stage.ids)
        rows = space.count(stage.name)
        if self.checked:
            assertions.check(space, stage, rows)
        if stage.target:
            self._keep_records(space, stage, stage.target, result)
        return rows

    def _make_table(self, space: Workspace, stage: Stage, result: Computed) -> None:
        if stage.script:
            space.run_script(stage.name, stage.script, stage.parameters)
        elif stage.plugin:
            transform: Transform = registry.create("transform", stage.plugin.name)
            space.put(stage.name, transform.run(space, stage.needs, stage.parameters))
        elif stage.reading:
            sources, target = result.run.sources, result.run.recipe.target_after(stage.name)
            read = read_source(space, self.archive, self.tenant, stage.name, stage.reading, sources[stage.name], target)
            sources[stage.name] = read.pulled
            result.writers.append(read.writer)
            result.skips += read.writer.skips()
            result.notices += [f"{stage.name}: {notice}" for notice in read.writer.notices()]
            result.rows += read.counts.read
            result.skipped_rows[target] += read.counts.skipped
            result.skipped_values[target] += read.counts.skipped_values
            self._hold_for(read.unreadable, "cannot be read", result.run.recipe.targets[target])

    def _keep_records(self, space: Workspace, stage: Stage, target: TargetStage, result: Computed) -> None:
        name, run = target.dataset, result.run
        given = targets.given_types(space, stage.name)
        blank = targets.blank_columns(space, stage.name, given)
        result.shapes[name] = partial(targets.shape, target, given, blank, run.recipe.shared)
        table = catalog.find_table(self.db, name)
        dataset = self.definitions.get(name) or result.shapes[name](table.dataset if table else None)
        result.shapes[name + SKIPS_SUFFIX] = partial(skips.shape, name + SKIPS_SUFFIX, bool(dataset.spec.shared))
        space.columns(stage.name, *dataset.key, *([target.geometry.source] if target.geometry else []))
        if dataset.key:
            self._list_skips(stage, keyless := skips.take_keyless(space, stage.name, list(dataset.key)), result)
            self._hold_for(keyless.height, "have no key", target)
        for records in targets.records(space, stage.name, dataset, run, guarded=self.checked):
            result.records[name].add(records)
        skipped, allowed = result.skipped_rows[name] + result.skipped_values[name], target.spec.max_skips
        if self.checked and not self.forced and allowed is not None and skipped > allowed:
            raise HeldError(f"it has {skipped:,} skips, and {name} allows {allowed:,}.", ANYWAY)

    def _list_skips(self, stage: Stage, taken: pl.DataFrame, result: Computed) -> None:
        target = result.run.recipe.target_after(stage.name)
        rows = taken.filter(field="").height
        result.skipped_rows[target] += rows
        result.skipped_values[target] += taken.height - rows
        result.records[target + SKIPS_SUFFIX].add(taken.with_columns(_delivery=pl.lit(result.run.manifest, pl.Int64)))
        groups = taken.group_by("field", "reason", maintain_order=True).agg(pl.len(), pl.first("text").str.head(80))
        result.notices += [
            f"{stage.name}: skipped {count:,} {'value' if field else 'row'}{'s' * (count != 1)}"
            f"{f' in {field}' * bool(field)}: {reason} ({'such as ' * (count != 1)}{text!r})"
            for field, reason, count, text in groups.iter_rows()
        ]

    def _hold_for(self, rows: int, fault: str, target: TargetStage) -> None:
        if rows and self.checked and not self.forced and target.spec.mode == "snapshot":
            raise HeldError(
                f"{rows:,} of its rows {fault}, so the run could remove records of {target.dataset} that the source "
                "still states.",
                ANYWAY,
            )

    def _note_reads(self, space: Workspace, result: Computed) -> None:
        touched = space.touched({stage.ids.registry for stage in result.run.recipe.stages if stage.ids})
        for name, dataset, is_changed in touched:
            if is_changed:
                raise IntaktError(f"a step changed {name}, and that was undone. Use a temporary table, or `into`.")
            if not dataset:
                result.notices.append(f"{name} is no dataset, so a replay will read it as it is then")
        result.run = replace(result.run, reads=[name for name, _, _ in touched])


@contextmanager
def _blaming(step: str) -> Iterator[None]:
    try:
        with translate_errors():
            yield
    except IntaktError as error:
        error.args = (f"step {step}: {error}",)
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        raise IntaktError(f"step {step}: {UnexpectedError(error)}") from error
