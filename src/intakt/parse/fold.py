"""Replays contributions into scratch tables: all of them, or those that decide some records."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace as replace_attributes
from functools import partial
from uuid import uuid4

from msgspec.structs import replace

from intakt.archive.archive import Archive
from intakt.batches.state import Assignment
from intakt.db.statements import Connection, Statements
from intakt.ledger import catalog
from intakt.ledger.catalog import ScratchTable, Table, Tenant
from intakt.ledger.change import Change
from intakt.ledger.keys import Keys
from intakt.ledger.producer import Destination, Replayable, replay
from intakt.ledger.scope import Replaced, Scope
from intakt.parse.contribution import Contribution
from intakt.parse.contributions import Contributions
from intakt.parse.extract import deliveries_by_id, extracted
from intakt.parse.parents import Parents
from intakt.parse.record_writer import RecordWriter
from intakt.parse.statements import StatedKeys

SQL = Statements(__file__)
Played = Callable[[Contribution, RecordWriter, Mapping[str, Change], Replaced | None], None]


class Fold:
    """One tenant's replays. Use it inside one transaction."""

    def __init__(self, db: Connection, archive: Archive, tenant: Tenant) -> None:
        self.db, self.archive, self.tenant = db, archive, tenant
        self.outdated: set[int] = set()
        """Deliveries that were written by another version of their adapter than the one that replayed them."""
        self.deliveries, self.has_old_readings = 0, False
        self._kept: dict[object, Table] = {}

    def replay(
        self,
        tables: Mapping[str, Table],
        contributions: Iterable[Contribution],
        keys: Keys | None = None,
        played: Played | None = None,
    ) -> AbstractContextManager[dict[str, ScratchTable]]:
        def producers() -> Iterator[Replayable]:
            for each in contributions:
                self.deliveries += len(each.readings)
                self.has_old_readings |= any(options.extra_rows_listed_by for options in each.readings.values())
                yield _Recorded(self, each, frozenset(), {}, played)

        return self._replay(tables, producers(), keys)

    @contextmanager
    def _replay(
        self, tables: Mapping[str, Table], producers: Iterable[Replayable], keys: Keys | None
    ) -> Iterator[dict[str, ScratchTable]]:
        """A child's records depend on what became of its parent's rows, so that is replayed beside it."""
        names = {parent for table in tables.values() if (parent := table.dataset.spec.parent)}
        parents = {}
        for name in names - tables.keys():  # under a name of its own, since one replay may run inside another
            real = ScratchTable(**vars(catalog.existing_table(self.db, name)))
            parents[name] = replace_attributes(real, table_name=f"_parent_{uuid4().hex}")
        with replay(self.db, self.tenant, {**parents, **tables}, producers, None if names else keys) as scratch:
            yield {name: scratch[name] for name in tables}

    def replaced_by(
        self, deliveries: Collection[int], write_id: int, feed: str, left_out: frozenset[int] = frozenset()
    ) -> Replaced | None:
        """What these deliveries stand in for, in the write with this id."""
        if not (rows := SQL.run(self.db, "lineage", ids=list(deliveries)).fetchall()):
            return None
        earlier = frozenset(id_ for _, series, _, _ in rows for id_ in series)
        cut_rows = {cut: position for _, _, position, cut in rows if cut and position is not None}
        return Replaced(
            by_delivery={id_: series for id_, series, _, _ in rows},
            restated_below={id_: position for id_, _, position, _ in rows if position is not None},
            cut_rows=cut_rows,
            without=partial(self._otherwise, write_id, feed, left_out | earlier, None),
            without_cut_rows=partial(self._otherwise, write_id, feed, left_out, cut_rows),
        )

    @contextmanager
    def _otherwise(
        self,
        before: int,
        feed: str,
        left_out: frozenset[int],
        cut_rows: Mapping[int, int] | None,
        table: Table,
        keys: Keys | None,
    ) -> Iterator[Table]:
        """The dataset before a write, without some deliveries, or with no row that a file had only in part.

        Only a replay can tell, since a delivery that stated a record's values again left no trace in the table.
        The answer is kept, or each cut file would double the work of replaying those before it.
        """
        db, standing = self.db, Contributions(self.db, self.tenant, [table.name])
        gone = [each for each in standing.with_deliveries(left_out) if each.write_id < before]
        relevant = frozenset(id_ for each in gone for id_ in each.readings) & left_out
        case = table.name, before, relevant, cut_rows is None, keys and tuple(keys.hashes)
        if case not in self._kept:
            if keys is None or any(not left_out.issuperset(each.readings) for each in gone):
                chosen = list(standing.before(before))
            else:
                cut = [each.write_id for each in standing.with_deliveries(cut_rows or ())]
                deciding = StatedKeys(db, self.tenant, table, feed).deciding
                chosen = list(standing.with_write_ids(deciding(keys, before, {g.write_id for g in gone}, (), cut)))
            chosen = [
                replace(each, readings={id_: each.readings[id_] for id_ in each.readings if id_ not in left_out})
                for each in chosen
            ]
            omitted = {} if cut_rows is None else {**self._cut_rows(chosen), **cut_rows}
            producers = (_Recorded(self, each, left_out, omitted, None) for each in chosen if each.readings)
            with self._replay({table.name: table}, producers, keys) as scratch:
                kept = self._kept[case] = replace_attributes(scratch[table.name], table_name=f"_kept_{uuid4().hex}")
                SQL.run(db, "keep", kept=kept.current, replayed=scratch[table.name].current)
        yield self._kept[case]

    def _cut_rows(self, contributions: list[Contribution]) -> dict[int, int]:
        """By delivery, the position of a row that it had only in part, as a longer self among these has shown."""
        rows = SQL.run(self.db, "lineage", ids=[id_ for each in contributions for id_ in each.readings])
        return {cut: position for _, _, position, cut in rows if cut and position is not None}


