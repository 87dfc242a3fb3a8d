"""Takes the values of masked columns out of a delivery's rows, or puts hashes in their place."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import polars as pl

from intakt.errors import InputError, UsageError
from intakt.schema import jsontext
from intakt.schema.batch import PRESENT, Batch, Values, first_filled, no_texts
from intakt.schema.dataset import Dataset
from intakt.schema.derived import path_steps
from intakt.schema.keyed_hash import Key, hashed
from intakt.schema.names import normalised, snake_case, unrepeated
from intakt.schema.nesting import ITEM
from intakt.schema.spec import DatasetSpec, Mask

EACH = "\0each"
"""A step into every item of an array."""


class Place(NamedTuple):
    """Where a row may have a masked value."""

    column: str
    steps: tuple[str, ...]
    """A field, and then keys and indexes."""
    mask: Mask


def places_of(
    spec: DatasetSpec, name: str, specs: Mapping[str, DatasetSpec], stored: Mapping[str, Dataset]
) -> Iterator[Place]:
    """Those of the dataset's own columns and of its children's, whose declarations are among `specs`."""
    for column, mask in spec.masks.items():
        declared, dataset = spec.columns[column], stored.get(name)
        fields = [column, *declared.sources]
        fields += dataset.fields_of(column) if dataset and column in dataset.types else ()
        if declared.path:
            yield Place(column, tuple(path_steps(declared.path)), mask)
        elif not (spec.parent and column in (spec.key or ())):  # that one is masked in the parent
            yield from (Place(column, (field,), mask) for field in dict.fromkeys(fields))
            yield from (Place(column, steps, mask) for field in fields for steps in _spread_from(spec, field))
    for path, child in (spec.children or {}).items():
        for place in places_of(specs[child], child, specs, stored) if child in specs else ():
            yield place._replace(steps=(*path_steps(path), EACH, *place.steps))


def refuse_masked_cursor(spec: DatasetSpec, field: str) -> None:
    steps = path_steps(field)
    for place in places_of(spec, "", {}, {}):
        if all(map(is_named, place.steps, steps)):
            raise UsageError(f"its cursor would keep a value of {place.column}, which is masked. Use another field.")


def _spread_from(spec: DatasetSpec, field: str) -> Iterator[tuple[str, ...]]:
    for path in spec.spread:
        if (plain := snake_case(field)).startswith(prefix := f"{snake_case(path)}_"):
            yield *path_steps(path), plain.removeprefix(prefix)


def is_named(name: str, field: str) -> bool:
    """Every spelling is masked, since any of them may come to fill the column."""
    return not _spellings(name).isdisjoint(_spellings(field))


@lru_cache(4096)
def _spellings(name: str) -> frozenset[str]:
    return frozenset(filter(None, [name, normalised(name), normalised(snake_case(name))]))


class Masker:
    def __init__(self, places: Collection[Place], key: Key) -> None:
        self._places, self._key = places, key

    def covers(self, field: str) -> bool:
        return bool(self._places_in(field))

    def _places_in(self, field: str) -> list[Place]:
        """A header may have one name twice."""
        names = () if field == PRESENT else {field, unrepeated(field)}
        return [place for place in self._places if any(is_named(place.steps[0], each) for each in names)]

    def masked(self, batch: Batch) -> Batch:
        columns = []
        for field, kinds in batch.by_field().items():
            own = self._places_in(field)
            if whole := {place.mask for place in own if set(place.steps[1:]) <= {"0"}}:
                texts = first_filled([values.texts for values in kinds])
                texts = no_texts(len(texts)) if "drop" in whole else hashed(texts, self._key)
                columns.append(Values(field, "text", texts))
            else:
                columns += [each._replace(texts=self._within(each, own)) if own else each for each in kinds]
        return Batch(batch.positions, columns, batch.deleted)

    def _within(self, values: Values, places: Sequence[Place]) -> pl.Series:
        """A value that looks like JSON and is none cannot be masked in part, so it goes."""
        nested, holes = list[Any](), list[tuple[Any, Any, Mask]]()
        opens = values.texts.str.contains(r"^\s*[\[{]").fill_null(False)
        for text in values.texts.filter(opens):
            try:
                nested.append([jsontext.loads(text)])
            except ValueError:
                nested.append(None)
            for place in places if nested[-1] else ():
                holes += [(*hole, place.mask) for hole in _holes(nested[-1], 0, place.steps[1:])]
        texts = pl.Series(
            [None if mask == "drop" else _text(holder[at]) for holder, at, mask in holes], dtype=pl.String
        )
        for (holder, at, _), text in zip(holes, hashed(texts, self._key), strict=True):
            holder[at] = text
        written = [each and jsontext.dumps(each[0], as_found=True, sorts=False) for each in nested]
        texts = values.texts.clone()
        if any(place.steps[1] != EACH for place in places):  # a plain value may now stand for its object
            texts = texts.set(~opens & texts.ne_missing(""), None)
        return texts.scatter(opens.arg_true(), pl.Series(written, dtype=pl.String))


class NewMasks:
    """Gives stored values the masks that a new definition adds."""

    def __init__(self, old: Dataset, new: Dataset, key: Key) -> None:
        self._new, self._key = new, key
        self._masks = {name: mask for name, mask in new.spec.masks.items() if old.spec.masks.get(name) != mask}
        self._inner = Masker(
            [p for p in places_of(new.spec, "", {}, {}) if p.column in self._masks and p.steps[1:]], key
        )
        holders = (name for name in old.types if not new.declared(name).is_derived and name in new.types)
        self.columns = [name for name in old.types if name in self._masks]
        self.columns += [
            name for name in holders if name not in self._masks and self._inner.covers(new.fields_of(name)[0])
        ]

    def applied(self, name: str, texts: pl.Series) -> pl.Series:
        if mask := self._masks.get(name):
            return hashed(texts, self._key) if mask == "hash" else no_texts(len(texts))
        if name not in self.columns:
            return texts
        values = Values(self._new.fields_of(name)[0], self._new.types[name], texts)
        return self._inner.masked(Batch(pl.int_range(len(texts), eager=True), [values])).columns[0].texts


def _holes(holder: Any, at: Any, steps: Sequence[str]) -> Iterator[tuple[Any, Any]]:
    """The object or array, and the key or index, of each value to which the steps lead from `holder[at]`."""
    value = holder[at]
    if isinstance(value, jsontext.Repeated):
        raise InputError("an object in it has one key twice, so it cannot be masked. Mend the file.")
    if not steps or (list(steps) == [ITEM] and not isinstance(value, dict)):
        yield holder, at
    elif isinstance(value, list):
        for index in range(len(value)):
            if steps[0] in (EACH, str(index)):
                yield from _holes(value, index, steps[1:])
            elif not steps[0].isdigit():  # an array where one object was expected, as of a repeated element
                yield from _holes(value, index, steps)
    elif steps[0] in (EACH, "0"):  # in XML an element is an array only where it is repeated
        yield from _holes(holder, at, steps[1:])
    elif isinstance(value, dict):
        for key in value:
            if is_named(steps[0], key):
                yield from _holes(value, key, steps[1:])
            elif isinstance(value[key], dict | list) and steps[0].startswith(prefix := f"{snake_case(key)}_"):
                yield from _holes(value, key, [steps[0].removeprefix(prefix), *steps[1:]])  # spread from further down
    else:  # a plain value may now stand for its object
        yield holder, at


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else jsontext.dumps(value, as_found=True)
