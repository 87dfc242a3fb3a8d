"""Delimited text through the format, the survey and the casts, with no database."""

import io
from typing import NamedTuple

from intakt.formats.base import Content
from intakt.formats.delimited import Delimited
from intakt.schema.cast import cast
from intakt.schema.conventions import settle_styles
from intakt.schema.inference import infer_type
from intakt.schema.memory import Memory
from intakt.schema.options import parse_options
from intakt.schema.reading import Reading
from intakt.schema.survey import Survey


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


def read(text, **options):
    reading = Reading("data.csv", parse_options(options))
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
    """A Column for each field, and what a feed would remember."""
    survey = Survey()
    for batch in batches:
        survey.observe(batch)
    fields = {
        field: (declared or infer_type(field, profile, options, in_key=False) or "text", profile)
        for field, profile in survey.profiles.items()
    }
    styles, learned = settle_styles(
        fields, options, Memory(seen={name: {choice: 1} for name, choice in (remembered or {}).items()})
    )
    columns = {field: Column(type_, [], []) for field, (type_, _) in fields.items()}
    for field, kind, texts in (values for batch in batches for values in batch.columns):
        values, reasons = cast(texts, kind, columns[field].type, styles[field])
        columns[field].values.extend(values)
        columns[field].reasons.extend([] if reasons is None else reasons.drop_nulls())
    return columns, learned


def columns_of(text, remembered=None, declared=None, **options):
    table = read(text, **options)
    return typed(table.batches, table.reading.options, remembered, declared)[0]
