"""Plays contributions in order into scratch tables, through the same ledger code that wrote the real ones."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace as replace_attributes
from functools import partial
from itertools import dropwhile
from uuid import uuid4

from msgspec.structs import replace
from psycopg import sql

from intakt.archive.archive import Archive
from intakt.batches.gate import RecordedGate
from intakt.batches.state import Assignment
from intakt.db.statements import Connection, Statements, names
from intakt.errors import IntaktError
from intakt.intake.instructions import Instructions
from intakt.ledger import tables
from intakt.ledger.catalog import ScratchTable, Table, Tenant
from intakt.ledger.change import Change
from intakt.ledger.scope import Replaced, Scope, Without, WithoutCutRows
from intakt.ledger.sender import Sender
from intakt.parse.contribution import Contribution
from intakt.parse.extract import Extract
from intakt.parse.old_readings import with_extra_rows
from intakt.parse.record_writer import RecordWriter
from intakt.parse.standing import Standing
from intakt.queue.jobs import Delivery
from intakt.queue.progress import Progress, silent
from intakt.schema.options import Options

SQL = Statements(__file__)

Fallbacks = dict[tuple[str, tuple[int, ...], tuple[int, ...]], Table]
"""What replaced deliveries' records fall back to: by dataset, the deliveries played before, and those being played."""


class Fold:
    def __init__(
        self,
        db: Connection,
        archive: Archive,
        tenant: Tenant,
        scratch: Mapping[str, ScratchTable],
        known: Fallbacks,
        cut_rows: Mapping[int, int],
    ) -> None:
        """`cut_rows` has, by delivery, the position of a last row to leave out."""
        self._db, self._archive, self._tenant, self.tables = db, archive, tenant, scratch
        self._records = dict.fromkeys(scratch, 0)
        self._played: list[Contribution] = []
        self._known, self._cut_rows = known, cut_rows
        self.outdated: list[int] = []
        """Deliveries that were written by another version of their adapter than the one that replayed them."""

    def play(self, contribution: Contribution) -> RecordWriter:
        db, archive = self._db, self._archive
        extract = extracted(db, archive, as_planned(contribution), contribution.readings, surveyed=False)
        if extract.adapter.version != contribution.adapter_version:
            self.outdated += contribution.readings
        uncut = partial(_without_cut_rows, db, archive, self._tenant, lambda _: self._played)
        replaced = _replaced(db, contribution.readings, partial(self._fallbacks, contribution), uncut)
        writer = RecordWriter(extract, contribution.plans)
        with Sender(db) as sender:
            for name, plan in contribution.plans.items():
                stream, table = extract.stream_for(name), self.tables[name]
                snapshot = stream.target.mode == "snapshot"
                spec = replace(table.dataset.spec, version=plan.dataset.spec.version)
                change = Change(
                    db,
                    sender,
                    replace_attributes(table, dataset=replace(table.dataset, spec=spec)),
                    self._tenant,
                    contribution.write_id,
                    Scope(
                        snapshot=snapshot,
                        replaced=None if snapshot else replaced,
                        feed=contribution.feed,
                        keeps_removed_versions=contribution.keeps_removed_versions,
                    ),
                    expected_rows=stream.rows,
                    stored=self._records[name],
                    is_new=False,
                )
                assignment = contribution.batches.get(name, Assignment())
                writer.add_to(change, RecordedGate(assignment) if spec.batched else None, self._cut_rows)
                writer.apply(change)
                self._records[name] = change.records_after
        self._played.append(contribution)
        return writer

    @contextmanager
    def _fallbacks(self, playing: Contribution, table: Table, deliveries: list[int]) -> Iterator[Table]:
        """The answer is kept, or each cut file would double the work of replaying those before it."""
        case = table.name, tuple(id_ for each in self._played for id_ in each.readings), tuple(playing.readings)
        if case not in self._known:
            kept = replace_attributes(table, table_name=f"_fallbacks_{uuid4().hex}")
            parts = {"kept": kept.current, "current": table.current, "identity": names(table.identity)}
            with self._remaining(table, deliveries) as remaining:
                SQL.run(self._db, "keep_fallbacks", remaining=remaining, deliveries=sql.Literal(deliveries), **parts)
            self._known[case] = kept
        yield self._known[case]

    @contextmanager
    def _remaining(self, table: Table, deliveries: list[int]) -> Iterator[sql.Composable]:
        """Where nothing else has been played since the first of these deliveries, the history has the answer."""
        played, replaced = self._played, set(deliveries)
        since = list(dropwhile(lambda each: replaced.isdisjoint(each.readings), played))
        if since and all(replaced.issuperset(each.readings) for each in since):
            parts = {"current": table.current, "history": table.history, "columns": names(table.columns)}
            yield SQL.compose("before_write", write_id=sql.Literal(since[0].write_id), **parts)
        else:
            with _without(self._db, self._archive, self._tenant, lambda _: played, table, deliveries, self._known) as t:
                yield t.current


