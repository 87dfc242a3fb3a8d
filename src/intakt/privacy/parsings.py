"""Every way in which a delivery has been read, or waits to be. A redacted file must still serve each of them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as replace_attributes
from itertools import islice
from typing import Any

import msgspec
import polars as pl

from intakt import registry
from intakt.archive.archive import Archive
from intakt.db.statements import Connection, Statements
from intakt.formats.archived import opened
from intakt.formats.base import Content
from intakt.formats.choose import choose_format
from intakt.intake.instructions import Instructions, Target
from intakt.ledger import journal_edits
from intakt.ledger.catalog import Tenant
from intakt.ledger.entries import WriteEntry, decode
from intakt.parse.contribution import ParseEntry
from intakt.parse.extract import deliveries_by_id
from intakt.parse.old_readings import with_extra_rows
from intakt.queue.jobs import Delivery
from intakt.replay.amend import AmendmentEntry
from intakt.schema.batch import Batch
from intakt.schema.options import SELECTING, Options
from intakt.schema.plan import Plan
from intakt.schema.reading import Reading
from intakt.transform.pipelines.recipe import Manifest, Recipe
from intakt.transform.pipelines.runs import PipelineEntry

SQL = Statements(__file__)


@dataclass(frozen=True, eq=False)
class Parsing:
    archive: Archive
    delivery: Delivery
    instructions: Instructions
    options: Options
    plans: Mapping[str, Plan] = field(default_factory=dict)
    among: Sequence[tuple[Delivery, Options]] = ()
    """All of its job's deliveries."""
    source: str | None = None
    """For a pipeline's source, the name that stands for a dataset's in rules and in `plans`."""
    since: int = 0
    """The id of the write that read it so, or 0 if none has."""
    until: int | None = None

    @property
    def dataset(self) -> str:
        return self.instructions.datasets[0]

    @property
    def datasets(self) -> list[str]:
        return [self.source] if self.source else self.instructions.datasets

    @property
    def part(self) -> tuple[str | None, ...]:
        """Equal for two parsings of one file whose positions mean the same rows."""
        return tuple(getattr(self.instructions.options, name) for name in SELECTING)

    @property
    def is_redacted(self) -> bool:
        return self.archive.redaction(self.delivery.sha256) is not None

    def reading(self) -> Reading:
        name, options = self.delivery.name, self.options
        reading = Reading(name, self.instructions.reading(name, options), self.instructions.into)
        reading.chose(encoding=options.encoding or self.delivery.charset)
        return reading

    def parts(self, reading: Reading, edited: Content | None = None) -> Iterator[Batch | pl.DataFrame]:
        """Its rows and skips as its format gives them, or would give them if the file were `edited`."""
        content, stand_in = (edited, None) if edited else opened(self.archive, self.delivery.sha256, self.dataset)
        preferred = registry.create("adapter", self.instructions.adapter).format
        for batch in (stand_in or choose_format(content, reading, preferred)).read(content, reading):
            yield from reading.take_skips()
            yield batch
        yield from reading.take_skips()
        reading.chose(extra_rows=reading.options.extra_rows or {})


def parsings_of(db: Connection, archive: Archive, tenant: Tenant, ids: Collection[int]) -> list[Parsing]:
    """In the order of the deliveries, and then of the writes."""
    found: dict[int, dict[int, Parsing]] = {id_: {} for id_ in sorted(ids)}
    since = SQL.value(db, "first_received", ids=list(ids))
    for _, kind, body in journal_edits.bodies(db, tenant, since, [f'"{id_}"' for id_ in ids]) if ids else ():
        if kind == WriteEntry.KIND and not found.keys().isdisjoint(map(int, _read_in(body))):
            for each in _recorded(db, archive, decode(kind, body, ParseEntry, AmendmentEntry, PipelineEntry)):
                found.get(each.delivery.id, {})[each.since] = each
    unwritten = [id_ for id_, own in found.items() if not own]
    for stored, of_job, wanted in SQL.run(db, "jobs", ids=unwritten).fetchall():
        instructions = msgspec.convert(stored, Instructions)
        deliveries = deliveries_by_id(db, of_job if instructions.is_pipeline else {*of_job, *wanted})
        for each in awaited(archive, deliveries, instructions):
            if each.delivery.id in wanted:
                found[each.delivery.id][0] = each
    return [
        replace_attributes(own[since], until=until)
        for own in found.values()
        for since, until in zip(sorted(own), [*sorted(own)[1:], None], strict=False)
    ]


def awaited(archive: Archive, deliveries: Sequence[Delivery], instructions: Instructions) -> Iterator[Parsing]:
    """Those of a job that is not written."""
    if not instructions.is_pipeline:
        among = [(each, instructions.options) for each in deliveries]
        yield from (Parsing(archive, each, instructions, options, among=among) for each, options in among)
        return
    with archive.open(deliveries[0].sha256) as stream:
        manifest, files = msgspec.json.decode(stream.read(), type=Manifest), iter(deliveries[1:])
    for stage in manifest.recipe.stages:
        for each in islice(files, len(manifest.files[stage.name])) if stage.reading else ():
            yield _of_source(archive, manifest.recipe, stage.name, each, None)


def _read_in(body: dict[str, Any]) -> Iterator[str]:
    """The ids of the deliveries that a write has read. Few entries are worth decoding."""
    sources = (each for run in body.get("pipeline", {}).get("runs", ()) for each in run["sources"].values())
    for each in (*filter(None, [body.get("contribution")]), *body.get("amended", ()), *sources):
        yield from each["readings"]


def _recorded(db: Connection, archive: Archive, entry: WriteEntry | None) -> Iterator[Parsing]:
    def read(readings: Mapping[int, Options]) -> list[tuple[Delivery, Options]]:
        return [(each, with_extra_rows(archive, each, readings[each.id])) for each in deliveries_by_id(db, readings)]

    if isinstance(entry, PipelineEntry):
        for run in entry.pipeline.runs:
            for step, pulled in run.sources.items():
                for delivery, options in read(pulled.readings):
                    found = _of_source(archive, run.recipe, step, delivery, options)
                    plans = dict.fromkeys(found.datasets, pulled.plan) if pulled.plan else {}
                    yield replace_attributes(found, plans=plans, since=entry.write.id)
    elif isinstance(entry, ParseEntry | AmendmentEntry):
        for each in [entry.contribution] if isinstance(entry, ParseEntry) else entry.amended:
            instructions, among = each.as_planned(), read(each.readings)
            for delivery, options in among:
                yield Parsing(archive, delivery, instructions, options, each.plans, among, since=entry.write.id)


def _of_source(archive: Archive, recipe: Recipe, step: str, delivery: Delivery, options: Options | None) -> Parsing:
    reading, name = next(each.reading for each in recipe.stages if each.name == step), recipe.target_after(step)
    assert reading
    instructions = Instructions(
        targets={name: Target(name, reading.spec, "append")}, into=name, options=reading.options
    )
    return Parsing(
        archive, delivery, instructions, options or reading.options, source=source_name(recipe.pipeline, step)
    )


def source_name(pipeline: str, step: str) -> str:
    return f"{pipeline}: {step}"


def deliveries_of_files(db: Connection, tenant: Tenant, hashes: Collection[str]) -> list[int]:
    return list(SQL.value(db, "of_files", tenant=tenant.id, hashes=list(hashes)))
