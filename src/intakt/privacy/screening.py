"""Redacts deliveries as they arrive, and again when a retry or a re-parse reads them in another way."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial

import polars as pl
from msgspec import structs

from intakt.archive.archive import REDACTED, Archive
from intakt.db.statements import Connection, Statements
from intakt.errors import InputError, SchemaError
from intakt.formats.archived import opened
from intakt.formats.stand_in import StandIn
from intakt.intake.deliveries import Receipt
from intakt.intake.instructions import Instructions, overlaid
from intakt.ledger import catalog, forgotten, journal, mask_key
from intakt.ledger.catalog import Tenant
from intakt.ledger.entries import ForgottenEntry, RedactionEntry, Rule
from intakt.parse.contributions import Contributions
from intakt.parse.extract import deliveries_by_id
from intakt.privacy import files, masking, renaming, stored, unread_parts
from intakt.privacy.addresses import AddressError, AddressSearch
from intakt.privacy.edits import Edit
from intakt.privacy.matching import Matcher, digests, names_for, naming_digests, split
from intakt.privacy.mentions import Mentions
from intakt.privacy.parsings import Parsing, awaited, deliveries_of_files, parsings_of
from intakt.privacy.rewriting import Rewriter
from intakt.privacy.scan import Scan, Scanner
from intakt.privacy.tracing import Trail, contested, definition, in_order
from intakt.queue.jobs import Job
from intakt.queue.outcome import several
from intakt.schema.batch import SEPARATOR, Batch
from intakt.schema.dataset import Dataset

SQL = Statements(__file__)
_QUOTED = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*")""")


