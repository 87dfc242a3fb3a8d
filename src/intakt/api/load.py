"""`load`: hands files to a feed, and runs each one's job at once or leaves it to the workers."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from importlib import import_module
from typing import TYPE_CHECKING
from uuid import uuid4

from msgspec.structs import replace

from intakt import registry
from intakt.adapters.base import Adapter
from intakt.api.declared import declaration_of, with_children
from intakt.api.dry_run import rehearsing
from intakt.api.inputs import Input
from intakt.api.known_bytes import other_reading
from intakt.api.report import LoadReport, report_of
from intakt.api.site import Site
from intakt.archive.store import Store
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection
from intakt.errors import IntaktError, SchemaError, UsageError
from intakt.intake import cursors, feeds
from intakt.intake.cursors import SCRIPT_CURSOR
from intakt.intake.deliveries import Receipt
from intakt.intake.incoming import Offer
from intakt.intake.instructions import DEFAULT_ADAPTER, PLAIN_ADAPTERS, Instructions, Target, cannot_mask
from intakt.intake.submit import Submission
from intakt.ledger import catalog, journal, pairing
from intakt.privacy.submission import submitting
from intakt.queue import jobs, waiting
from intakt.queue.progress import Progress
from intakt.runtime import attend
from intakt.schema.dataset import Dataset, check_mode, effective_spec
from intakt.schema.names import dataset_name, label
from intakt.schema.options import Options
from intakt.schema.spec import DatasetSpec, Mode, checked
from intakt.transform.steps.overdue import refuse_load

if TYPE_CHECKING:
    from intakt.api.cursor import Cursor


@dataclasses.dataclass(frozen=True, kw_only=True)
class Request:
    into: str | None = None
    key: tuple[str, ...] | None = None
    mode: Mode | None = None
    version: str | None = None
    adapter: str | None
    tenant: str | None
    feed: str | None
    options: Options
    together: bool = False
    dry_run: bool = False
    strict: bool = False
    force: bool = False
    queue: bool = False
    cursor: "Cursor | None" = None
    source_spec: DatasetSpec | None = None
    """The key and mode that a source states. They serve a new dataset whose declaration has none."""
    is_entry: bool = False
    """What a person enters is meant each time, so it is never a duplicate. An upload is, like any file."""


class Load:
    def __init__(self, site: Site, request: Request, progress: Progress) -> None:
        self._site, self._request, self._progress = site, request, progress
        self._into = request.into and dataset_name(request.into)
        self._tenant = label("tenant", catalog.DEFAULT_TENANT if request.tenant is None else request.tenant)
        self._adapter_name = request.adapter or DEFAULT_ADAPTER
        adapter: Adapter = registry.create("adapter", self._adapter_name)
        self._declared = dict(adapter.datasets(self._into or None, request.options))
        self._together = request.together or adapter.together
        self._has_one_input, self._tells_age = False, adapter.tells_age
        self._attended = request.dry_run or not request.queue
        _ = site.config  # one that is broken is refused before any work
        if request.mode not in (None, "append", "upsert", "snapshot"):
            raise UsageError(f"there is no mode {request.mode!r}. Choose append, upsert or snapshot.")
        if (request.key or request.mode or request.version) and self._into not in self._declared:
            raise UsageError(f"the adapter {self._adapter_name} sets its own keys and modes. Leave those options out.")
        if request.options.format:
            registry.require("format", request.options.format)

    def run(self, inputs: list[Input]) -> Iterator[LoadReport]:
        request, self._has_one_input = self._request, len(inputs) == 1
        with self._site.session() as db, ExitStack() as stack:
            default_feed = catalog.canonical_name(db, self._into) if self._into else self._adapter_name
            feed_name = default_feed if request.feed is None else label("feed", request.feed)
            stack.enter_context(feeds.turn_at(db, self._tenant, feed_name))
            store = stack.enter_context(rehearsing(db, self._site.store)) if request.dry_run else self._site.store
            pairing.refuse_mismatch(db)
            self._first = self.instructions(db)  # a request that cannot work leaves no trace
            feed = feeds.feed_named(db, catalog.tenant_named(db, self._tenant), feed_name)
            jobs.abandon_interrupted(db, feed)
            run = feeds.start_run(db, feed.tenant, "load")
            groups = [inputs] if self._together else [[one] for one in inputs]
            for group in groups:
                report = self._load(db, store, feed, run, group)
                if group is groups[-1] and not (request.dry_run or request.queue):
                    report.notices += attend.run_steps(db, store, feed.tenant, self._first.datasets, self._progress)
                if not request.dry_run and (group is groups[-1] or journal.is_copy_due(db)):
                    report.notices += journal.copy_after_commit(db)
                yield report

    def _load(self, db: Connection, store: Store, feed: feeds.Feed, run: int, group: Sequence[Input]) -> LoadReport:
        file = ", ".join(one.label for one in group)
        try:
            with translate_errors(), submitting(db, store, feed, self._first.specs) as submission:
                offers = [self._offer(one, submission) for one in group]
                instructions = self.instructions(db)
                if group[0].has_records and instructions.mode != "append":  # a program's word is always its latest
                    offers = [dataclasses.replace(each, place=uuid4().hex) for each in offers]
                receipt = self._deliver(db, submission, feed, run, offers, instructions)
        except IntaktError as error:
            if db.closed:
                raise
            return LoadReport(file=file, status="failed", error=str(error))
        names = dict(zip(receipt.deliveries, (offer.name for offer in offers), strict=True))
        notices = [*receipt.notices] + [
            f"the same bytes came before as {first.name}"
            for id_, first in receipt.duplicates.items()
            if first.name != names[id_]
        ]
        readings = (other_reading(db, feed.tenant, first.id, instructions) for first in receipt.duplicates.values())
        otherwise = next(filter(None, readings), None)
        if receipt.job is None and otherwise:
            return LoadReport(file=file, status="held", error=otherwise)
        if receipt.job is None:
            notices += waiting.unwritten_originals(db, receipt.deliveries)
            return LoadReport(file=file, status="duplicate", notices=notices)
        if self._attended:
            numbered = not self._request.dry_run
            report = report_of(file, attend.run_through(db, store, feed, receipt.job, self._progress, numbered))
        else:
            report = LoadReport(file=file, status="queued")
        report.job = None if self._request.dry_run else receipt.job
        report.notices += notices
        report.error = report.error or otherwise
        return report

    def _deliver(
        self,
        db: Connection,
        submission: Submission,
        feed: feeds.Feed,
        run: int,
        offers: list[Offer],
        instructions: Instructions,
    ) -> Receipt:
        """A job that has moved a cursor stays in its feed's line until it is written, since no load will repeat it."""
        if not (cursor := self._request.cursor):
            return submission.deliver(run, offers, instructions, attended=self._attended)
        move = cursor.move_for(feed)
        with submission.transaction():
            cursors.move(db, feed, {SCRIPT_CURSOR: move})
            receipt = submission.deliver(run, offers, instructions, attended=False)
        if not self._request.dry_run:
            cursor.note_moved(move)
        return receipt

    def _offer(self, one: Input, submission: Submission) -> Offer:
        with one.open() as file:
            offer = submission.store(file, one.name, self._request.options.max_unpacked_bytes, meanwhile=self._prepare)
        place = uuid4().hex if self._request.is_entry or self._request.cursor else None
        return dataclasses.replace(
            offer,
            place=place,
            origin="by_hand",
            is_alone=self._has_one_input,
            modified=one.modified if self._tells_age or not self._has_one_input else None,
            charset=one.encoding,
        )

    def _prepare(self) -> None:
        """New bytes will need polars and the jobs' code, which take as long to import as 100 MB take to compress."""
        if self._attended:
            import_module("intakt.runtime.runner")
            import_module("intakt.formats.delimited.reader")

    @property
    def selection(self) -> str:
        """As that of its instructions, from the request alone."""
        instructions = Instructions(targets={}, adapter=self._adapter_name, options=self._request.options)
        return f"{instructions.selection} {self._into}"

    def instructions(self, db: Connection) -> Instructions:
        request = self._request
        targets = {name: self._target(db, name, declared) for name, declared in self._declared.items()}
        return Instructions(
            targets=with_children(db, self._site, targets),
            adapter=self._adapter_name,
            into=self._into or None,
            options=request.options,
            force=request.force,
            strict=request.strict,
        )

    def _target(self, db: Connection, written: str, declared: DatasetSpec | None) -> Target:
        request, name = self._request, catalog.canonical_name(db, written)
        table = catalog.find_table(db, name)
        stored = table.dataset if table else None
        refuse_load(db, name, exists=bool(table))
        configured = declaration_of(db, self._site, written, name)
        if configured and configured.masks and self._adapter_name not in PLAIN_ADAPTERS:
            raise cannot_mask(name, self._adapter_name)
        declared = declared or configured
        promised = None if stored or declared else waiting.promised_spec(db, name)
        declared = declared or promised
        if (stated := request.source_spec) and written == self._into:
            own = declared or (stored.spec if stored else DatasetSpec())
            if stored and stated.key and not (declared and declared.key):
                _check_key(stored, stated.key)
            key = own.key if own.key is not None or stored else stated.key
            declared = replace(own, key=key, mode=own.mode or (None if key or stored else stated.mode))
        flags = {"key": request.key, "version": request.version, "mode": None if stored or promised else request.mode}
        if written == self._into and (given := {part: value for part, value in flags.items() if value is not None}):
            declared = replace(declared or (stored.spec if stored else DatasetSpec()), **given)
        if declared and declared.key and stored and not stored.key and request.mode is None:
            declared = replace(declared, mode=None)  # so that the message is about the key
        spec = effective_spec(name, stored, declared and checked(name, declared), request.tenant is not None)
        mode = (request.mode if written == self._into else None) or spec.mode
        if request.source_spec and spec.key:  # only the source knows whether it has sent all
            mode = "snapshot" if request.source_spec.mode == "snapshot" else "upsert"
        elif request.source_spec and (mode == "snapshot") != (request.source_spec.mode == "snapshot"):
            raise SchemaError(
                f"{name} has no key and is in {mode} mode, which does not suit its source. Give it a key."
            )
        assert mode
        check_mode(name, spec, mode)
        return Target(name, spec, mode)


def _check_key(stored: Dataset, stated: Sequence[str]) -> None:
    if {stored.column_named(each) if stored.has_column(each) else each for each in stated} != set(stored.key):
        raise SchemaError(
            f"its source now gives {stored.name} the key {', '.join(stated)}. To follow it, run `intakt schema "
            f"{stored.name} --key {','.join(stated)}`. To keep the present key, declare that in intakt.yaml."
        )
