"""Finds all that a tenant has of some subjects: revisions in its datasets, and rows in its archived files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as replace_attributes
from functools import cache, partial

import polars as pl
from msgspec.structs import replace

from intakt.archive.archive import Archive
from intakt.db.statements import Connection, Statements
from intakt.errors import InputError, SchemaError
from intakt.formats.archived import opened
from intakt.formats.base import Content
from intakt.intake.instructions import DEFAULT_ADAPTER
from intakt.ledger import catalog, derived
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.entries import Link, Rule
from intakt.privacy import candidates, files, pipeline_sources, stored
from intakt.privacy.edits import Edit
from intakt.privacy.findings import Findings
from intakt.privacy.matching import ADDRESS, Matcher, split
from intakt.privacy.mentions import Mentions, is_telling, is_text
from intakt.privacy.parsings import Parsing, deliveries_of_files, parsings_of
from intakt.privacy.scan import Scan, Scanner
from intakt.privacy.tracing import Trail, Verdict, definition, in_order
from intakt.schema.dataset import Dataset
from intakt.schema.keyed_hash import hashed

SQL = Statements(__file__)
ANYWAY = "If it may go, add --remove-unreadable"


@dataclass
class ScanCache:
    """Spares a second search the files that an earlier one has read."""

    scans: dict[tuple[int, int, str, frozenset[str]], tuple[Parsing | None, Scan | None]] = field(default_factory=dict)
    suspects: dict[tuple[str, tuple[str, ...]], bool] = field(default_factory=dict)
    """By file and values, whether it may have one of those."""


class Search:
    def __init__(
        self,
        db: Connection,
        archive: Archive,
        tenant: Tenant,
        trail: Trail,
        cache_: ScanCache,
        removes_unreadable: bool,
    ) -> None:
        self._db, self._archive, self._tenant, self._trail, self._cache = db, archive, tenant, trail, cache_
        self._removes_unreadable = removes_unreadable
        self._found, self._edits = Findings(), defaultdict[Parsing, Edit](Edit)
        self._parsings: dict[int, list[Parsing]] = {}
        self._scans: dict[tuple[Parsing, str], Scan | None] = {}
        self._read_as: dict[Parsing, Parsing] = {}
        self._personal = cache(self._personal_values)

    def run(self, dataset: str) -> Findings:
        self._subject, links = dataset, self._trail.links
        waiting = in_order({dataset, *(link.dataset for link in links)}, links)
        while waiting:
            name = waiting.pop(0)
            if derived.step_of(self._db, name) in (None, derived.PIPELINES):
                waiting += sorted(self._trace(name).difference(waiting))
        self._search_other_files()
        self._follow_cut_rows()
        self._settle_files()
        return self._found

    def _trace(self, name: str) -> set[str]:
        """Return the datasets that have new values to find."""
        db, trail, table = self._db, self._trail, catalog.find_table(self._db, name)
        every = [] if table else self._parsings_of(candidates.all_deliveries(db, self._tenant, name))
        dataset, is_subject = definition(db, name, every), name == self._subject
        while matcher := trail.matcher(dataset):
            revisions = self._revisions(table, matcher)
            if trail.learn_keys(matcher, revisions, is_firm=is_subject):
                continue
            if is_subject:
                self._found.revisions[name], self._found.naming = revisions, self._naming(dataset, table, revisions)
            parsings = self._parsings_of(self._candidates(name, table, revisions))
            scans = {each: scan for each in parsings if name in each.datasets and (scan := self._scan(each, matcher))}
            hits = pl.concat([revisions, *(scan.hits for scan in scans.values())], how="diagonal")
            if not trail.learn_keys(matcher, hits, is_firm=is_subject):
                self._found.subjects.update(hits["subject"])
                ambiguous = stored.shared_values(db, self._tenant, matcher, hits)
                verdict, onward = trail.settle(matcher, hits, ambiguous)
                self._found.ambiguous.update(link for link, values in ambiguous.items() if self._is_used(link, values))
                if table and (keys := self._inseparable(table, verdict, revisions, hits)):
                    verdict, self._found.inseparable[name] = Verdict(verdict.shared, frozenset(keys)), sorted(keys)
                self._take(dataset, verdict, scans, revisions, parsings)
                self._trace_sources(dataset, [each for each in parsings if each.source], revisions)
                return onward | self._sharing_files(name, scans)
        return set()

    def _is_used(self, link: Link, values: set[str]) -> bool:
        if not (values and (table := catalog.find_table(self._db, link.dataset))):
            return False
        matcher = self._trail.matcher(table.dataset)
        return bool(stored.values_of_others(self._db, table, self._tenant, matcher, link.fields, values))

    def _inseparable(self, table: Table, verdict: Verdict, revisions: pl.DataFrame, hits: pl.DataFrame) -> set[str]:
        """The records that changed hands, and kept items, or values that the subject's rows had given them."""
        if not verdict.shared or derived.step_of(self._db, table.name):
            return set()
        shared = revisions.filter(pl.col("key").is_in(list(verdict.shared))).sort("_write_id")
        changes_hands = pl.col("is_firm") != pl.col("is_firm").shift(-1)
        next_change = pl.when(changes_hands).then(pl.col("_write_id").shift(-1)).backward_fill().over("key")
        shared = shared.with_columns(_until_id=next_change).drop_nulls("_until_id")
        children = (catalog.existing_table(self._db, name) for name in catalog.children_of(self._db, table.name))
        keys = {key for each in children for key in stored.outlived(self._db, each, self._tenant, shared)}
        passed_on = set(shared.filter("is_firm")["key"])
        leaning = set(hits.filter("leans", "names_other")["key"]) if "leans" in hits else set()
        return keys | (passed_on if table.dataset.spec.partial else passed_on & leaning)

    def _take(
        self,
        dataset: Dataset,
        verdict: Verdict,
        scans: dict[Parsing, Scan],
        revisions: pl.DataFrame,
        parsings: Sequence[Parsing],
    ) -> None:
        found, name, spec = self._found, dataset.name, dataset.spec
        taken = found.revisions[name] = verdict.taken(revisions).drop("is_shared")
        origins = (
            taken.drop_nulls("_position").with_columns(position="_position").partition_by("_delivery", as_dict=True)
        )
        for parsing, scan in scans.items():
            # The ledger knows a revision's row even where the row itself does not name the subject.
            own = origins.get((parsing.delivery.id,), taken.clear().with_columns(position="_position"))
            own = own.filter(pl.col("_write_id").is_between(parsing.since, (parsing.until or 2**63) - 1))
            edit = verdict.edit(
                parsing, replace_attributes(scan, hits=pl.concat([scan.hits, own], how="diagonal")), dataset
            )
            edit.is_sheared = not parsing.instructions.is_replica and scan.hits["key"].is_in(list(verdict.shared)).any()
            self._note(parsing, scan, edit)
            if edit and parsing.instructions.adapter != DEFAULT_ADAPTER and not parsing.instructions.is_replica:
                found.restated.update(parsing.datasets)
        if (
            verdict.shared - verdict.inseparable
            and (spec.partial or spec.version)
            and not derived.step_of(self._db, name)
        ):
            found.restated.update([name, *catalog.children_of(self._db, name)])
        found.datasets.update([name] if taken.height else [])

    def _note(self, parsing: Parsing, scan: Scan, edit: Edit) -> None:
        edit.blanked |= scan.opaque if self._removes_unreadable else set()
        self._edits[parsing].update(edit)

    def _trace_sources(self, target: Dataset, parsings: Sequence[Parsing], revisions: pl.DataFrame) -> None:
        """A pipeline's sources have fields of their own."""
        for source in pipeline_sources.learn_fields(self._trail, target, parsings, revisions):
            own = [each for each in parsings if each.source == source]
            matcher = self._trail.matcher(dataset := definition(self._db, source, own))
            for parsing in own:
                if scan := self._scan(parsing, matcher):
                    self._note(parsing, scan, Verdict(set()).edit(parsing, scan, dataset))
                    self._found.datasets.update([target.name] if self._edits[parsing] else [])

    def _sharing_files(self, name: str, scans: Iterable[Parsing]) -> set[str]:
        """Another dataset that was loaded from the same rows has the subject too, in the same fields."""
        parts = {(each.delivery.sha256, each.part) for each in scans if self._edits[each]}
        hashes = {sha256 for sha256, _ in parts}
        tails = files.tails_of(self._archive, hashes) if any(not each.delivery.is_page for each in scans) else []
        others = {
            each.dataset
            for each in self._parsings_of(deliveries_of_files(self._db, self._tenant, [*hashes, *tails]))
            if name not in each.datasets and not each.source
            if (each.delivery.sha256, each.part) in parts or each.delivery.sha256 in tails
        }
        own = {
            rule: dict(values) for rule, values in self._trail.learned.items() if rule.dataset == name and rule.is_firm
        }
        return {
            other
            for other in others
            for rule, values in own.items()
            if self._trail.learn(
                Rule(other, rule.fields), pl.Series(list(values)), pl.Series([s for _, s in values.values()])
            )
        }

    def _revisions(self, table: Table | None, matcher: Matcher) -> pl.DataFrame:
        if table is None:
            origin = dict.fromkeys(("_delivery", "_position", "_write_id", "_until_id"), pl.Int64)
            return pl.DataFrame(schema={**matcher.schema, **origin})
        return stored.hits(self._db, table, self._tenant, matcher, self._trail.values_of(table.name))

    def _candidates(self, name: str, table: Table | None, revisions: pl.DataFrame) -> list[int]:
        rules = {rule: known for rule, known in self._trail.rules.items() if rule.dataset == name and known}
        fields = {each for rule in rules for each in rule.fields}
        wanted = {subject for known in rules.values() for subject in known.values()}
        has_strangers = name == self._subject and wanted - set(revisions["subject"])
        if table is None or has_strangers or not all(map(table.dataset.has_column, fields)):
            return candidates.all_deliveries(self._db, self._tenant, name)
        return candidates.narrowed(
            self._db, self._tenant, table, set(map(table.dataset.column_named, fields)), revisions
        )

    def _parsings_of(self, ids: Iterable[int]) -> list[Parsing]:
        ids = sorted(ids)
        self._parsings |= (new := {id_: list[Parsing]() for id_ in ids if id_ not in self._parsings})
        for each in parsings_of(self._db, self._archive, self._tenant, new):
            self._parsings[each.delivery.id] += [each] * self._archive.has(each.delivery.sha256)
        return [each for id_ in ids for each in self._parsings[id_]]

    def _scan(self, parsing: Parsing, matcher: Matcher) -> Scan | None:
        """None if it cannot be read. A file that only lacks its encoding still has its lines and its ASCII."""
        name = matcher.dataset.name
        known = frozenset(
            f"{rule}{each}" for rule, own in self._trail.rules.items() if rule.dataset == name for each in own
        )
        if (case := (parsing.delivery.id, parsing.since, name, known)) not in self._cache.scans:
            self._cache.scans[case] = None, None
            for each in (parsing, *([] if parsing.since else [_as_bytes(parsing)])):
                try:
                    scan = Scanner(matcher, self._found.naming, self._personal).scan(each)
                except (InputError, SchemaError):
                    continue
                self._cache.scans[case] = None if each is parsing else each, scan
                break
        read_as, found = self._cache.scans[case]
        self._read_as[parsing], self._scans[parsing, name] = read_as or parsing, found
        return found

    def _search_other_files(self) -> None:
        """A search of the tables misses an ignored field, an unread sheet, a skipped row and a held delivery."""
        scanned = {each.delivery.sha256 for each, _ in self._scans}
        others = candidates.beyond_the_tables(self._db, self._tenant) if self._found.naming else {}
        ids = [
            id_ for sha256, own in others.items() if sha256 not in scanned and self._is_suspect(sha256) for id_ in own
        ]
        for parsing in self._parsings_of(ids):
            for name in parsing.datasets if parsing.instructions.is_replica else parsing.datasets[:1]:
                dataset = definition(self._db, name, [parsing])
                if scan := self._scan(parsing, self._trail.matcher(dataset)):
                    self._note(parsing, scan, Verdict(set()).edit(parsing, scan, dataset))

    def _is_suspect(self, sha256: str) -> bool:
        naming = self._found.naming
        if (case := (sha256, tuple(naming.values))) not in self._cache.suspects:
            content = Content(partial(self._archive.open, sha256))
            self._cache.suspects[case] = self._archive.has(sha256) and (naming.in_file(content) or not is_text(content))
        return self._cache.suspects[case]

    def _follow_cut_rows(self) -> None:
        """A file that was still being written may end in the subject's row, short of the value that names them."""
        edited = {each.delivery.id: edit for each, edit in self._edits.items() if edit.removed}
        for longer, shorter, position in SQL.run(self._db, "cut_rows", ids=list(edited)).fetchall():
            for parsing in self._parsings_of([shorter]) if position in edited[longer].removed else ():
                self._edits[parsing].removed.add(position)

    def _settle_files(self) -> None:
        by_file: dict[str, list[tuple[Parsing, Scan | None]]] = defaultdict(list)
        for (parsing, _), scan in self._scans.items():
            by_file[parsing.delivery.sha256].append((parsing, scan))
        sheared = {sha256 for sha256, scans in by_file.items() if self._needs_shearing(sha256, scans)}
        wanted = sheared | {each.delivery.sha256 for each, edit in self._edits.items() if edit}
        unreadable = {parsing for (parsing, _), scan in self._scans.items() if scan is None}
        self._found.files = {sha256: {} for sha256 in sorted(wanted)}
        every = self._parsings_of(deliveries_of_files(self._db, self._tenant, wanted))
        self._found.names = list({each.delivery.sha256: each.delivery.name for each in every}.values())
        for each in every:
            edit = self._edits[each]
            edit.is_sheared |= each.delivery.sha256 in sheared
            if each not in unreadable and (each in self._read_as or files.is_readable(each)):
                self._found.files[each.delivery.sha256][self._read_as.get(each, each)] = edit
            if edit.removed or edit.emptied:
                self._found.datasets.update([] if each.source else each.datasets)

    def _needs_shearing(self, sha256: str, scans: list[tuple[Parsing, Scan | None]]) -> bool:
        """Whether the subject may be in the file, and in none of its rows. What cannot be settled is noted."""
        first, doubts = scans[0][0], self._found.doubts[sha256]
        content, stand_in = opened(self._archive, sha256, first.dataset)
        file = f"{first.delivery.name} (delivery {first.delivery.id})"
        readable = {each.part for each, scan in scans if scan}
        if any(each.part not in readable for each, _ in scans) and not stand_in:
            every = Mentions([*self._plain_values(self._subject), *self._personal().values])
            if not (is_searchable := is_text(content)) or every.in_file(content):
                cause = "has one of the subject's values" if is_searchable else "cannot be searched"
                doubts += [] if self._removes_unreadable else [f"{file} cannot be read, and {cause}. {ANYWAY}"]
                return self._removes_unreadable
        edits = [self._edits[each] for each, _ in scans]
        gone = {at for edit in edits for at in edit.rows}
        mentions = {at: name for _, scan in scans if scan for at, name in scan.mentions.items() if at not in gone}
        for at, name in list(mentions.items())[:3]:
            doubts.append(
                f"{file} has the subject's value in {name!r} of another record, at position {at}. "
                f"Forget that record of {first.dataset} too, or declare that it refers to the subject"
            )
        if opaque := sorted({at for _, scan in scans if scan for at in scan.opaque} - gone):
            doubts.append(
                f"{file} has rows that cannot be read or searched, the first at position {opaque[0]}. {ANYWAY}"
            )
        if any(edits) or not self._found.naming:
            return False
        if not mentions and self._found.naming.in_file(content):
            return True
        if members := files.unsearchable_members([each for each, scan in scans if scan]):
            others = f" and {len(members) - 1} more" * (len(members) > 1)
            cause = f"{file} holds {min(members)}{others}, which was never loaded and cannot be searched. {ANYWAY}"
            doubts += [] if self._removes_unreadable else [cause]
        return bool(members) and self._removes_unreadable

    def _plain_values(self, name: str) -> list[str]:
        rules = (
            (rule, values) for rule, values in self._trail.learned.items() if rule.dataset == name and rule.is_firm
        )
        return [
            each
            for rule, own in rules
            for part in split(pl.Series(list(own), dtype=pl.String), len(rule.fields))
            for each in part
        ]

    def _naming(self, dataset: Dataset, table: Table | None, revisions: pl.DataFrame) -> Mentions:
        """A part of a key, such as a surname, names nobody by itself. A mail address does, also an earlier one."""
        rules = {rule: own for rule, own in self._trail.learned.items() if rule.dataset == dataset.name}
        values = [each for rule, own in rules.items() if len(rule.fields) == 1 for each in own]
        if table:
            columns = {dataset.column_named(f) for rule in rules for f in rule.fields if dataset.has_column(f)}
            texts = {each for name in columns for each in revisions[stored.STORED + name].drop_nulls()}
            if addresses := {each for each in texts if re.fullmatch(ADDRESS, each)} - {*values}:
                values += addresses.intersection(stored.personal_values(self._db, table, self._tenant, revisions))
        telling = pl.Series(list(filter(is_telling, values)), dtype=pl.String)
        return Mentions([*telling, *hashed(telling, lambda: self._trail.key)])

    def _personal_values(self) -> Mentions:
        table, found = catalog.find_table(self._db, self._subject), self._found
        own = stored.personal_values(self._db, table, self._tenant, found.revisions[table.name]) if table else []
        return Mentions([*found.naming.values, *own])


def _as_bytes(parsing: Parsing) -> Parsing:
    options = replace(parsing.instructions.options, encoding="latin-1")
    return replace_attributes(parsing, instructions=replace(parsing.instructions, options=options), options=options)
