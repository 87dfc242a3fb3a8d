"""ICAR's Animal Data Exchange (ADE) 1.5.1: pages of either API, applied in their order."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

import msgspec

from intakt import InputError
from intakt.packs.dairy import model
from intakt.packs.dairy.adapters.icar_fields import Fields
from intakt.packs.dairy.adapters.icar_kinds import KINDS, Kind, by_fields, by_name, by_type
from intakt.packs.dairy.adapters.icar_resource import Resource, dated, in_utc
from intakt.packs.dairy.adapters.icar_versions import FULL_SYNC, FullSync, Versions, dropped, modified_at, outdated
from intakt.packs.dairy.publishing import first_edition
from intakt.packs.dairy.publishing.gathering import REMARKS, Gathering, SourceRecord
from intakt.packs.dairy.publishing.times import farm_zone
from intakt.plugin import Adapter, Batch, DatasetSpec, Options, Reading, Records

PUBLISHED = model.datasets(model.SESSIONS, model.SAMPLES, model.STATED_EVENTS, model.STATES)
DATASETS = PUBLISHED | {model.RESOURCES: model.SPECS[model.RESOURCES]}
BOOKKEEPING = ("@context", "@continuation")
ONE_AT_A_TIME = {
    "milking-visits": "milkingStartingDateTime",
    "feed-intakes": "feedingStartingDateTime",
    "lactations": "beginDate",
    **dict.fromkeys(("test-day-results", "weights", "pregnancy-checks", "inseminations", "heats"), "eventDateTime"),
    **dict.fromkeys(("animals", "observation-summary-metrics"), ""),
}
"""The kinds of which an animal has only one at a time, so that it needs no id. With the field that holds the time."""
_DECODER = msgspec.json.Decoder(float_hook=Decimal)


class Item(NamedTuple):
    position: int
    kind: Kind
    fields: Fields
    source: str | None
    id: str | None
    is_deleted: bool
    modified: datetime | None


class IcarAde(Adapter):
    version = "2"
    format = "icar_ade"
    renewed_verdicts = ("outdated",)

    def option_names(self, options: Options) -> list[str]:
        return [*model.OPTIONS, "resource", "location"]

    def datasets(self, into: str | None, options: Options) -> Mapping[str, DatasetSpec]:
        return DATASETS

    def adapt(self, batches: Iterator[Batch], reading: Reading) -> Iterator[Records]:
        page = Page(reading)
        for batch in batches:
            for position, text in batch.to_frame().iter_rows():
                page.take(position, text)
        gatherings: dict[str, Gathering] = defaultdict(Gathering)
        items = page.latest()
        if not first_edition.applies(reading):
            named = reading.options.extra.get("source")
            versions = Versions([(item.position, named or _source(item), key, item.modified) for key, item in items])
            reading.compare(versions)
            older = outdated(reading)
            items = [(key, item) for key, item in items if key not in older]
            yield from versions.records(older, reading)
        for key, item in items:
            gathering = gatherings[_source(item)]
            gathering.replace(item.position, key)
            if not item.is_deleted:
                _read(item, key, gathering, reading)
        if page.full_sync and reading.options.missing_records != "keep" and not reading.options.older_export:
            position, listed = page.full_sync
            reading.compare(FullSync(listed, list(PUBLISHED), reading.name))
            for source, key in dropped(reading):
                gatherings[source].replace(position, key)
        for source, gathering in gatherings.items():
            yield from gathering.publish(reading, source, PUBLISHED)


class Page:
    """The last word on each resource."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._options = reading, reading.options.extra
        self._items: dict[tuple[str, int], Item] = {}
        self._farms: set[str] = set()
        self._sound: list[int] = []
        self.full_sync: tuple[int, dict[str, Any]] | None = None
        if (named := self._options.get("resource")) and named not in KINDS:
            raise InputError(f"the option resource is {named!r}. Give one of: {', '.join(sorted(KINDS))}.")

    def take(self, position: int, text: str) -> None:
        value = _DECODER.decode(text)
        if reason := self._take(position, value) if isinstance(value, dict) else "not_an_object":
            self._reading.skip_row(position, reason, text)
        else:
            self._sound.append(position)

    def latest(self) -> list[tuple[str, Item]]:
        if len(self._farms) > 1:
            farms = ", ".join(sorted(self._farms)[:10])
            raise InputError(f"it holds several locations ({farms}). Name this farm's with --option location=ID.")
        self._reading.unused(self._sound)
        return sorted(((key, item) for (key, _), item in self._items.items()), key=lambda pair: pair[1].position)

    def _take(self, position: int, value: dict[str, Any]) -> str | None:
        """Return why it is skipped, if it is."""
        fields = Fields(value)
        meta, location = fields.one("meta"), fields.one("location")
        if fields.text("id") in BOOKKEEPING:
            return None
        if fields.text("id") == FULL_SYNC:
            self.full_sync = position, value
            return None
        location.text("scheme")
        if farm := location.text("id"):
            if farm != self._options.get("location", farm):
                return "other_location"
            self._farms.add(farm)
        id_, is_deleted = meta.text("sourceId") or fields.text("id"), (meta.text("isDeleted") or "").lower() == "true"
        kinds = self._kinds(position, fields, is_deleted)
        if not kinds:
            return "unsupported_resource"
        if (
            is_deleted
            and not id_
            and (len(kinds) > 1 or kinds[0].endpoint not in ONE_AT_A_TIME or not _subject(fields))
        ):
            return "missing_key"
        modified = None if first_edition.applies(self._reading) else modified_at(meta.text("modified"), self._reading)
        for kind in kinds:
            if kind.read:
                item = Item(position, kind, fields, meta.text("source"), id_, is_deleted, modified)
                # A summary with no id replaces no other: its statistics have keys of their own.
                apart = position if kind.endpoint == "observation-summary-metrics" and not id_ else 0
                key = _key(item, value), apart
                before = self._items.get(key, item).modified
                if not (before and modified and before > modified):
                    self._items[key] = item
        return None

    def _kinds(self, position: int, fields: Fields, is_deleted: bool) -> list[Kind]:
        if stated := fields.text("resourceType"):
            kind = by_type(stated)
            if kind or not is_deleted or not stated.lower().endswith("icarresource"):
                return [kind] if kind else []
        if kind := KINDS.get(self._options.get("resource", "")) or by_fields(fields) or by_name(self._reading.name):
            return [kind]
        if is_deleted:  # a sourceId is unique in its source, whatever it was
            return list(KINDS.values()) if fields.one("meta").text("sourceId") else []
        raise InputError(
            f"item {position} has no resourceType, and neither its fields nor the file's name tell what it is. "
            "Name the endpoint that it came from, as in --option resource=drying-offs."
        )