@contextmanager
def folded(
    db: Connection,
    archive: Archive,
    tenant: Tenant,
    real: Mapping[str, Table],
    contributions: list[Contribution],
    each: Callable[[Contribution, RecordWriter], None] | None = None,
    progress: Progress = silent,
    known: Fallbacks | None = None,
    cut_rows: Mapping[int, int] | None = None,
) -> Iterator[Fold]:
    """The datasets as their contributions make them. Use it inside a transaction."""
    stand_ins = {name: tables.create_scratch(db, table) for name, table in real.items()}
    fold = Fold(db, archive, tenant, stand_ins, {} if known is None else known, cut_rows or {})
    for done, contribution in enumerate(contributions, start=1):
        writer = fold.play(contribution)
        if each:
            each(contribution, writer)
        progress("replaying", done, len(contributions))
    for scratch in fold.tables.values():
        SQL.run(db, "analyze", table=scratch.current)
    yield fold
    for scratch in fold.tables.values():
        tables.drop_scratch(db, scratch)


def replaced_by(
    db: Connection,
    archive: Archive,
    tenant: Tenant,
    deliveries: Collection[int],
    earlier: Callable[[str], list[Contribution]],
) -> Replaced | None:
    """What these deliveries stand in for. `earlier` gives the contributions to a dataset that came before them."""
    replay = db, archive, tenant, earlier
    return _replaced(db, deliveries, partial(_without, *replay), partial(_without_cut_rows, *replay))


def _replaced(db: Connection, deliveries: Collection[int], without: Without, uncut: WithoutCutRows) -> Replaced | None:
    rows = SQL.run(db, "lineage", ids=list(deliveries)).fetchall()
    if not rows:
        return None
    return Replaced(
        by_delivery={id_: series for id_, series, _, _ in rows},
        restated_below={id_: position for id_, _, position, _ in rows if position is not None},
        cut_rows={cut: position for _, _, position, cut in rows if cut and position is not None},
        without=without,
        without_cut_rows=uncut,
    )


@contextmanager
def _without_cut_rows(
    db: Connection,
    archive: Archive,
    tenant: Tenant,
    earlier: Callable[[str], list[Contribution]],
    table: Table,
    latest: Mapping[int, int],
) -> Iterator[Table]:
    """The dataset as it would be if no file that has grown since had been read in the middle of a row."""
    standing = Standing([table.name])
    standing.add(earlier(table.name))
    ids = [id_ for each in standing.contributions for id_ in each.readings]
    cut_rows = {
        cut: position for _, _, position, cut in SQL.run(db, "lineage", ids=ids) if cut and position is not None
    }
    with folded(
        db, archive, tenant, {table.name: table}, standing.contributions, cut_rows=cut_rows | {**latest}
    ) as fold:
        yield fold.tables[table.name]


@contextmanager
def _without(
    db: Connection,
    archive: Archive,
    tenant: Tenant,
    earlier: Callable[[str], list[Contribution]],
    table: Table,
    deliveries: list[int],
    known: Fallbacks | None = None,
) -> Iterator[Table]:
    """Only a replay can tell: a delivery that stated a record's values again left no trace in the table."""
    standing = Standing([table.name])
    standing.add(earlier(table.name))
    standing.amend([], set(deliveries))
    with folded(db, archive, tenant, {table.name: table}, standing.contributions, known=known) as fold:
        yield fold.tables[table.name]


def extracted(
    db: Connection,
    archive: Archive,
    instructions: Instructions,
    readings: Mapping[int, Options],
    progress: Progress = silent,
    *,
    surveyed: bool,
) -> Extract:
    extract = Extract(archive, instructions, progress, surveyed=surveyed)
    deliveries = [(each, with_extra_rows(archive, each, readings[each.id])) for each in deliveries_by_id(db, readings)]
    for delivery, options in deliveries:
        with blaming(delivery):
            extract.read(delivery, options, deliveries)
    return extract


@contextmanager
def blaming(delivery: Delivery) -> Iterator[None]:
    """A replay reads many deliveries, so an error must say which one."""
    try:
        yield
    except IntaktError as error:
        error.args = (f"{delivery.name} (delivery {delivery.id}): {error}",)
        raise


def deliveries_by_id(db: Connection, ids: Collection[int]) -> list[Delivery]:
    return [Delivery(*row) for row in SQL.run(db, "deliveries", ids=list(ids))]


def as_planned(contribution: Contribution) -> Instructions:
    """Derived columns come from the declaration in each plan, which a rename has kept up to date."""
    plans, instructions = contribution.plans, contribution.instructions
    targets = {
        name: replace(target, spec=plans[target.dataset].dataset.spec) if target.dataset in plans else target
        for name, target in instructions.targets.items()
    }
    return replace(instructions, targets=targets)