class Screening:
    """Use it in a transaction."""

    def __init__(self, db: Connection, archive: Archive, tenant: Tenant, either: Archive, waiting: Archive | None):
        """`waiting` has the originals that have just arrived, and `either` reads from both."""
        self._db, self._archive, self._tenant, self._either, self._waiting = db, archive, tenant, either, waiting
        self._notices: list[str] = []
        self._key = cache(partial(mask_key.use, db, tenant, self._notices))
        self._edits: dict[Parsing, Edit] = defaultdict(Edit)
        self._unreadable: set[Parsing] = set()

    def of_arrival(self, receipt: Receipt, instructions: Instructions) -> list[str]:
        """Return notices. Raise InputError for a file that has masks and cannot be read."""
        deliveries = deliveries_by_id(self._db, receipt.deliveries)
        parsings = [
            self._served(each)
            for each in awaited(self._either, deliveries, instructions)
            if each.delivery.id not in receipt.duplicates or not self._archive.has(each.delivery.sha256)
        ]
        return self._screen(parsings, receipt.job)

    def of_job(self, job: Job) -> None:
        if job.kind == "parse":
            parsings = list(awaited(self._archive, job.deliveries, job.instructions))
        else:
            recorded = parsings_of(self._db, self._archive, self._tenant, [each.id for each in job.deliveries])
            given = {each: overlaid(each.instructions.options, job.instructions.options) for each in recorded}
            parsings = [replace(each, options=options) for each, options in given.items() if each.until is None]
        self._screen(parsings, job.id)

    def _screen(self, parsings: Sequence[Parsing], job: int | None) -> list[str]:
        for each in (each for each in parsings if not each.since):
            self._edits[each].places = masking.places(self._db, each)
        if any(edit.places for edit in self._edits.values()):
            self._key()  # so that a missing one stops every load, and not only those that have a value to hash
        self._find_forgotten(parsings, job)
        if self._waiting:
            self._find_elsewhere(parsings)
        by_file: dict[str, dict[Parsing, Edit]] = defaultdict(dict)
        for each in parsings:
            by_file[each.delivery.sha256][each] = self._edits[each]
        is_needed = {sha256: any(edits.values()) or self._lacks_section(edits) for sha256, edits in by_file.items()}
        left = {sha256: self._redact(sha256, by_file[sha256]) for sha256 in sorted(by_file) if is_needed[sha256]}
        if left:
            journal.record(self._db, self._tenant, RedactionEntry(cause="arrival", files=left))
        blanked = sum(len(edit.blanked) for edit in self._edits.values())
        if rows := sum(len(edit.rows) for edit in self._edits.values()) - blanked:
            self._notices.append(f"left out {several(rows, 'row')} of forgotten subjects")
        if blanked:
            self._notices.append(f"kept no text of {several(blanked, 'unreadable row')} naming a forgotten subject")
        return self._notices

    def _served(self, parsing: Parsing) -> Parsing:
        """Read from what the archive has, if that serves, and else from the original."""
        sha256 = parsing.delivery.sha256
        if not (self._waiting and self._waiting.has(sha256) and self._archive.redaction(sha256)):
            return parsing
        content, stand_in = opened(self._archive, sha256, parsing.dataset)
        original = replace(parsing, archive=self._waiting, among=())
        if isinstance(stand_in, StandIn) and not stand_in.section(content, parsing.reading().options):
            return original
        if (lacking := _count_rows(original) - _count_rows(replace(parsing, archive=self._archive))) > 0:
            self._account_for(several(lacking, "row"))
        return parsing

    def _account_for(self, lacking: str) -> None:
        """The archive has one copy of a file for all its deliveries, so what left the copy cannot return."""
        if any(each.lifted_at for each in forgotten.requests(self._db) if each.tenant == self._tenant.name):
            raise InputError(
                f"these bytes lost {lacking} when a subject was forgotten, and a forgetting has been lifted since. "
                "To load every row, save the file anew with any change, such as an empty first line."
            )
        self._notices.append(f"left out {lacking} of forgotten subjects")

    def _lacks_section(self, parsings: Iterable[Parsing]) -> bool:
        return any(each.archive is self._waiting for each in parsings)

    def _find_forgotten(self, parsings: Sequence[Parsing], job: int | None) -> None:
        db, tenant = self._db, self._tenant
        names = list(dict.fromkeys(name for each in parsings for name in each.datasets))
        if not (rules := forgotten.rules(db, tenant, names)):
            return
        trail, released = Trail(rules, forgotten.links(db, tenant), self._key()), list[tuple[Rule, str]]()
        for name in in_order(names, trail.links):
            own = {each: self._as_lately(each, name) for each in parsings if name in each.datasets}
            dataset = _as_declared(definition(db, name, own), own)
            while matcher := trail.matcher(dataset):
                scans = _scans(matcher, own)
                self._unreadable |= own.keys() - scans.keys()
                for each, scan in scans.items():
                    self._check_fields(each, scan, matcher)
                hits = pl.concat(
                    [pl.DataFrame(schema=matcher.schema), *(s.hits for s in scans.values())], how="diagonal"
                )
                self._refuse_reused_keys(matcher, hits)
                if not trail.learn_keys(matcher, hits, is_firm=False):
                    ambiguous = stored.shared_values(db, tenant, matcher, hits)
                    verdict, _ = trail.settle(matcher, hits, ambiguous, self._maybe_anothers(trail, matcher, hits, job))
                    released += _released(trail, matcher, verdict.shared)
                    if name in forgotten.subject_datasets(db, tenant):  # a new record of theirs may change its values
                        trail.learn_keys(matcher, verdict.taken(hits).filter(~pl.col("is_shared")), is_firm=True)
                    for each, scan in scans.items():
                        self._edits[each].update(verdict.edit(each, scan, dataset))
                    break
        if (values := list(trail.values())) or released:
            forgotten.record(db, tenant, ForgottenEntry(at=datetime.now(UTC), values=values, released=released))

    def _find_elsewhere(self, parsings: Sequence[Parsing]) -> None:
        """Whichever dataset a file is for, its other rows and its unread parts may have any dataset's subject."""
        db, tenant = self._db, self._tenant
        rules = forgotten.rules(db, tenant, list(forgotten.subject_datasets(db, tenant)))
        if not len(naming := naming_digests(rules)):
            return
        addresses = AddressSearch(db, tenant, rules, self._key)
        for each in parsings:
            edit = self._edits[each]
            try:
                addresses.check(each, edit)
            except AddressError:
                raise
            except InputError:
                self._unreadable.add(each)
            may_name = partial(unread_parts.may_name_a_subject, is_unreadable=each in self._unreadable)
            if edit.is_simple and may_name(each, naming, self._key()):
                self._shear(each)

    def _shear(self, parsing: Parsing) -> None:
        if error := files.reading_error(parsing):
            cause = "it cannot be read and may have a value of a forgotten subject"
            raise InputError(f"{cause}, so it was not stored: {_without_values(error)}")
        self._edits[parsing].is_sheared = True
        self._notices.append(f"{parsing.delivery.name} may name a forgotten subject, so only its rows were archived")

    def _check_fields(self, parsing: Parsing, scan: Scan, matcher: Matcher) -> None:
        db, dataset = self._db, matcher.dataset
        if parsing.instructions.is_replica:
            guarded = {each for name in matcher.fields for each in (name, *names_for(dataset, name))}
            scan.watch.note_table(renaming.replica_fields(db, parsing, dataset.name, guarded))
        if cause := scan.watch.suspicion(db, parsing, dataset.name):
            raise renaming.RenamedFieldError(cause)

    def _refuse_reused_keys(self, matcher: Matcher, hits: pl.DataFrame) -> None:
        for key in contested(self._db, self._tenant, matcher, hits)["key"].head(1):
            named = _as_subject(matcher.dataset, key)
            command = f"intakt forget {matcher.dataset.name} {named}"
            raise InputError(
                f"it was not stored, since its record {named} has the key that a forgotten subject had, and not the "
                f"value that they were named by. If it is theirs, run `{command}`. If the source has given the key to "
                f"another, run `{command} --lift`, which frees only that key."
            )

    def _as_lately(self, parsing: Parsing, name: str) -> Parsing:
        """Its numbers and dates are read as the dataset's last were."""
        latest = None if parsing.plans else Contributions(self._db, self._tenant, [name]).latest()
        return replace(parsing, plans=latest.plans) if latest else parsing

    def _maybe_anothers(self, trail: Trail, matcher: Matcher, hits: pl.DataFrame, job: int | None) -> set[str]:
        """The keys of the records that are stored, or that a job before this one may yet store."""
        db, name = self._db, matcher.dataset.name
        keys = set(hits.filter(~pl.col("is_own"))["key"].drop_nulls())
        table = catalog.find_table(db, name) if keys else None
        found = stored.present_keys(db, table, self._tenant, keys, trail.key) if table else set()
        is_of_subjects = bool(keys) and name in forgotten.subject_datasets(db, self._tenant)
        if found and is_of_subjects:
            named = _as_subject(matcher.dataset, min(found))
            raise InputError(
                f"it was not stored, since it gives the stored record {named} a value that names a forgotten subject. "
                f"If that record is theirs, run `intakt forget {name} {named}`. Otherwise mend it at the source."
            )
        if keys and not is_of_subjects:
            is_awaited = SQL.value(db, "has_earlier_job", tenant=self._tenant.id, dataset=name, job=job)
            found |= trail.new_keys(matcher) if is_awaited else set()
        return found

    def _redact(self, sha256: str, edits: dict[Parsing, Edit]) -> str:
        db, archive = self._db, self._archive
        SQL.run(db, "lock_file", tenant=self._tenant.id, sha256=sha256)
        first, ids = next(iter(edits)), {each.delivery.id for each in edits}
        earlier = set(deliveries_of_files(db, self._tenant, [sha256])) if archive.has(sha256) else set()
        earlier -= ids if self._waiting else set()  # the other files of their job are not archived yet
        others = [
            each
            for each in parsings_of(db, archive, self._tenant, earlier)
            if (each.since or each.delivery.id not in ids) and files.is_readable(each)
        ]
        # What was written from it stays as it is. An unwritten delivery to the same dataset must not keep what goes.
        alike = {each: edits[first] for each in others if not each.since and each.dataset == first.dataset}
        every = {each: alike.get(each, Edit()) for each in others} | edits
        try:
            check = partial(masking.check_fields, db, first)
            left = Rewriter(archive, REDACTED, self._key).rewrite(sha256, every, check)
        except InputError as error:
            if isinstance(error, renaming.RenamedFieldError) or not any(edit.places for edit in edits.values()):
                raise
            raise InputError(f"it cannot be masked, so it was not stored: {_without_values(error)}") from None
        files.delete_originals(archive, [sha256])
        return left.sha256


