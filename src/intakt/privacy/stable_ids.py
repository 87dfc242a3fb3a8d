"""Keeps pipelines' registries in step with what is computed anew, since a source id is a value like any other."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import product

import polars as pl

from intakt.schema.keyed_hash import Key, hashed
from intakt.transform.pipelines.ids import Usage

FORGOTTEN = "(forgotten {})"


def changes(usage: Usage, key: Key) -> dict[str, list[tuple[int, str]]]:
    """By registry, each id whose source id is no longer needed, with what it now goes by: its masked form, or none."""
    lacking = {(registry, kind, _parts(source_id)): source_id for registry, kind, source_id in usage.lacking}
    unneeded = {each: id_ for each, id_ in usage.drawn.items() if each not in usage.needed}
    parts = pl.Series(
        sorted({part for each in unneeded for part in _parts(each[2])} if lacking else ()), dtype=pl.String
    )
    hashes, found = dict(zip(parts, hashed(parts, key), strict=True)), defaultdict(list)
    for (registry, kind, source_id), id_ in sorted(unneeded.items(), key=lambda each: each[1]):
        forms = product(*((part, hashes.get(part) or part) for part in _parts(source_id)))
        successors = (lacking.pop((registry, kind, form), None) for form in forms)
        if (new := next(filter(None, successors), FORGOTTEN.format(id_))) != source_id:
            found[registry].append((id_, new))
    return found


def doubts(usage: Usage) -> Iterator[str]:
    for registry in sorted({each[0] for each in usage.lacking}):
        yield f"a pipeline now gives records that have no id in {registry}, so it lacks them. Run that pipeline again"


def _parts(source_id: str) -> tuple[str, ...]:
    """One of several columns is a JSON array."""
    with suppress(ValueError):
        if source_id.startswith("["):
            return tuple(map(str, json.loads(source_id, parse_int=str, parse_float=str)))
    return (source_id,)
