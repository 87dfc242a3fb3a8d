"""The first pass of a job: bytes through format and adapter, with every value surveyed. It touches no dataset."""

from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import polars as pl

from intakt import registry
from intakt.adapters.base import Adapter, Records
from intakt.archive.archive import Archive
from intakt.background import Background
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError
from intakt.formats.archived import opened
from intakt.formats.choose import choose_format
from intakt.formats.partitions import with_partition_fields
from intakt.intake.instructions import DEFAULT_ADAPTER, ENTRIES, Instructions, Target
from intakt.parse.coverage import Coverage
from intakt.parse.old_readings import with_extra_rows
from intakt.queue.jobs import Delivery
from intakt.queue.progress import Progress, silent
from intakt.schema.batch import DELETED, POSITION, PRESENT, Batch
from intakt.schema.derived import path_steps, with_derived_fields
from intakt.schema.names import spelled_like
from intakt.schema.nesting import items_of, with_spread_fields
from intakt.schema.options import Options
from intakt.schema.profile import DatasetProfile
from intakt.schema.proofs import Proofs
from intakt.schema.reading import Reading
from intakt.schema.updates import states, take_delete_flag
from intakt.spool import Spool

SQL = Statements(__file__)


@dataclass
class Parsed:
    """What reading one delivery showed."""

    delivery: Delivery
    reading: Reading
    rows: int = 0
    """Those that the format could read."""
    unreadable: int = 0
    last_position: int | None = None
    ends_in_skip: bool = False
    is_entry: bool = False
    """Whether a person typed it into a form, which has no place for an array."""


@dataclass
class Stream:
    """The records that are bound for one dataset."""

    target: Target
    survey: DatasetProfile | None
    """None in a replay, whose plan is already made."""
    rows: int = 0
    replacing: list[pl.DataFrame] = field(default_factory=list)
    """Groups of records that the deliveries state anew, as `Change.replace` takes them."""
    children: dict[str, "Stream"] = field(default_factory=dict)
    """By the path of each one's array."""
    unstated: list[pl.DataFrame] = field(default_factory=list)
    """In a child, the deliveries and positions of partial updates that leave its array as it was."""
    more: Iterator[None] = field(default_factory=lambda: iter(()))
    """While a delivery is still being read, each step of this adds what comes next."""
    _spool: Spool = field(default_factory=Spool)
    _origins: list[tuple[Parsed, dict[tuple[str, str], frozenset[str]]]] = field(default_factory=list)
    _text_bytes: int = 0
    _expected_rows: int = 0

    @property
    def expected_rows(self) -> int:
        return max(self.rows, self._expected_rows)

    def expect(self, size: int) -> None:
        """Guess from the rows so far how many a delivery of this size has."""
        self._expected_rows = self.rows * size // max(self._text_bytes, self.rows)

    def add(self, records: Records, origin: Parsed, surveyor: Background) -> None:
        if records.replaces:
            self.replacing.append(records.batch.to_frame().with_columns(_delivery=origin.delivery.id))
            return
        batch, flagged = take_delete_flag(records.batch, self.target.spec, origin.reading)
        batch = with_spread_fields(batch, self.target.spec, origin.reading)
        batch = with_derived_fields(batch, self.target.spec, origin.reading)
        for path, child in self.children.items():
            child.add_items(batch, path, self, origin, surveyor)
        self.rows += len(batch)
        self._text_bytes += sum(int(values.texts.estimated_size()) for values in batch.columns)
        proofs: dict[tuple[str, str], frozenset[str]] = {}
        if survey := self.survey:
            fields = Batch(batch.positions, [values for values in batch.columns if values.field != PRESENT])
            surveyor.start(lambda: proofs.update(survey.observe(fields)))
        if len(batch):
            deleted = pl.lit(records.deleted).fill_null(False) | pl.lit(flagged).fill_null(False)
            self._spool.add(batch.pack().with_columns(deleted.alias(DELETED)))
            self._origins.append((origin, proofs))

    def add_items(self, batch: Batch, path: str, parent: "Stream", origin: Parsed, surveyor: Background) -> None:
        spec, fields = parent.target.spec, batch.by_field()
        if spec.parent:
            self.unstated = parent.unstated
        elif spec.partial or PRESENT in fields or origin.is_entry:
            is_stated = states(fields, spelled_like(path_steps(path)[0], fields), len(batch))
            rows = batch.positions.filter(~is_stated).to_frame(POSITION)
            self.unstated.append(rows.with_columns(_delivery=pl.lit(origin.delivery.id, pl.Int64)))
        items = items_of(batch, path, spec, self.target.spec, origin.reading)
        self.add(Records(self.target.dataset, items), origin, surveyor)

    def drain(self) -> Iterator[tuple[Parsed, Batch, pl.Series, Proofs]]:
        """Each batch with its delivery, which of its records are deletions, and what the survey proved of it."""
        for _ in chain([None], self.more):
            origins, spool, self._origins, self._spool = self._origins, self._spool, [], Spool()
            for (origin, proofs), frame in zip(origins, spool.drain(), strict=True):
                yield origin, Batch.unpack(frame), frame[DELETED], proofs


