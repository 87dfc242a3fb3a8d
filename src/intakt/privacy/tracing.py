"""Follows a subject from the values that name them to their records' keys, and on to the records that refer to those.

A record that also was another's at some time, such as an order that changed hands, stays. Only the rows that name the
subject go, and each of them leaves a deletion behind, so that the record is absent for as long as it was the subject's.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import polars as pl
from msgspec.structs import replace

from intakt.db.statements import Connection
from intakt.intake.instructions import DEFAULT_ADAPTER
from intakt.ledger import catalog, forgotten
from intakt.ledger.catalog import Tenant
from intakt.ledger.entries import Link, Rule
from intakt.ledger.forgotten import Rules
from intakt.privacy.edits import Edit
from intakt.privacy.matching import Matcher, digests, link_column, split
from intakt.privacy.mentions import is_telling
from intakt.privacy.parsings import Parsing
from intakt.privacy.scan import Scan
from intakt.schema.batch import SEPARATOR
from intakt.schema.dataset import Dataset
from intakt.schema.declaring import with_declared_columns
from intakt.schema.spec import DatasetSpec


@dataclass(frozen=True)
class Verdict:
    shared: set[str]
    """The keys of records that are, or were, another's."""
    inseparable: frozenset[str] = frozenset()
    """Those of them whose later revisions rest on the subject's rows. They stay as they are."""

    def taken(self, hits: pl.DataFrame) -> pl.DataFrame:
        """The hits that go, with whether each `is_shared`."""
        is_shared = pl.col("key").is_in(list(self.shared)).fill_null(False)
        goes = pl.col("is_firm") & ~pl.col("key").is_in(list(self.inseparable))
        return hits.with_columns(is_shared=is_shared).filter(~pl.col("is_shared") | goes)

    def edit(self, parsing: Parsing, scan: Scan, dataset: Dataset) -> Edit:
        taken, instructions = self.taken(scan.hits), parsing.instructions
        edit = Edit({*taken["position"], *scan.unkeyed}, blanked=set(scan.blanked))
        needed = list(filter(None, [*dataset.key_columns, dataset.spec.version]))
        needed = [dataset.column_named(name) for name in needed if dataset.has_column(name)]
        takes_deletions = instructions.adapter == DEFAULT_ADAPTER and instructions.mode == "upsert"
        if instructions.is_replica or (takes_deletions and not any(dataset.declared(n).path for n in needed)):
            fields = tuple(field for name in needed for field in (name, *dataset.fields_of(name)))
            edit.emptied = dict.fromkeys(taken.filter("is_shared")["position"], fields)
            edit.removed -= edit.emptied.keys()
        return edit


class Trail:
    """What is known of some subjects. It grows as their rows are found."""

    def __init__(self, rules: Rules, links: Sequence[Link], key: str) -> None:
        self.rules, self.links, self.key = rules, links, key
        self.learned: dict[Rule, dict[str, tuple[str, str]]] = defaultdict(dict)
        """For each value that was met here, its digest and its subject."""
        self._before = {(rule, digest) for rule, known in rules.items() for digest in known}

    def matcher(self, dataset: Dataset) -> Matcher:
        return Matcher(dataset, self.rules, self.links, self.key)

    def learn(self, rule: Rule, values: pl.Series, subjects: pl.Series) -> bool:
        """Return whether any value is new."""
        known, before = self.rules[rule], len(self.rules[rule])
        found = digests(split(values, len(rule.fields)), self.key) if len(values) else values
        for value, digest, subject in zip(values, found, subjects, strict=True):
            if digest is not None:
                self.learned[rule][value] = digest, known.setdefault(digest, subject)
        return len(known) > before

    def learn_keys(self, matcher: Matcher, hits: pl.DataFrame, *, is_firm: bool) -> bool:
        hits = hits.filter(~pl.col("is_own"), ~pl.col("names_other"))
        return bool(matcher.key) and self.learn(
            Rule(matcher.dataset.name, matcher.key, is_firm), hits["key"], hits["subject"]
        )

    def settle(
        self, matcher: Matcher, hits: pl.DataFrame, ambiguous: Mapping[Link, set[str]], others: Collection[str] = ()
    ) -> tuple[Verdict, set[str]]:
        """Also return the datasets that have new values to find.

        A reference by an `ambiguous` value is not followed. `others` are further keys that may be another's.
        """
        shared = {*hits.filter("names_other")["key"], *others} - {*hits.filter("is_own")["key"], None}
        verdict, rule = Verdict(shared), Rule(matcher.dataset.name, matcher.key, False)
        for key in shared & self.new_keys(matcher):
            self.rules[rule].pop(self.learned[rule].pop(key)[0], None)
        own = verdict.taken(hits).filter(~pl.col("is_shared"))
        onward = set()
        for link in matcher.links:
            sure = own.filter(~pl.col(link_column(link)).is_in(list(ambiguous.get(link, ()))))
            if self.learn(Rule(link.dataset, link.fields), sure[link_column(link)], sure["subject"]):
                onward.add(link.dataset)
        return verdict, onward

    def values(self) -> Iterator[tuple[str, Rule, str]]:
        """What was learned, as the journal keeps it."""
        for rule, learned in self.learned.items():
            yield from ((id_, rule, digest) for digest, id_ in learned.values() if (rule, digest) not in self._before)

    def new_keys(self, matcher: Matcher) -> set[str]:
        rule = Rule(matcher.dataset.name, matcher.key, False)
        return {key for key, (digest, _) in self.learned[rule].items() if (rule, digest) not in self._before}

    def values_of(self, dataset: str) -> dict[tuple[str, ...], list[str]] | None:
        """By their fields. None if any is known only by its digest."""
        found = defaultdict[tuple[str, ...], list[str]](list)
        for rule in (rule for rule in self.rules if rule.dataset == dataset):
            if self.rules[rule].keys() - {digest for digest, _ in self.learned[rule].values()}:
                return None
            found[rule.fields] += self.learned[rule]
        return found


def contested(db: Connection, tenant: Tenant, matcher: Matcher, hits: pl.DataFrame) -> pl.DataFrame:
    """The hits by a key that nobody asked to forget, and that a source may have used again, as SQLite does."""
    if (hits := hits.filter("is_contested")).is_empty():
        return hits
    asked = [digest for fields, digest in forgotten.subjects(db, tenant, matcher.dataset.name) if fields == matcher.key]
    is_asked = digests(split(hits["key"], len(matcher.key)), matcher.secret).is_in(asked)
    return hits.filter(~is_asked, ~pl.Series([any(map(is_telling, key.split(SEPARATOR))) for key in hits["key"]]))


def in_order(datasets: Iterable[str], links: Iterable[Link]) -> list[str]:
    """Each after those that it refers to, unless they refer to one another."""
    graph = {name: {link.to for link in links if link.dataset == name != link.to} for name in datasets}
    try:
        return [name for name in TopologicalSorter(graph).static_order() if name in graph]
    except CycleError:
        return list(graph)


def definition(db: Connection, name: str, parsings: Iterable[Parsing]) -> Dataset:
    """As it stands; else as it last did, or as its deliveries declare it."""
    if table := catalog.find_table(db, name):
        return table.dataset
    parsings = list(parsings)
    if plans := [each.plans[name] for each in parsings if name in each.plans]:
        return replace(plans[-1].dataset, name=name)
    specs = [t.spec for p in parsings for t in p.instructions.targets.values() if name in (t.dataset, p.source)]
    return with_declared_columns(name, specs[-1] if specs else DatasetSpec(), None)
