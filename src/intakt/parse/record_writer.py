"""Casts extracted records by their plans and hands them to the ledger, with an account of the skips."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import msgspec
import polars as pl

from intakt.archive.archive import Archive
from intakt.background import Background
from intakt.db.statements import Connection
from intakt.errors import IntaktError, SchemaError
from intakt.ledger.change import Change
from intakt.ledger.probe import PLACE
from intakt.parse.extract import Extract
from intakt.parse.parents import Parents
from intakt.parse.skip_list import SkipLog
from intakt.queue import jobs
from intakt.queue.jobs import Delivery
from intakt.queue.outcome import SkipCount
from intakt.queue.progress import Progress, silent
from intakt.schema.batch import POSITION, Batch
from intakt.schema.conform import Conformed, Conformer
from intakt.schema.dataset import Dataset
from intakt.schema.plan import Plan
from intakt.schema.reading import Reading, skips_frame

if TYPE_CHECKING:
    from intakt.parse.batch_gate import Gate

NO_RECORD = ("units_row", "totals_row", "repeated_header")  # skipped, but never records that a snapshot could lose
SAMPLED_DELETIONS = 100


class RecordWriter:
    def __init__(self, extract: Extract, plans: Mapping[str, Plan], progress: Progress = silent) -> None:
        self._extract, self._plans, self._progress = extract, plans, progress
        self._logs = {parsed.delivery.id: SkipLog(parsed.delivery) for parsed in extract.parsed}
        self._poured = self._unreadable = 0
        self._fit: dict[str, tuple[Counter[str], Counter[str]]] = {name: (Counter(), Counter()) for name in plans}
        self.skipped_deletions: list[tuple[Delivery, pl.DataFrame]] = []
        self.parents: dict[str, Parents] = {}
        """By the name of each dataset with children, once it is written."""
        if not extract.is_reading:
            self._log_early_skips()

    def skips(self, dataset: str | None = None) -> list[SkipCount]:
        return [count for log in self._logs.values() for count in log.counts if dataset in (None, count.dataset)]

    def fit(self, dataset: str) -> dict[str, tuple[int, int]]:
        """For each column in which any value did not fit: how many did not, and how many did.

        Of a file that grew, only the new rows count.
        """
        bad, good = self._fit[dataset]
        return {column: (count, good[column]) for column, count in bad.items() if count and column != POSITION}

    def fitting(self, dataset: str) -> dict[str, int]:
        """For every column, how many values did fit."""
        return self._fit[dataset][1]

    def fit_rows(self, dataset: str) -> tuple[int, int]:
        """The same for the rows that reached the cast."""
        bad, good = self._fit[dataset]
        return bad[POSITION], good[POSITION]

    def add_to(self, change: Change, gate: "Gate | None", cut_rows: Mapping[int, int] | None = None) -> int:
        """Return how many rows were skipped with no key to their name.

        `cut_rows` has, by delivery, the position from which rows are left out.
        """
        name = change.table.name
        stream, conformer = self._extract.stream_for(name), Conformer(self._plans[name])
        # What a delivery's format skips and notes comes first, even if the cast starts before its end.
        aside = Reading(name, self._extract.parsed[0].reading.options) if self._extract.is_reading else None
        unidentified = accounted = 0
        for parts in stream.replacing:
            change.replace(_in_columns(parts, self._plans[name].dataset))
        spec, items = stream.target.spec, None
        if spec.parent:
            items = self.parents[spec.parent].of_child(self._plans[name].dataset, stream.unstated)
            change.replace(items.replaced)
        elif spec.children:
            self.parents[name] = Parents(self._plans[name].dataset)
        with Background() as adder:
            for origin, batch, deleted, proofs in stream.drain():
                if items:
                    accounted, batch = accounted + len(batch), items.keyed(batch, origin.delivery.id)
                    accounted, deleted = accounted - len(batch), pl.repeat(False, len(batch), eager=True)
                conformed = conformer.conform(batch, deleted, aside or origin.reading, proofs)
                if gate:
                    adder.wait()  # the gate may ask the database
                    change.pause()
                    records, late = gate.admit(conformed.records, origin)
                    conformed = conformer.refuse(batch, replace(conformed, records=records), late, origin.reading)
                cut = (cut_rows or {}).get(origin.delivery.id)
                records = conformed.records if cut is None else conformed.records.filter(pl.col(POSITION) < cut)
                if name in self.parents:
                    self.parents[name].note_rows(records, origin.delivery.id)
                adder.start(partial(_add, change, records, conformed.kept, origin.delivery))
                self._count_fit(name, batch, conformed, change.restated_below.get(origin.delivery.id, 0))
                if not aside:
                    self._logs[origin.delivery.id].add(origin.reading.take_skips())
                if conformed.skipped_deletions.height:
                    self.skipped_deletions.append(
                        (origin.delivery, conformed.skipped_deletions.head(SAMPLED_DELETIONS))
                    )
                unidentified += conformed.unidentified
                accounted += conformed.records.height + conformed.skipped
                self._poured += len(batch)
                if not self._extract.is_reading:
                    self._progress("writing", self._poured, sum(each.rows for each in self._extract.streams.values()))
            adder.wait()
        if aside:
            self._take_up(aside)
        if accounted != stream.rows:
            raise IntaktError(f"{stream.rows} records were read, and {accounted} cast. Report this bug.")
        change.skipped(*(sum(s.count for s in self.skips(name) if s.scope == scope) for scope in ("row", "value")))
        return unidentified + self._unreadable

    def apply(self, change: Change) -> None:
        change.apply()
        if parents := self.parents.get(change.table.name):
            parents.note_removals(change)
        for losers in change.superseded():
            if parents:
                parents.note_losers(losers)
            for (delivery,), part in losers.partition_by("delivery", as_dict=True).items():
                position, reason, text = part.select("position", "reason", "text")
                listed = skips_frame(position, scope="superseded", dataset=change.table.name, reason=reason, text=text)
                self._logs[delivery].add([listed])

    def store(self, db: Connection, archive: Archive, job: int, write_id: int) -> None:
        """Keep each delivery's skips and reading choices."""
        for parsed in self._extract.parsed:
            options = msgspec.to_builtins(parsed.reading.options)
            jobs.record_reading(db, parsed.delivery, options, parsed.last_position, ends_in_skip=parsed.ends_in_skip)
            self._logs[parsed.delivery.id].store(db, archive, job, write_id)

    def take_skips_of(self, other: "RecordWriter") -> None:
        """Where another wrote the same deliveries to other datasets. A delivery has one list of skips."""
        if other is not self:
            self._plans = {**self._plans, **other._plans}
            for delivery, skips in self._logs.items():
                skips.extend(other._logs[delivery])

    def notices(self) -> list[str]:
        read = [notice for parsed in self._extract.parsed for notice in parsed.reading.notices]
        empty = ["it has no rows"] * (not self._extract.rows)
        return list(dict.fromkeys([*empty, *read, *(n for plan in self._plans.values() for n in plan.notices)]))

    def _count_fit(self, dataset: str, batch: Batch, conformed: Conformed, first: int) -> None:
        bad, good = self._fit[dataset]
        records = conformed.records.filter(pl.col(POSITION) >= first) if first else conformed.records
        good.update({column.name: column.count() for column in records})
        unfit = {**conformed.unfit, POSITION: batch.positions.filter(~conformed.sound)}
        bad.update({column: int((positions >= first).sum()) for column, positions in unfit.items()})

    def _take_up(self, aside: Reading) -> None:
        (parsed,) = self._extract.parsed
        self._log_early_skips()
        self._logs[parsed.delivery.id].add(aside.take_skips())
        for notice in aside.notices:
            parsed.reading.notice(notice)

    def _log_early_skips(self) -> None:
        """What the format and the adapter skipped counts against the main dataset."""
        main = next(iter(self._extract.streams.values())).target.dataset
        routes = self._plans[main].routes if main in self._plans else {}
        columns = {field: name for name, route in routes.items() for field in (route.field, *route.also) if field}
        column = pl.col("field").replace_strict(columns, default=None, return_dtype=pl.String)
        for parsed in self._extract.parsed:
            for skips in parsed.reading.take_skips():
                if main in self._plans:
                    self._logs[parsed.delivery.id].add([skips.with_columns(dataset=pl.lit(main), column=column)])
        self._unreadable = sum(s.count for s in self.skips() if s.scope == "row" and s.reason not in NO_RECORD)


def _in_columns(parts: pl.DataFrame, dataset: Dataset) -> pl.DataFrame:
    """The groups that an adapter states anew, under the dataset's names. One that no record can be in is left out."""
    columns = {field: dataset.column_named(field) for field in parts.columns if field not in PLACE}
    if not columns or any(dataset.types[name] != "text" for name in columns.values()):
        raise SchemaError(f"only text columns can name the records of {dataset.name} to replace. Mend the adapter.")
    return parts.filter(~pl.col(field).str.contains("\0", literal=True) for field in columns).rename(columns)


def _add(change: Change, records: pl.DataFrame, kept: pl.DataFrame, delivery: Delivery) -> None:
    change.add(records.with_columns(_delivery=delivery.id, _series=delivery.series))
    change.keep(kept)
