"""Delimited text through the format, the survey and the casts, with no database."""

import io
from typing import NamedTuple

from intakt.formats.base import Content
from intakt.formats.delimited.reader import Delimited
from intakt.schema.cast import cast
from intakt.schema.dataset import effective_spec
from intakt.schema.memory import Memory
from intakt.schema.options import parse_options
from intakt.schema.plan import Planner
from intakt.schema.profile import DatasetProfile
from intakt.schema.reading import Reading
from intakt.schema.spec import Column as DeclaredColumn
from intakt.schema.spec import DatasetSpec


class Table(NamedTuple):
    fields: list
    rows: list
    lines: list
    skips: list
    reading: Reading
    batches: list


class Column(NamedTuple):
    type: str
    values: list
    reasons: list


def content_of(text):
    return Content(lambda: io.BytesIO(text.encode() if isinstance(text, str) else text))


def read(text, recorded=None, **options):
    reading = Reading("data.csv", recorded or parse_options(options))
    batches = list(Delimited().read(content_of(text), reading))
    return Table(
        fields=[values.field for values in batches[0].columns] if batches else [],
        rows=[list(row) for batch in batches for row in batch.texts().rows()],
        lines=[line for batch in batches for line in batch.positions],
        skips=sorted(row for skips in reading.take_skips() for row in skips["position", "reason", "text"].rows()),
        reading=reading,
        batches=batches,
    )


def typed(batches, options, remembered=None, declared=None):
    """A Column for each field, and the plan."""
    fields = dict.fromkeys(values.field for batch in batches for values in batch.columns)
    columns = {f"c{n}": DeclaredColumn(type=declared, source=field) for n, field in enumerate(fields) if declared}
    spec = effective_spec("t", None, DatasetSpec(columns=columns), False)
    survey = DatasetProfile(spec)
    for batch in batches:
        survey.observe(batch)
    memory = Memory(seen={name: {choice: 1} for name, choice in (remembered or {}).items()})
    plan = Planner("t", spec, survey, options, memory).plan(None)
    routes = {route.field: (plan.dataset.types[name], route.style) for name, route in plan.routes.items()}
    columns = {field: Column(type_, [], []) for field, (type_, _) in routes.items()}
    for field, kind, texts in (values for batch in batches for values in batch.columns if values.field in routes):
        values, reasons = cast(texts, kind, *routes[field])
        columns[field].values.extend(values)
        columns[field].reasons.extend([] if reasons is None else reasons.drop_nulls())
    return columns, plan


def columns_of(text, remembered=None, declared=None, **options):
    table = read(text, **options)
    return typed(table.batches, table.reading.options, remembered, declared)[0]