class _Recorded(Replayable):
    """A contribution, read by its own plans."""

    def __init__(
        self,
        fold: Fold,
        contribution: Contribution,
        left_out: frozenset[int],
        cut_rows: Mapping[int, int],
        played: Played | None,
    ) -> None:
        self._fold, self._contribution, self.write_id = fold, contribution, contribution.write_id
        self._left_out, self._cut_rows, self._played = left_out, cut_rows, played
        self._plans = dict(contribution.plans)

    def as_written(self, table: ScratchTable) -> ScratchTable:
        spec = replace(table.dataset.spec, version=self._plans[table.name].dataset.spec.version)
        return replace_attributes(table, dataset=replace(table.dataset, spec=spec))

    def fill(self, destination: Destination) -> None:
        fold, contribution = self._fold, self._contribution
        if contribution.instructions.is_replica:
            from intakt.parse.replica.rows import write_tables  # as the gate below: a plain load needs neither

            (delivery,) = deliveries_by_id(fold.db, contribution.readings)
            write_tables(fold.db, fold.archive, destination, delivery, contribution.plans)
            return
        parents: dict[str, Parents] = {}
        wanted = {plan.dataset.spec.parent for name, plan in contribution.plans.items() if name in destination.tables}
        for name in filter(None, wanted - contribution.plans.keys()):
            (own,) = Contributions(fold.db, fold.tenant, [name]).with_write_ids([self.write_id])
            self._plans |= own.plans
            own = replace(own, readings={id_: own.readings[id_] for id_ in contribution.readings})
            parents |= self._play(destination, own, {}, None).parents
        self._play(destination, contribution, parents, self._played)

    def _play(
        self, destination: Destination, contribution: Contribution, parents: dict[str, Parents], played: Played | None
    ) -> RecordWriter:
        fold = self._fold
        extract = extracted(fold.db, fold.archive, contribution.as_planned(), contribution.readings, surveyed=False)
        if extract.adapter.version != contribution.adapter_version:
            fold.outdated.update(contribution.readings)
        is_series = any(parsed.delivery.series != parsed.delivery.id for parsed in extract.parsed)
        replaced = (
            fold.replaced_by(contribution.readings, self.write_id, contribution.feed, self._left_out)
            if is_series
            else None
        )
        writer, changes = RecordWriter(extract, contribution.plans), {}
        writer.parents |= parents
        names = [name for name in contribution.plans if name in destination.tables]
        for name in sorted(names, key=lambda name: bool(contribution.plans[name].dataset.spec.parent)):
            is_snapshot = contribution.is_snapshot_of(name)
            scope = Scope(
                snapshot=is_snapshot,
                replaced=None if is_snapshot else replaced,
                feed=contribution.feed,
                keeps_removed_versions=contribution.keeps_removed_versions,
            )
            change = changes[name] = destination.change(name, scope, extract.stream_for(name).rows)
            if played:
                change.note_statements()
            gate = None
            if change.table.dataset.spec.batched:
                from intakt.parse.batch_gate import RecordedGate

                gate = RecordedGate(contribution.batches.get(name, Assignment()))
            writer.add_to(change, gate, self._cut_rows)
            writer.apply(change)
        if played:
            played(contribution, writer, changes, replaced)
        return writer
