"""Carries out an adapter's comparisons: with the tables on arrival, and with earlier deliveries in a re-parse."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial

import msgspec
import polars as pl
from msgspec.structs import replace
from psycopg import sql

from intakt.db.statements import Connection, Statements, all_of, names
from intakt.errors import FORCE, HeldError
from intakt.intake import file_names
from intakt.ledger import catalog
from intakt.ledger.change import Change
from intakt.parse.contribution import Contribution
from intakt.parse.extract import Extract, Parsed
from intakt.queue.jobs import Delivery, Job
from intakt.schema.comparison import Age, Comparison, DoubtError, Lookup, Verdict
from intakt.schema.options import Options

SQL = Statements(__file__)
COPYING = timedelta(minutes=1)
"""Files that were modified within this of each other were copied or unpacked together, in any order."""
_ORIGIN = ("_dataset", "_delivery", "_feed", "_file")
_OF_OLDER = {"older_export=add": "If it is older"}
_OF_MISSING = {
    "missing_records=remove": "If its source has deleted them",
    "missing_records=keep": "If it is filtered or cut short",
    **_OF_OLDER,
}
Read = Callable[[Mapping[int, Options]], Extract]
"""Reads the job's deliveries, each with its options."""


def compared_on_arrival(db: Connection, job: Job, read: Read) -> Extract:
    options = job.instructions.options
    extract = read({delivery.id: options for delivery in job.deliveries})
    is_confirmed = options.missing_records == "remove" or job.instructions.force
    verdicts: dict[int, list[Verdict]] = {parsed.delivery.id: [] for parsed in extract.parsed}
    ages: dict[int, list[Age]] = {id_: [] for id_ in verdicts}
    for parsed in extract.parsed:
        for each in (each for each in parsed.reading.comparisons if each.lookups or each.wants_previous):
            if each.wants_previous:
                each.previous = msgspec.convert(SQL.value(db, "previous_options", feed=job.feed.id), Options | None)
            each.find = partial(_found, db, job)
            found = [each.find(lookup) for lookup in each.lookups] or [pl.DataFrame()]
            stored = _without_siblings(pl.concat(found, how="diagonal"), each, parsed, extract)
            try:
                verdicts[parsed.delivery.id].append(each.verdict(stored, is_confirmed=is_confirmed))
            except DoubtError as doubt:
                raise HeldError(str(doubt), {FORCE: doubt.force_if} if doubt.force_if else _OF_MISSING) from None
            if not (is_confirmed or options.older_export) and (age := each.age(stored)):
                ages[parsed.delivery.id].append(age)
    extract = _under(extract, verdicts, dict.fromkeys(verdicts, options), read)
    for parsed in extract.parsed:
        parsed.reading.ages = ages[parsed.delivery.id]
    return extract


def check_age(db: Connection, job: Job, extract: Extract, change: Change, write_id: int) -> None:
    """Once the change is applied: hold a delivery that may be older than the records which it has changed."""
    table, counts = change.table, change.counts
    ages = [(parsed.delivery, age) for parsed in extract.parsed for age in parsed.reading.ages]
    if not (ages and change.had_records and (counts.new or counts.changed or counts.removed)):
        return
    pieces = {"current": table.current, "history": table.history, "write_id": sql.Literal(write_id)}
    for delivery, age in (each for each in ages if table.name in each[1].datasets):
        cause, same = None, {"ours": names(table.identity, "r"), "theirs": names(table.identity, "h")}
        if newer := SQL.value(db, "undone", delivery=delivery.id, name=delivery.name, **same, **pieces):
            cause = f"it would bring back a record of {table.name} that {newer} had corrected or removed."
        elif age.newer_than is not None and (
            newer := SQL.value(db, "overwritten", feed=job.feed.id, older=list(age.newer_than), **pieces)
        ):
            cause = f"it ends before its feed's latest records, and would change what {newer} says in {table.name}."
        else:
            for id_, name, sign in _newer_files(db, delivery, age):
                if id_ in age.adds_to or SQL.value(db, "any_overwritten", delivery=id_, **pieces):
                    cause = f"{sign} {name}, and would change what that one says in {table.name}."
        if cause:
            raise HeldError(cause, {FORCE: "If it is the newer word", **_OF_OLDER})


def _newer_files(db: Connection, own: Delivery, age: Age) -> Iterator[tuple[int, str, str]]:
    """Copying a file may change its time, so that counts only between names that tell no order."""
    facts = {"delivery": own.id, "others": list(age.overlaps), "margin": COPYING}
    for id_, name, was_modified_later in SQL.run(db, "files", **facts).fetchall() if age.overlaps else ():
        if file_names.comes_after(name, own.name) or file_names.is_rotated_from(own.name, name):
            yield id_, name, "by its name it is older than"
        elif was_modified_later and not file_names.comes_after(own.name, name):
            yield id_, name, "it was last modified before"


