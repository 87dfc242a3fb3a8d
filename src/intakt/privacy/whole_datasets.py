"""Redacts every file of a dataset: for a mask that is declared later, or a drop that takes the files along."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import IO
from uuid import uuid4

from msgspec.structs import replace

from intakt.archive.archive import PREPARED, RAW_SUFFIXES, REDACTED, Archive
from intakt.archive.store import Entry, Store
from intakt.db.statements import Connection, Statements
from intakt.errors import SchemaError, UsageError
from intakt.intake.instructions import PLAIN_ADAPTERS, cannot_mask
from intakt.ledger import catalog, mask_key
from intakt.ledger.catalog import Tenant
from intakt.ledger.entries import RedactionEntry
from intakt.privacy import candidates, derived, files, masking, messages, redaction
from intakt.privacy.edits import Edit
from intakt.privacy.matching import field_of
from intakt.privacy.parsings import Parsing, deliveries_of_files, parsings_of
from intakt.privacy.renaming import FieldWatch
from intakt.privacy.rewriting import Rewriter
from intakt.replay import schema_changes
from intakt.replay.refill import refill
from intakt.schema.changes import with_masks
from intakt.schema.spec import DatasetSpec
from intakt.transform.pipelines.ids import Usage

SQL = Statements(__file__)
Decide = Callable[[Parsing], Edit]
"""What becomes of one of the dataset's parsings."""


@dataclass(kw_only=True)
class RedactionReport:
    dataset: str
    columns: list[str] = field(default_factory=list)
    """Those that get their mask."""
    files: int = 0
    """How many are redacted."""
    unreadable: list[str] = field(default_factory=list)
    """Files that were never readable. They cannot be masked, so nothing is left of them."""
    doubts: list[str] = field(default_factory=list)
    """Where the values still are."""
    notices: list[str] = field(default_factory=list)


def apply_masks(
    db: Connection, store: Store, name: str, declared: Mapping[str, DatasetSpec], *, dry_run: bool
) -> RedactionReport:
    """`declared` are today's declarations. A child's masks go with those of its family."""
    table = catalog.existing_table(db, name)
    top = table.dataset.spec.parent or table.name
    if not table.dataset.replica_of:
        schema_changes.refuse_if_derived(db, table)
    stored = {each: catalog.existing_table(db, each).dataset for each in (top, *catalog.children_of(db, top))}
    wanted = {each: with_masks(dataset, declared.get(each, DatasetSpec())) for each, dataset in stored.items()}
    masks = {
        each: {field_of(own, column): mask for column, mask in own.spec.masks.items()} for each, own in wanted.items()
    }
    if not any(masks.values()):
        raise UsageError(f"{name} has no mask. Declare one in intakt.yaml, like `columns: {{pin: {{mask: drop}}}}`.")
    specs = {each: _with_sources(own.spec, declared.get(each, DatasetSpec())) for each, own in wanted.items()}
    places = masking.places_in(db, specs, wanted)

    def decide(parsing: Parsing) -> Edit:
        if (adapter := parsing.instructions.adapter) not in PLAIN_ADAPTERS:
            raise cannot_mask(top, adapter)
        return Edit(places=places)

    work = _Work(db, store, top, decide)
    work.specs = [*specs.values(), *(declared[each] for each in stored if each in declared)]
    work.report.columns = [f"{each}.{column}" for each, own in wanted.items() for column in own.spec.masks]
    work.masked_fields = set(masks[top])
    if dry_run:
        return work.survey()

    def convert() -> None:
        claimed = schema_changes.claim(db, top)
        if {each: catalog.existing_table(db, each).dataset for each in stored} != stored:
            raise UsageError(f"{top} has just changed its columns, and nothing was masked. Run the command again.")
        outcomes = refill(db, _Prepared(store), claimed, wanted[top], children=wanted, is_masking=True)
        if added := sum(
            each.datasets[top].new - each.datasets[top].removed for each in outcomes if top in each.datasets
        ):
            work.report.notices.append(f"{top} has {added:+,} records, since a hash is of a value as it is spelled")

    return work.carry_out(RedactionEntry(cause="mask", files={}, datasets=list(wanted), masks=masks), convert)


