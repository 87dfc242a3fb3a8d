"""Reads a mapping from YAML, and refuses one that cannot work."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache

import msgspec
from msgspec.structs import asdict, replace

from intakt import UsageError
from intakt.packs.dairy import model
from intakt.packs.dairy.catalogue import catalogue
from intakt.packs.dairy.mapping.spec import Layout, Lookup, Mapping, Observation, Setting, Subject, lookups_in
from intakt.packs.dairy.units import BY_VOLUME, CLOCK_UNITS, convertible_to
from intakt.plugin import read_yaml

PLACEHOLDER = re.compile(r"\{(\w+)\}")
MOST_CHARACTERS, MOST_NODES = 200_000, 50_000


@lru_cache(maxsize=64)
def parse_mapping(text: str) -> Mapping:
    try:
        if len(text) > MOST_CHARACTERS:
            raise UsageError(f"it is longer than {MOST_CHARACTERS:,} characters")
        mapping = msgspec.convert(read_yaml(text, nulls=False, most_nodes=MOST_NODES), Mapping, strict=False)
        layouts = [replace(each, observations=tuple(_for_each_site(each))) for each in mapping.layouts]
        mapping = replace(mapping, layouts=tuple(layouts))
        for layout in layouts:
            _check_layout(layout, mapping)
    except (msgspec.ValidationError, UsageError) as error:
        cause = " ".join(str(error).split()).removesuffix(".")
        raise UsageError(f"the mapping is wrong: {cause}. See docs/reference/dairy-mappings.md.") from None
    return mapping


def _for_each_site(layout: Layout) -> Iterator[Observation]:
    for observation in layout.observations:
        if not observation.sites:
            yield observation
        for code, site in (observation.sites or {}).items():
            written = msgspec.json.encode(replace(observation, sites=None, body_site=site))
            yield msgspec.json.decode(written.replace(b"{site}", msgspec.json.encode(code)[1:-1]), type=Observation)


def _check_layout(layout: Layout, mapping: Mapping) -> None:
    is_joined = any(each.join and layout.table in each.join.tables for each in mapping.layouts)
    is_only_joined = is_joined and not (layout.subject or layout.time or layout.event or layout.profile)
    ways = asdict(layout.subject or Subject())
    if not is_only_joined and sum(way is not None for name, way in ways.items() if name != "born") != 1:
        raise UsageError("a subject is one of number, official, id, group and lot")
    is_dated = layout.observations or layout.session or layout.sample or layout.state or layout.is_lot
    if not layout.time and (is_dated or any(not event.time for event in layout.events)):
        raise UsageError(f"layout {layout.label} needs a time")
    if layout.session_of and not layout.id:
        raise UsageError("session_of needs an id")
    if layout.told_apart_by and (layout.session or layout.sample or layout.deleted):
        raise UsageError("a layout with told_apart_by cannot have a session, a sample or deletions; give it an id")
    for table in layout.join.tables if layout.join else ():
        _check_among("table", table, [each.table for each in mapping.layouts if each.table], mapping)
    for lookup in lookups_in(layout):
        _check_lookup(lookup, mapping)
    _check_among("origin", layout.origin, model.ORIGINS, mapping)
    _check_among("origin", layout.row_origin if isinstance(layout.row_origin, Lookup) else None, model.ORIGINS, mapping)
    if layout.session:
        _check_among("session type", layout.session.type, model.SESSION_TYPES, mapping)
    for method in (layout.method, *(each.method for each in layout.observations)):
        _check_among("method", method, catalogue().methods, mapping)
    if layout.told_apart_by and len(layout.events) > 1:
        raise UsageError("a layout with told_apart_by has at most one event")
    for event in layout.events:
        _check_among("event type", event.type, model.EVENT_TYPES, mapping)
    for observation in layout.observations:
        _check_observation(observation, mapping)
    measures = [msgspec.json.encode((o.type, o.context, o.body_site, o.part)) for o in layout.observations]
    if twice := [measure for measure, count in Counter(measures).items() if count > 1]:
        raise UsageError(f"two observations are both {twice[0].decode()}; give each a `part`")


def _check_lookup(lookup: Lookup, mapping: Mapping) -> None:
    import polars as pl

    if bool(lookup.columns) == bool(lookup.option):
        raise UsageError("a lookup has either a column or an option")
    _check_among("option", lookup.option, mapping.options, mapping)
    try:
        if lookup.pattern is not None:
            pl.Series([""]).str.contains(lookup.pattern)
    except pl.exceptions.ComputeError:
        raise UsageError(f"{lookup.pattern!r} is no regular expression") from None


def _check_observation(observation: Observation, mapping: Mapping) -> None:
    known = catalogue()
    _check_among("origin", observation.origin, model.ORIGINS, mapping)
    _check_among("context", observation.context, known.contexts, mapping)
    _check_among("body site", observation.body_site, known.body_sites, mapping)
    if observation.skip:
        return
    _check_among("type", observation.type, known.types, mapping)
    if isinstance(observation.type, str) and (entry := known.types.get(observation.type)) and entry.unit:
        if observation.unit is None:
            raise UsageError(f"{observation.type} needs a unit")
        units = [*convertible_to(entry.unit), *CLOCK_UNITS * ("s" in convertible_to(entry.unit))]
        units += [volume for volume, mass in BY_VOLUME.items() if mass == entry.unit and entry.material == "milk"]
        units += convertible_to(known.types[entry.twin].unit or "") if entry.twin else []
        _check_among(f"unit of {observation.type}", observation.unit, dict.fromkeys(units), mapping)


def _check_among(what: str, setting: Setting | None, known: Collection[str], mapping: Mapping) -> None:
    if isinstance(setting, Lookup):
        for text in (*(setting.values or {}).values(), setting.otherwise, setting.blank):
            _check_among(what, text, known, mapping)
    elif setting and (options := PLACEHOLDER.findall(setting)):
        for option in options:
            _check_among("option", option, mapping.options, mapping)
    elif setting and setting not in known:
        raise UsageError(f"{setting!r} is no known {what} ({', '.join(known) or 'none is declared'})")
