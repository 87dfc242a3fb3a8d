"""Unfolds nested values: an array's items become the rows of a child dataset, and an object's members become fields.

A child's key is that of the dataset at the top, and then the place of each item on the way down, from 1.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import polars as pl
from msgspec.structs import replace

from intakt.errors import InputError
from intakt.schema import jsontext
from intakt.schema.batch import PRESENT, Batch, Values, no_texts
from intakt.schema.dataset import Dataset
from intakt.schema.derived import DERIVED, Paths, path_steps
from intakt.schema.names import spelled_like
from intakt.schema.objects import Typed, batch_of, column_of
from intakt.schema.reading import Reading
from intakt.schema.spec import FEED, Column, DatasetSpec
from intakt.schema.types import QUOTED, UNTYPED

ITEM = "value"
"""The field of an item that is no object."""


def with_spread_fields(batch: Batch, spec: DatasetSpec, reading: Reading) -> Batch:
    added: list[Values] = []
    for path in spec.spread:
        objects = _values_at(batch, path, reading)
        for position, value in zip(batch.positions, objects, strict=True):
            if not isinstance(value, dict | None):
                reading.skip_value(position, path, "not_an_object", _shown(value))
        members = [dict(_members(value, path)) if isinstance(value, dict) else {} for value in objects]
        taken = {values.field for values in batch.columns}
        for field in dict.fromkeys(field for each in members for field in each):
            name = f"{field} inner" if field in taken else field
            added += column_of(name, [each.get(field) for each in members], batch.positions, reading)
    return Batch(batch.positions, [*batch.columns, *_as_its_format(added, reading)], batch.deleted) if added else batch


def items_of(batch: Batch, path: str, parent: DatasetSpec, child: DatasetSpec, reading: Reading) -> Batch:
    """Each has its row's position. The columns of the top dataset's key are left empty, until that has been cast."""
    _refuse_first_items(batch, path, reading)
    # In XML an element is an array only where it is repeated.
    arrays = [
        [] if each is None else each if isinstance(each, list) else [each] for each in _values_at(batch, path, reading)
    ]
    rows = pl.Series([row for row, items in enumerate(arrays) for _ in items], dtype=pl.Int64)
    records = [item if isinstance(item, dict) else {ITEM: item} for items in arrays for item in items]
    found = batch_of(batch.positions.gather(rows).to_list(), records, reading)
    *above, own = (name for name in child.key or () if name != FEED)
    inherited = [name for name in parent.key or () if name != FEED] if parent.parent else []
    fields = batch.by_field()
    key = [
        fields[DERIVED + inherited[number]][0].texts.gather(rows) if inherited else no_texts(len(rows))
        for number in range(len(above))
    ]
    key.append(pl.Series([str(place) for items in arrays for place in range(1, len(items) + 1)], dtype=pl.String))
    namesakes = {field for name in (*above, own) for field in spelled_like(name, found.by_field())}
    columns = [
        values._replace(field=f"{values.field} inner") if values.field in namesakes else values
        for values in _as_its_format(found.columns, reading)
        if values.field != PRESENT
    ]
    keys = [Values(DERIVED + name, "numeric", texts) for name, texts in zip((*above, own), key, strict=True)]
    return Batch(found.positions, [*keys, *columns])


def unfolded_fields(spec: DatasetSpec, fields: Collection[str]) -> set[str]:
    """Those whose values lie elsewhere, and so need no column."""
    return {field for path in (*(spec.children or ()), *spec.spread) for field in spelled_like(path, fields)}


def absent_paths(paths: Iterable[str], fields: Collection[str]) -> list[str]:
    return [path for path in paths if not spelled_like(path_steps(path)[0], fields)]


def spread_root(spec: DatasetSpec, field: str) -> str | None:
    """The field that this one was spread from."""
    return next((path_steps(path)[0] for path in spec.spread if field.startswith(f"{path}.")), None)


def with_parent_key(spec: DatasetSpec, parent: Dataset) -> DatasetSpec:
    """A child's declaration, with the types that the top dataset's key has."""
    key = [name for name in spec.key or () if name != FEED]
    types = [parent.types[name] for name in parent.key_columns]
    types += ["integer"] * (len(key) - len(types))
    masks = dict(zip(key, map(parent.spec.masks.get, parent.key_columns), strict=False))
    own = {name: Column(type=type_, mask=masks.get(name)) for name, type_ in zip(key, types, strict=True)}
    return replace(spec, columns=own | spec.columns | own)


def _refuse_first_items(batch: Batch, path: str, reading: Reading) -> None:
    """An API may put the first page of a list into its record."""
    holder = path.rpartition(".")[0]
    flags = Paths(batch, reading).follow(path, f"{holder}.has_more").get("boolean") if holder else None
    if flags is not None and (is_cut := (flags == "true").fill_null(False)).any():
        raise InputError(
            f"the record at position {batch.positions.filter(is_cut)[0]} has only some of its {holder}, since it says "
            "has_more. Fetch them all with a dependent request, and unfold that."
        )


def _values_at(batch: Batch, path: str, reading: Reading) -> list[Any]:
    found: list[Any] = [None] * len(batch)
    for kind, texts in Paths(batch, reading).follow(path, path).items():
        for row, text in zip(texts.is_not_null().arg_true(), texts.drop_nulls(), strict=True):
            if kind == "jsonb" or (kind in (UNTYPED, QUOTED, "text") and text.lstrip()[:1] in ("[", "{")):
                try:
                    found[row] = jsontext.loads(text)
                except ValueError:
                    reading.skip_value(batch.positions[row], path, "not_json", text)
            elif text:
                found[row] = Typed(kind, text)
    return found


def _members(value: dict[str, Any], path: str) -> Iterator[tuple[str, Any]]:
    for key, member in value.items():
        if isinstance(member, dict):
            yield from _members(member, f"{path}.{key}")
        else:
            yield f"{path}.{key}", member


def _as_its_format(columns: Collection[Values], reading: Reading) -> list[Values]:
    """XML has only text, so there a string says nothing of a value's type."""
    is_xml = reading.options.format == "xml"
    return [values._replace(kind=UNTYPED) if is_xml and values.kind == QUOTED else values for values in columns]


def _shown(value: Any) -> str:
    return value.text if isinstance(value, Typed) else jsontext.dumps(value, as_found=True)
