"""Puts redacted files in the place of their originals, and takes the removed rows out of the lists of skips."""

import json
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from psycopg.types.json import Json

from intakt.archive.archive import PREPARED, RAW, REDACTED, TAIL, Archive, chunks_of, hash_in
from intakt.db.statements import Connection, Statements
from intakt.errors import InputError
from intakt.formats.archived import opened
from intakt.formats.archives.members import ARCHIVES
from intakt.formats.archives.reader import left_out
from intakt.formats.choose import by_suffix
from intakt.ledger.entries import RedactionEntry, RemovedRows
from intakt.parse.extract import deliveries_by_id
from intakt.privacy.mentions import is_opaque
from intakt.privacy.parsings import Parsing
from intakt.privacy.scan import REMOVED

SQL = Statements(__file__)
_LIST = re.compile(r"\.delivery-([0-9]+)\.([0-9]+)\.skips\.jsonl")


def is_readable(parsing: Parsing) -> bool:
    return reading_error(parsing) is None


def reading_error(parsing: Parsing) -> InputError | None:
    try:
        for _ in () if parsing.instructions.is_replica else parsing.parts(parsing.reading()):
            pass
    except InputError as error:
        return error
    return None


def unsearchable_members(parsings: Iterable[Parsing]) -> set[str]:
    """The binary files in a zip or tar archive that none of its parsings reads."""
    found = []
    for each in (each for each in parsings if not each.instructions.is_replica):
        (content, stand_in), reading = opened(each.archive, each.delivery.sha256, each.dataset), each.reading()
        if not stand_in and (reading.options.format or by_suffix(each.delivery.name)) in ARCHIVES:
            found.append(left_out(content, reading, is_opaque))
    return set.intersection(*found) if found else set()


def tails_of(archive: Archive, hashes: Collection[str]) -> list[str]:
    """The other files that begin with one of these and are stored only as what follows."""
    tails = [hash_in(key) for key in archive.store.keys(archive.key(RAW)) if key.endswith(f".{TAIL}")]
    bases, found = {each: archive.base_of(each) for each in tails}, dict.fromkeys(hashes)
    while more := [each for each, base in bases.items() if base in found and each not in found]:
        found |= dict.fromkeys(more)
    return [each for each in found if each not in hashes]


def publish(archive: Archive, hashes: Collection[str]) -> None:
    """Harmless to repeat."""
    for sha256 in hashes:
        archive.store.move(archive.raw_key(sha256, PREPARED), archive.raw_key(sha256, REDACTED))
    delete_originals(archive, hashes)


def delete_originals(archive: Archive, hashes: Collection[str]) -> None:
    if not (keys := [key for each in hashes for key in archive.original_keys(each) if archive.store.exists(key)]):
        return
    for sha256 in tails_of(archive, hashes):
        if not archive.redaction(sha256):
            with archive.open(sha256) as stream:
                archive.keep(sha256, chunks_of(stream))
        keys.append(archive.raw_key(sha256, TAIL))
    archive.store.delete(sorted(keys, key=lambda key: not key.endswith(TAIL)))


def discard_prepared(archive: Archive) -> list[str]:
    """Those of a redaction that was killed before it committed."""
    keys = [key for key in archive.store.keys(archive.key(RAW)) if key.endswith(f".{PREPARED}")]
    archive.store.delete(keys)
    return keys


def edit_skip_lists(archive: Archive, entry: RedactionEntry) -> None:
    """Those of attempts that failed too."""
    rows = defaultdict(list)
    for each in entry.rows:
        rows[each.delivery].append(each)
    for folder in sorted({sha256[:2] for sha256 in entry.files}):
        for key in list(archive.store.keys(archive.key(RAW, folder))):
            if hash_in(key) in entry.files and (found := _LIST.search(key)):
                write = int(found[2])
                own = [each for each in rows[int(found[1])] if each.since <= write < (each.until or write + 1)]
                with tempfile.TemporaryFile() as edited:
                    edited.writelines(_edited(_skips(archive, key), own, entry))
                    edited.seek(0)
                    archive.store.put(key, chunks_of(edited))


def count_skips_anew(db: Connection, archive: Archive, entry: RedactionEntry) -> None:
    ids = [each.id for each in deliveries_by_id(db, {each.delivery for each in entry.rows})]
    for (key,) in SQL.run(db, "lists", deliveries=ids).fetchall():
        counts = Counter(
            (s["dataset"], s["scope"], s["reason"], s["column"] or s["field"]) for s in _skips(archive, key)
        )
        SQL.run(db, "recount", key=key, counts=Json([[*group, count] for group, count in counts.items()]))


def _skips(archive: Archive, key: str) -> Iterator[dict[str, Any]]:
    with suppress(FileNotFoundError), archive.store.open(key) as lines:
        yield from map(json.loads, lines)


def _edited(skips: Iterator[dict[str, Any]], rows: list[RemovedRows], entry: RedactionEntry) -> Iterator[bytes]:
    removed, blanked = {at for each in rows for at in each.positions}, {at for each in rows for at in each.blanked}
    for skip in skips:
        is_own = skip["dataset"] in entry.datasets
        names = {skip["field"], skip["column"]}
        masked = entry.masks.get(skip["dataset"], names)
        may_be_masked = skip["scope"] != "value" or skip["column"] is None or not names.isdisjoint(masked)
        if skip["position"] in blanked or (is_own and entry.cause == "mask" and may_be_masked):
            skip |= {"text": REMOVED, "row": None}
        if skip["position"] not in removed and not (is_own and entry.cause == "drop"):
            yield json.dumps(skip, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"