def apply_source_masks(
    db: Connection, store: Store, name: str, sources: Mapping[str, DatasetSpec], *, dry_run: bool
) -> RedactionReport:
    """For a pipeline's target. `sources` are today's declarations, by the names that parsings have for them."""
    places = masking.places_in(db, dict(sources), {})
    if not places:
        raise UsageError(f"no source of the pipeline that writes {name} has a mask. Declare one under its `columns`.")

    def decide(parsing: Parsing) -> Edit:
        own = places.get(parsing.source or "", [])
        for plan in parsing.plans.values():
            for column in (place.column for place in own if place.mask == "hash"):
                if (type_ := plan.dataset.types.get(column, "text")) != "text":
                    raise SchemaError(
                        f"nothing was masked, since earlier runs read {column} as {type_}, and a hash is text. "
                        "Apply `mask: drop` to what is stored, and declare `mask: hash` afterwards."
                    )
        return Edit(places={parsing.dataset: own} if own else {})

    work = _Work(db, store, name, decide)
    work.specs = list(sources.values())
    work.report.columns = [f"{each}.{column}" for each, spec in sources.items() for column in spec.masks]
    if dry_run:
        return work.survey()
    return work.carry_out(RedactionEntry(cause="mask", files={}, datasets=[name]), lambda: None)


def _with_sources(spec: DatasetSpec, declared: DatasetSpec) -> DatasetSpec:
    """A file that was held may have a masked column under a name that no load has yet taken in."""
    later = {name: column for name, column in declared.columns.items() if name in spec.masks and column.sources}
    return replace(spec, columns=spec.columns | later)


def drop_with_files(db: Connection, store: Store, written: str, *, dry_run: bool) -> RedactionReport:
    """It may have been dropped already."""
    name, others = catalog.canonical_name(db, written), set[str]()

    def decide(parsing: Parsing) -> Edit:
        alive = {each for each in parsing.instructions.datasets if each != name and catalog.find_table(db, each)}
        if parsing.instructions.is_replica:
            return Edit(cleared={name})
        others.update(alive | ({parsing.source} if parsing.source else set()))
        return Edit() if alive or parsing.source else Edit(cleared={name})

    def drop() -> None:
        if catalog.find_table(db, name, must_stand=False):
            schema_changes.drop(db, schema_changes.claim(db, name, must_stand=False))

    work = _Work(db, store, name, decide)
    if not work.tenants:
        catalog.existing_table(db, written)
    report = work.survey() if dry_run else work.carry_out(RedactionEntry(cause="drop", files={}, datasets=[name]), drop)
    report.doubts += [f"files that also fill {each} stay. Drop that with its files too" for each in sorted(others)]
    return report