class Recomparison:
    """Give it a re-parse's jobs in order. What was decided on arrival stays, and a doubt adds nothing."""

    def __init__(self) -> None:
        self._stored: dict[tuple[str | None, type], pl.DataFrame] = {}

    def compared(self, feed: str, readings: Mapping[int, Options], read: Read) -> Extract:
        extract = read(readings)
        verdicts: dict[int, list[Verdict]] = {id_: [] for id_ in readings}
        for parsed in extract.parsed:
            for each in parsed.reading.comparisons:
                if each.stated is None:
                    continue
                origin = {
                    "_dataset": "",
                    "_delivery": str(parsed.delivery.id),
                    "_feed": feed,
                    "_file": parsed.delivery.name,
                }
                stated = each.stated.with_columns(**{name: pl.lit(text) for name, text in origin.items()})
                kind = feed if any(lookup.of_own_feed for lookup in each.lookups) else None, type(each)
                stored = self._stored.get(kind, stated.clear())
                with suppress(DoubtError):
                    is_confirmed = parsed.reading.options.missing_records == "remove"
                    found = each.verdict(_without_siblings(stored, each, parsed, extract), is_confirmed=is_confirmed)
                    verdicts[parsed.delivery.id].append(found)
                verdict = _joined([readings[parsed.delivery.id].verdict or {}, *verdicts[parsed.delivery.id]])
                self._stored[kind] = each.after(stored, stated, verdict)
        return _under(extract, verdicts, readings, read)


def renewed(
    standing: Sequence[Contribution], since: int, renewable: Collection[str], reader: Callable[[Contribution], Read]
) -> Iterator[Contribution]:
    """Of one adapter's contributions as a mending leaves them, those from this write on that get another verdict."""

    def parts(options: Options) -> tuple[Verdict, Verdict]:
        verdict = options.verdict or {}
        renews = {name: texts for name, texts in verdict.items() if name in renewable}
        return {name: texts for name, texts in verdict.items() if name not in renews}, renews

    def having(options: Options, renews: Verdict) -> Options:
        return replace(options, verdict=_joined([parts(options)[0], renews]) or None)

    if not any(parts(options)[1] for each in standing if each.write_id >= since for options in each.readings.values()):
        return
    recomparison = Recomparison()
    for each in standing:
        is_open = each.write_id >= since
        asked = {id_: having(options, {}) if is_open else options for id_, options in each.readings.items()}
        found = recomparison.compared(each.feed, asked, reader(each)).parsed
        readings = {p.delivery.id: having(each.readings[p.delivery.id], parts(p.reading.options)[1]) for p in found}
        if is_open and readings != each.readings:
            yield replace(each, readings=readings)


def _under(
    extract: Extract, verdicts: Mapping[int, list[Verdict]], readings: Mapping[int, Options], read: Read
) -> Extract:
    decided = {
        id_: replace(options, verdict=_joined([options.verdict or {}, *verdicts[id_]]) or None)
        for id_, options in readings.items()
    }
    return extract if decided == readings else read(decided)


def _joined(verdicts: Iterable[Verdict]) -> dict[str, tuple[str, ...]]:
    joined: dict[str, set[str]] = {}
    for verdict in verdicts:
        for name, texts in verdict.items():
            joined.setdefault(name, set()).update(texts)
    return {name: tuple(sorted(texts)) for name, texts in joined.items() if texts}


def _without_siblings(stored: pl.DataFrame, comparison: Comparison, own: Parsed, extract: Extract) -> pl.DataFrame:
    """What only another file of the same job states is none of this one's business."""
    if comparison.stated is None:
        return stored
    for other in (other for parsed in extract.parsed if parsed is not own for other in parsed.reading.comparisons):
        if type(other) is type(comparison) and other.stated is not None:
            theirs = other.stated.join(comparison.stated, on=comparison.key, how="anti")
            stored = stored.join(theirs, on=comparison.key, how="anti")
    return stored


def _found(db: Connection, job: Job, lookup: Lookup) -> pl.DataFrame:
    schema = dict.fromkeys([*lookup.columns, *_ORIGIN], pl.String)
    if not (table := catalog.find_table(db, catalog.canonical_name(db, lookup.dataset))):
        return pl.DataFrame(schema=schema)
    among, between = sql.SQL("{} = any({})").format, sql.SQL("{} between {} and {}").format
    conditions = [table.rows_of(job.feed.tenant)]
    conditions += [among(sql.Identifier(name), sql.Literal(list(texts))) for name, texts in lookup.among.items()]
    conditions += [between(sql.Identifier(name), *map(sql.Literal, ends)) for name, ends in lookup.between.items()]
    columns = sql.SQL(", ").join(
        sql.SQL("{}::text as {}").format(sql.Identifier(column), sql.Identifier(name))
        for name, column in lookup.columns.items()
    )
    feed = sql.Literal(job.feed.id if lookup.of_own_feed else None)
    pieces = {"current": table.current, "columns": columns, "wanted": all_of(conditions), "feed": feed}
    rows = db.execute(SQL.compose("found", dataset=sql.Literal(lookup.dataset), **pieces)).fetchall()
    return pl.DataFrame([row[1:] for row in rows], schema=schema, orient="row")