class Extract:
    def __init__(
        self, archive: Archive, instructions: Instructions, progress: Progress = silent, *, surveyed: bool = True
    ) -> None:
        self._archive, self._instructions, self._progress = archive, instructions, progress
        self.adapter: Adapter = registry.create("adapter", instructions.adapter)
        self.streams = {
            name: Stream(target, DatasetProfile(target.spec) if surveyed else None)
            for name, target in instructions.targets.items()
        }
        for stream in self.streams.values():
            named = (stream.target.spec.children or {}).items()
            stream.children = {path: self.streams[name] for path, name in named if name in self.streams}
        self._surveyed = surveyed
        self.parsed: list[Parsed] = []
        self.is_reading = False

    @property
    def rows(self) -> int:
        return sum(parsed.rows + parsed.unreadable for parsed in self.parsed)

    def stream_for(self, dataset: str) -> Stream:
        return next(stream for stream in self.streams.values() if stream.target.dataset == dataset)

    def read(self, delivery: Delivery, options: Options, among: Sequence[tuple[Delivery, Options]] = ()) -> None:
        """`among` are all of the job's deliveries, each with the options to read it by."""
        for _ in self.stepwise(delivery, options, among):
            pass

    def stepwise(
        self, delivery: Delivery, options: Options, among: Sequence[tuple[Delivery, Options]] = ()
    ) -> Generator[None]:
        """As `read`, with a halt whenever the survey has seen all that the streams hold."""
        self.is_reading = True
        options = self._instructions.reading(delivery.name, options)
        parsed = Parsed(delivery, Reading(delivery.name, options, self._instructions.into))
        parsed.is_entry = self._instructions.adapter == ENTRIES
        parsed.reading.received_at, parsed.reading.is_page = delivery.received_at, delivery.is_page
        if options.adapter_version is None and self._instructions.adapter != DEFAULT_ADAPTER:
            parsed.reading.chose(adapter_version="" if self._is_outdated(options) else self.adapter.version)
        parsed.reading.companions = partial(self._reread, among or [(delivery, options)])
        self.parsed.append(parsed)
        coverage = Coverage()
        batches = self._batches(parsed, coverage)
        with Background() as surveyor:
            for records in self.adapter.adapt(batches, parsed.reading):
                surveyor.wait()
                yield
                coverage.accounted(records.batch.positions)
                if records.dataset in self.streams:
                    self.streams[records.dataset].add(records, parsed, surveyor)
                elif self._surveyed:  # a replay takes only the datasets of the adapter's earlier version
                    raise self._adapter_bug(f"gave records for {records.dataset}, which it did not declare")
            surveyor.wait()
        for _ in batches:  # rows that it never asked for are rows too
            pass
        self._check_coverage(parsed, coverage)
        parsed.reading.chose(extra_rows=parsed.reading.options.extra_rows or {})
        self.is_reading = False

    def _is_outdated(self, options: Options) -> bool:
        """Whether an earlier version of the adapter made the instructions, as for a job that sat out an upgrade."""
        targets = self._instructions.targets
        return not self._instructions.is_pipeline and any(
            name not in targets or (spec and spec.columns.keys() - targets[name].spec.columns.keys())
            for name, spec in self.adapter.datasets(self._instructions.into, options).items()
        )

    def _reread(self, deliveries: Sequence[tuple[Delivery, Options]]) -> Iterator[Batch]:
        for delivery, options in deliveries:
            yield from self._formatted(
                delivery, Reading(delivery.name, self._instructions.reading(delivery.name, options))
            )

    def _formatted(self, delivery: Delivery, reading: Reading) -> Iterator[Batch]:
        content, stand_in = opened(self._archive, delivery.sha256, self._instructions.datasets[0])
        reading.chose(encoding=reading.options.encoding or delivery.charset)
        return (stand_in or choose_format(content, reading, self.adapter.format)).read(content, reading)

    def _batches(self, parsed: Parsed, coverage: Coverage) -> Iterator[Batch]:
        reading = parsed.reading
        batches = self._formatted(parsed.delivery, reading)
        while True:
            skipped_before = reading.skipped_rows
            batch = next(batches, None)
            parsed.unreadable += reading.skipped_rows - skipped_before
            if batch is None:
                return
            if len(batch):
                parsed.rows += len(batch)
                parsed.last_position = batch.positions[-1]
                self._progress("reading", sum(each.rows for each in self.parsed), None)
            coverage.given(batch.positions)
            yield with_partition_fields(batch, reading)

    def _check_coverage(self, parsed: Parsed, coverage: Coverage) -> None:
        for unused in parsed.reading.take_unused():
            coverage.accounted(unused["position"])
        for skips in parsed.reading.take_skips():
            positions = skips.filter(scope="row")["position"]
            coverage.accounted(positions)
            if len(positions) and (last := positions.sort()[-1]) > (parsed.last_position or 0):
                parsed.last_position, parsed.ends_in_skip = last, True
            parsed.reading.add_skips(skips)
        if (position := coverage.first_lost()) is not None:
            raise self._adapter_bug(f"did not account for the row at position {position}")

    def _adapter_bug(self, what: str) -> IntaktError:
        return IntaktError(f"the adapter {self._instructions.adapter} {what}. Mend the adapter, then load again.")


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
