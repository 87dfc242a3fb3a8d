"""Finds the fields by which a pipeline's sources name a subject of its target. Its steps may have renamed them."""

from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from intakt.errors import InputError
from intakt.ledger.entries import Rule
from intakt.privacy.matching import spelled, type_of
from intakt.privacy.mentions import is_telling
from intakt.privacy.parsings import Parsing
from intakt.privacy.tracing import Trail
from intakt.schema.batch import PRESENT, Batch
from intakt.schema.dataset import Dataset
from intakt.schema.keyed_hash import hashed
from intakt.schema.masks import is_named


def learn_fields(trail: Trail, target: Dataset, parsings: Sequence[Parsing], revisions: pl.DataFrame) -> list[str]:
    """Return the sources that have such a field.

    A small number may be anything's id. It counts only in a field of the column's name, in a source that is the only
    one or that the subject's records came from; or else in the very rows that they came from.
    """
    rules = [rule for rule in trail.learned if rule.dataset == target.name and rule.is_firm and len(rule.fields) == 1]
    sources, origins = {each.source for each in parsings}, set(revisions.select("_delivery", "_position").rows())
    trusted = sources if len(sources) == 1 else {p.source for p in parsings if p.delivery.id in revisions["_delivery"]}
    for parsing in parsings:
        with suppress(InputError):
            for batch in (each for each in parsing.parts(parsing.reading()) if isinstance(each, Batch)):
                for rule in rules:
                    _learn(trail, target, rule, parsing, batch, origins, is_trusted=parsing.source in trusted)
    return sorted(str(each) for each in sources if any(r.dataset == each and known for r, known in trail.rules.items()))


def _learn(
    trail: Trail,
    target: Dataset,
    rule: Rule,
    parsing: Parsing,
    batch: Batch,
    origins: set[tuple[int, int]],
    *,
    is_trusted: bool,
) -> None:
    (name,), fields, found = rule.fields, batch.by_field(), []
    plain = pl.Series(list(trail.learned[rule]), dtype=pl.String)
    subjects = [subject for _, subject in trail.learned[rule].values()]
    known = dict(zip([*plain, *hashed(plain, lambda: trail.key)], subjects * 2, strict=True))
    namesakes = [field for field in fields if is_named(name, field)]
    for field in (field for field in namesakes or fields if field != PRESENT):
        values = spelled(fields[field], type_of(target, name))
        is_known = values.is_in(list(known)).fill_null(False)
        found += [
            (field, value)
            for at, value in zip(batch.positions.filter(is_known), values.filter(is_known), strict=True)
            if is_telling(value) or (is_trusted and namesakes) or (parsing.delivery.id, at) in origins
        ]
    for field, value in dict.fromkeys(found):
        trail.learn(Rule(str(parsing.source), (field,)), pl.Series([value]), pl.Series([known[value]]))