class _Work:
    def __init__(self, db: Connection, store: Store, name: str, decide: Decide) -> None:
        self._db, self._store, self._name, self._decide = db, store, name, decide
        self.report, self._left = RedactionReport(dataset=name), dict[tuple[int, str], tuple[object, str]]()
        self.masked_fields: set[str] = set()
        self.specs: list[DatasetSpec] = []
        """The declarations that have the masks."""
        self._watch = FieldWatch({})
        every = (Tenant(*row) for row in SQL.run(db, "tenants").fetchall())
        self.tenants = [each for each in every if candidates.all_deliveries(db, each, name)]

    def survey(self) -> RedactionReport:
        self.report.files = sum(1 for tenant in self.tenants for _ in self._files(tenant))
        return self.report

    def carry_out(self, template: RedactionEntry, change: Callable[[], None]) -> RedactionReport:
        """`change` alters the dataset, in the transaction that commits the redactions."""
        db, report = self._db, self.report
        with redaction.turn(db, self._store, self.tenants) as doubts:
            for tenant in self.tenants:
                self._prepare(tenant)
            with redaction.alone(db, self.tenants):
                redactions = [self._redaction(tenant, template) for tenant in self.tenants]
                with db.transaction():
                    for each in redactions:
                        each.commit()
                    change()
                    if template.cause == "mask":
                        self._try_derived(redactions)
                for each in redactions:
                    each.carry_out()
            report.doubts += [*doubts, *(doubt for each in redactions for doubt in each.finish())]
        report.doubts += self._watch.rivals_in_history(db, self.specs)
        report.files = sum(len(each.entry.files) for each in redactions)
        if template.cause == "drop":
            later = sorted({name for each in redactions for name in each.entry.derived} - {self._name})
            report.notices += [f"{name} was computed from it, and keeps its history" for name in later]
        return report

    def _try_derived(self, redactions: list[redaction.Redaction]) -> None:
        """A dataset that cannot be computed from the masked values would keep the plain ones."""
        for tenant, each in zip(self.tenants, redactions, strict=True):
            archive = Archive(_Prepared(self._store), tenant.name)
            with self._db.transaction(force_rollback=True):
                for failure in derived.compute_anew(self._db, archive, tenant, each.entry.derived, Usage()):
                    raise SchemaError(f"nothing was masked, since {failure}. Drop that dataset first.")

    def _redaction(self, tenant: Tenant, template: RedactionEntry) -> redaction.Redaction:
        left = self._prepare(tenant)
        later = derived.following(self._db, tenant, template.datasets, deliveries_of_files(self._db, tenant, left))
        jobs = messages.jobs_about(self._db, tenant, list(left), None)
        entry = replace(template, id=str(uuid4()), files=left, derived=later, jobs=jobs)
        return redaction.Redaction(self._db, self._store, tenant, entry)

    def _prepare(self, tenant: Tenant) -> dict[str, str]:
        """Return the hash of what is left of each file."""
        key, left = cache(partial(mask_key.use, self._db, tenant, self.report.notices)), {}
        rewriter = Rewriter(Archive(self._store, tenant.name), PREPARED, key)
        for sha256, edits in self._files(tenant):
            case = [(each.delivery.id, each.since) for each in edits]
            if self._left.get((tenant.id, sha256), [None])[0] != case:
                self._left[tenant.id, sha256] = case, (rest := rewriter.rewrite(sha256, edits)).sha256
                for watch in rest.watches.values() if any(each.since for each in edits) else ():
                    self._watch.update(watch)
                for each in (each for each in edits if not each.since):
                    if cause := masking.unmatched(self._db, each, rest):
                        _note(self.report.doubts, f"{each.delivery.name} (delivery {each.delivery.id}) {cause}")
            left[sha256] = self._left[tenant.id, sha256][1]
        return left

    def _files(self, tenant: Tenant) -> Iterator[tuple[str, dict[Parsing, Edit]]]:
        db, archive, report = self._db, Archive(self._store, tenant.name), self.report
        own = set(candidates.all_deliveries(db, tenant, self._name))
        hashes = SQL.value(db, "hashes", ids=list(own))
        by_file: dict[str, list[Parsing]] = defaultdict(list)
        for each in parsings_of(db, archive, tenant, deliveries_of_files(db, tenant, hashes)):
            by_file[each.delivery.sha256] += [each] * archive.has(each.delivery.sha256)
        for sha256, parsings in by_file.items():
            decided = {each: self._decide(each) if each.delivery.id in own else Edit() for each in parsings}
            edits = {p: edit for p, edit in decided.items() if edit.cleared or p.since or files.is_readable(p)}
            if any(decided.values()):
                first = parsings[0].delivery
                if not edits:
                    _note(report.unreadable, f"{first.name} (delivery {first.id})")
                for each in (
                    each for each in edits if each.delivery.id not in own and not self._is_alike(each.dataset)
                ):
                    cause = f"{first.name} was also loaded into {each.dataset}, which keeps its rows"
                    _note(report.doubts, f"{cause}. Do the same to that")
                yield sha256, edits

    def _is_alike(self, other: str) -> bool:
        """Whether it has already had the same done to it."""
        table = catalog.find_table(self._db, other)
        masked = {field_of(table.dataset, name) for name in table.dataset.spec.masks} if table else set()
        return bool(self.masked_fields) and masked >= self.masked_fields


def _note(notes: list[str], text: str) -> None:
    notes += [text] * (text not in notes)


class _Prepared(Store):
    """The archive as it will be, once the prepared files have taken the place of their originals."""

    def __init__(self, real: Store) -> None:
        self._real = real

    def put(self, key: str, chunks: Iterable[bytes]) -> None:
        self._real.put(key, chunks)

    def open(self, key: str) -> IO[bytes]:
        stem, _, suffix = key.rpartition(".")
        if suffix not in RAW_SUFFIXES or not self._real.exists(prepared := f"{stem}.{PREPARED}"):
            return self._real.open(key)
        if suffix != REDACTED:
            raise FileNotFoundError(key)
        return self._real.open(prepared)

    def exists(self, key: str) -> bool:
        return self._real.exists(key)

    def entries(self, prefix: str) -> Iterator[Entry]:
        return self._real.entries(prefix)

    def delete(self, keys: Iterable[str]) -> None:
        self._real.delete(keys)
