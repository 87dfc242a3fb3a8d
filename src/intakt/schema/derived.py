"""Fields that a declaration adds to a delivery: a constant, a part of its name, or a path into a nested value."""

import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from intakt.errors import InputError
from intakt.schema import jsontext
from intakt.schema.batch import Batch, Values, first_filled, no_texts
from intakt.schema.fills import filled_values
from intakt.schema.names import spelled_like
from intakt.schema.objects import column_of
from intakt.schema.reading import Reading
from intakt.schema.spec import DatasetSpec
from intakt.schema.types import QUOTED, UNTYPED

DERIVED = "\0"  # starts the name of a derived field; no real field holds a NUL
_MAY_BE_JSON = ("jsonb", UNTYPED, QUOTED, "text")


def with_derived_fields(batch: Batch, spec: DatasetSpec, reading: Reading) -> Batch:
    added = [
        Values(DERIVED + name, UNTYPED, pl.repeat(text, len(batch), dtype=pl.String, eager=True))
        for name, text in filled_values(spec, reading.name).items()
    ]
    paths = Paths(batch, reading)
    for name, column in spec.columns.items():
        if column.path:
            added += [Values(DERIVED + name, kind, texts) for kind, texts in paths.follow(name, column.path).items()]
    return Batch(batch.positions, [*batch.columns, *added])


def path_steps(path: str) -> list[str]:
    """The field, then keys and indexes. A key with a dot in it stands in double quotes."""
    return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^.\[\]"]+)', path.removeprefix("$."))]


class Paths:
    """Follows paths through one batch, and parses each field once."""

    def __init__(self, batch: Batch, reading: Reading) -> None:
        self._fields, self._positions, self._reading = batch.by_field(), batch.positions, reading
        self._parsed: dict[tuple[str, str], tuple[list[Any], Values]] = {}

    def follow(self, column: str, path: str) -> dict[str, pl.Series]:
        """The texts at the path's end, by kind; none if the batch lacks its field."""
        root, *steps = path_steps(path)
        if len(found := spelled_like(root, self._fields)) > 1:
            raise InputError(
                f"the path of column {column} could start at {' or '.join(map(repr, found))}. Spell it as one of them."
            )
        parts: dict[str, list[pl.Series]] = {UNTYPED: [no_texts(len(self._positions))]} if found else {}
        for values in self._fields[found[0]] if found else []:
            for _, kind, texts in self._reach(column, values, steps):
                parts.setdefault(kind, []).append(texts)
        return {kind: first_filled(texts) for kind, texts in parts.items()}

    def _reach(self, column: str, values: Values, steps: list[str]) -> Iterator[Values]:
        if steps and values.kind in _MAY_BE_JSON:
            nested, values = self._parse(values)
            yield from column_of(column, [_follow(value, steps) for value in nested], self._positions, self._reading)
        if set(steps) <= {"0"} and (values.texts.count() or not steps):
            yield values

    def _parse(self, values: Values) -> tuple[list[Any], Values]:
        """The field's nested values, and the plain ones that are left."""
        field, kind, texts = values
        if (field, kind) not in self._parsed:
            opens = texts.str.contains("^" if kind == "jsonb" else r"^\s*[\[{]").fill_null(False)
            nested: list[Any] = [None] * len(texts)
            for row, text in zip(opens.arg_true(), texts.filter(opens), strict=True):
                try:
                    nested[row] = jsontext.loads(text)
                except ValueError:
                    self._reading.skip_value(self._positions[row], field, "not_json", text)
            self._parsed[field, kind] = nested, values._replace(texts=texts.set(opens, None))
        return self._parsed[field, kind]


def _follow(value: Any, steps: list[str]) -> Any:
    for step in steps:
        if isinstance(value, jsontext.Repeated):
            break  # it has no one value, and will be a skip
        if isinstance(value, dict):
            keys = spelled_like(step, value)
            value = jsontext.Repeated(value[key] for key in keys) if len(keys) > 1 else value[keys[0]] if keys else None
        elif isinstance(value, list):
            value = value[int(step)] if step.isdecimal() and int(step) < len(value) else None
        elif step != "0":  # in XML an element is an array only where it is repeated
            return None
    return value