def _as_subject(dataset: Dataset, key: str) -> str:
    return " ".join(map("=".join, zip(dataset.key_columns, key.split(SEPARATOR), strict=True)))


def _count_rows(parsing: Parsing) -> int:
    with suppress(InputError):
        if not parsing.instructions.is_replica:
            return sum(len(part) for part in parsing.parts(parsing.reading()) if isinstance(part, Batch))
    return 0


def _without_values(error: InputError) -> str:
    return _QUOTED.sub("(a value)", str(error))


def _as_declared(dataset: Dataset, parsings: Iterable[Parsing]) -> Dataset:
    """With what the deliveries' declaration says of its columns, which it may not have taken in yet."""
    specs = (t.spec for each in parsings for t in each.instructions.targets.values() if t.dataset == dataset.name)
    columns = dataset.spec.columns | {name: column for spec in specs for name, column in spec.columns.items()}
    return structs.replace(dataset, spec=structs.replace(dataset.spec, columns=columns))


def _scans(matcher: Matcher, parsings: dict[Parsing, Parsing]) -> dict[Parsing, Scan]:
    """A file that cannot be read is screened when its job is retried."""
    scans, scanner = {}, Scanner(matcher, Mentions(()), lambda: Mentions(()))
    for parsing, planned in parsings.items():
        with suppress(InputError, SchemaError):
            scans[parsing] = scanner.scan(planned)
    return scans


def _released(trail: Trail, matcher: Matcher, shared: set[str]) -> list[tuple[Rule, str]]:
    """A record that has gone to another is the subject's no longer, and nor are those that refer to it."""
    rules = [Rule(matcher.dataset.name, matcher.key, False)]
    rules += [Rule(link.dataset, link.fields) for link in matcher.links if link.to_fields == matcher.key]
    found: Iterable[str] = digests(split(pl.Series(sorted(shared)), len(matcher.key)), trail.key) if shared else []
    return [(rule, digest) for digest in found for rule in rules if trail.rules[rule].pop(digest, None) or rule.is_firm]