def _source(item: Item) -> str:
    return f"icar:{item.source}" if item.source else "icar"


def _subject(fields: Fields) -> str | None:
    return fields.one("animal" if fields.has("animal") else "identifier").subject()


def _key(item: Item, value: dict[str, Any]) -> str:
    """With the kind, since real servers number each kind on its own."""
    endpoint = item.kind.endpoint
    if item.id:
        name = item.id
    elif endpoint in ONE_AT_A_TIME:
        name = "/".join(filter(None, (_subject(item.fields), in_utc(item.fields.text(ONE_AT_A_TIME[endpoint])))))
    else:
        said = {name: part for name, part in value.items() if name.lower() != "meta" and part is not None}
        name = hashlib.sha256(msgspec.json.encode(said, order="sorted")).hexdigest()[:32]
    return f"{endpoint}/{item.source or ''}/{name}"


def _read(item: Item, key: str, gathering: Gathering, reading: Reading) -> None:
    fields = item.fields
    resource = Resource(
        SourceRecord(gathering, item.position, key, _subject(fields), dated(fields.text("eventDateTime"))),
        original_id=f"{item.source}/{item.id}" if item.source and item.id else None,
        has_id=item.id is not None,
        origin="operator" if fields.whole("responsible") else None,
        options=reading.options.extra,
        zone=farm_zone(reading),
    )
    if item.kind.read:
        item.kind.read(resource, fields)
    if not fields.is_taken("remark") and (remark := fields.text("remark")):
        resource.record.add(REMARKS, remark=remark)
    for path, reason, text in fields.leftovers():
        reading.skip_value(item.position, path, reason, text)
