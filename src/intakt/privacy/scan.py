"""Reads one parsing of a file, and finds the rows that are a subject's, and the unreadable ones that may be."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import polars as pl

from intakt.formats.partitions import with_partition_fields
from intakt.intake.instructions import DEFAULT_ADAPTER
from intakt.parse.extract import Extract
from intakt.parse.record_writer import NO_RECORD
from intakt.privacy import replica_files
from intakt.privacy.matching import Matcher, in_batch, joined, names_for
from intakt.privacy.mentions import CELL, WORD, Mentions
from intakt.privacy.parsings import Parsing
from intakt.privacy.renaming import FieldWatch
from intakt.schema.batch import Batch
from intakt.schema.dataset import Dataset
from intakt.schema.derived import DERIVED, with_derived_fields
from intakt.schema.nesting import with_spread_fields
from intakt.schema.reading import Reading

REMOVED = "(removed)"
"""The text of a skip whose own could not be kept."""


@dataclass
class Scan:
    hits: pl.DataFrame
    """With the `position` of each, and whether it `leans` on values that an earlier row gave."""
    blanked: set[int] = field(default_factory=set)
    """Unreadable rows that have one of the subject's values."""
    unkeyed: set[int] = field(default_factory=set)
    """The same for rows that are read, and have no key."""
    opaque: set[int] = field(default_factory=set)
    """Unreadable rows that cannot be searched, since they are binary or too long."""
    mentions: dict[int, str] = field(default_factory=dict)
    """By position, a field that has a value which names the subject."""
    watch: FieldWatch = field(default_factory=lambda: FieldWatch({}))
    """For the fields of the rules."""


class Scanner:
    def __init__(self, matcher: Matcher, naming: Mentions, personal: Callable[[], Mentions]) -> None:
        """`personal` are all the values that only the subjects have, and `naming` those of them that name one."""
        self._matcher, self._naming, self._personal = matcher, naming, personal

    def scan(self, parsing: Parsing) -> Scan:
        """Raise InputError if the file cannot be read."""
        matcher, name = self._matcher, self._matcher.dataset.name
        scan = Scan(pl.DataFrame(schema=matcher.schema).with_columns(position=pl.col("row"), leans=False))
        role = "{}, by which forgotten subjects are recognised".format
        scan.watch = FieldWatch({role(f"{name}.{each}"): _paths_of(matcher.dataset, each) for each in matcher.fields})
        for batch, partners, leans in self._records(parsing, scan):
            lookup = in_batch(batch, matcher.dataset, parsing.plans.get(name), parsing.options)
            if (hits := matcher.hits(lookup, len(batch), partners)).height:
                rows = hits["row"]
                facts = {"position": batch.positions.gather(rows).cast(pl.Int64), "leans": leans.gather(rows)}
                scan.hits = pl.concat([scan.hits, hits.with_columns(**facts)])
            if matcher.key and len(unkeyed := batch.filter(joined(map(lookup, matcher.key)).is_null())):
                scan.unkeyed.update(unkeyed.positions.filter(self._personal().in_texts(unkeyed.as_json())))
        return scan

    def _records(self, parsing: Parsing, scan: Scan) -> Iterator[tuple[Batch, pl.Series | None, pl.Series]]:
        name, instructions = self._matcher.dataset.name, parsing.instructions
        if instructions.is_replica:
            for found in replica_files.batches(parsing, name):
                self._note_mentions(found[0], scan)
                yield found
            return
        is_plain, reading = instructions.adapter == DEFAULT_ADAPTER, parsing.reading()
        spec, aside = instructions.targets[next(iter(instructions.targets))].spec, parsing.reading()
        is_redacted = parsing.is_redacted
        for part in parsing.parts(reading):
            if isinstance(part, pl.DataFrame):
                self._note_unreadable(part, scan)
            elif len(part):
                self._note_mentions(part, scan)
                if is_plain:
                    aside.options = reading.options
                    batch = with_spread_fields(with_partition_fields(part, aside), spec, aside)
                    batch = with_derived_fields(batch, spec, aside)
                    scan.watch.note(batch, reading.options.format, is_redacted=is_redacted)
                    yield batch, None, pl.repeat(False, len(part), eager=True)
        if not is_plain:
            extract = Extract(parsing.archive, instructions, surveyed=False)
            extract.read(parsing.delivery, parsing.options, parsing.among)
            for _, batch, _, _ in extract.stream_for(name).drain():
                yield batch, None, pl.repeat(False, len(batch), eager=True)
            self._note_refused(parsing, extract.parsed[0].reading, scan)

    def _note_refused(self, parsing: Parsing, adapted: Reading, scan: Scan) -> None:
        """A row of which the adapter made no record says nothing of whose it is."""
        refused = adapted.rows_skipped()["position"].implode()
        for part in parsing.parts(parsing.reading()) if adapted.skipped_rows else ():
            if isinstance(part, Batch) and len(rows := part.filter(part.positions.is_in(refused))):
                scan.unkeyed.update(rows.positions.filter(self._may_be_subjects(rows.as_json())))

    def _note_mentions(self, batch: Batch, scan: Scan) -> None:
        for values in batch.columns if self._naming else ():
            scan.mentions |= dict.fromkeys(batch.positions.filter(self._naming.in_texts(values.texts)), values.field)

    def _note_unreadable(self, skips: pl.DataFrame, scan: Scan) -> None:
        skips = skips.filter(pl.col("text").ne_missing(REMOVED))
        is_row = (skips["scope"] == "row") & ~skips["reason"].is_in([*NO_RECORD, "second_header", "footnote"])
        is_binary = skips["text"].str.contains(r"^\\x(?:[0-9a-f]{2})+$").fill_null(False)
        texts = skips["text"].clone()
        decoded = [bytes.fromhex(each[2:]).decode(errors="replace") for each in texts.filter(is_binary)]
        texts = texts.scatter(is_binary.arg_true(), pl.Series(decoded, dtype=pl.String))
        is_found = (self._may_be_subjects(texts) & is_row) | self._personal().in_texts(texts)
        scan.blanked.update(skips["position"].filter(is_found))
        is_opaque = is_binary | texts.str.ends_with("…").fill_null(True)
        scan.opaque.update(skips["position"].filter(is_row & is_opaque & ~is_found))

    def _may_be_subjects(self, texts: pl.Series) -> pl.Series:
        words = [{*re.findall(CELL, text or ""), *re.findall(WORD, text or ""), ""} for text in texts]
        every = pl.Series(sorted(set().union(*words)), dtype=pl.String)
        named = set(every.filter(self._matcher.named_by(every)))
        is_named = pl.Series([not named.isdisjoint(each) for each in words], dtype=pl.Boolean)
        return is_named | self._personal().in_texts(texts)


def _paths_of(dataset: Dataset, name: str) -> list[tuple[str, ...]]:
    """A column that is made from a `path` comes as a field of its own."""
    column = dataset.column_named(name) if dataset.has_column(name) else name
    return [(each,) for each in (*names_for(dataset, name), DERIVED + column)]
