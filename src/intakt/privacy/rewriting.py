"""Makes what is left of a file: the file itself with gaps where that reads alike, and else a stand-in."""

import hashlib
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

import msgspec
import polars as pl
from msgspec.structs import replace

from intakt.archive.archive import Archive, Redaction, chunks_of
from intakt.archive.temporary import TemporaryStore
from intakt.errors import InputError
from intakt.formats.archived import opened
from intakt.formats.base import Content
from intakt.formats.choose import DELIMITED
from intakt.formats.segment import file as segment
from intakt.formats.stand_in import StandIn, StandInWriter, of_format
from intakt.privacy import replica_files
from intakt.privacy.edits import Edit
from intakt.privacy.mentions import Mentions
from intakt.privacy.parsings import Parsing
from intakt.privacy.renaming import FieldWatch, watch_of_masks
from intakt.privacy.scan import REMOVED
from intakt.schema.batch import PRESENT, Batch
from intakt.schema.keyed_hash import Key
from intakt.schema.masks import is_named
from intakt.schema.reading import Reading

_OF_LINES = {*DELIMITED, "jsonl", "ndjson"}
_DRAFT = "draft"
Parts = Iterator[Batch | pl.DataFrame]


@dataclass
class Left:
    """What is left of a file."""

    sha256: str = ""
    still_names: bool = False
    """Whether it has one of the values that were to go."""
    watches: dict[str, FieldWatch] = field(default_factory=dict)
    """By dataset, for its masked columns."""


class Rewriter:
    def __init__(self, archive: Archive, suffix: str, key: Key, naming: Mentions | None = None) -> None:
        """What is left goes under `suffix`. A file is edited in place only if it then has none of `naming`."""
        self._archive, self._suffix, self._key, self._naming = archive, suffix, key, naming or Mentions(())
        self._left = Left()

    def rewrite(
        self, sha256: str, edits: Mapping[Parsing, Edit], check: Callable[[Left], None] = lambda _: None
    ) -> Left:
        """`edits` has every parsing that the file must still serve. Nothing is stored if `check` raises."""
        left = self._left = Left()
        with closing(TemporaryStore()) as drafts:
            draft, is_in_place = Content(partial(drafts.open, _DRAFT)), False
            if replicas := [each for each in edits if each.instructions.is_replica]:
                drafts.put(_DRAFT, replica_files.edited(replicas[0], _joint(edits.values()), self._key))
                is_in_place = True
            elif with_gaps := self._in_place(edits):
                drafts.put(_DRAFT, with_gaps)
                is_in_place = self._reads_alike(edits, draft)
            if not is_in_place:
                drafts.put(_DRAFT, self._stand_in(edits))
            with draft.open() as stream:
                left.sha256 = hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]
            left.still_names = self._naming.in_file(draft)
            check(left)
            described = Redaction(left.sha256, next(drafts.entries("")).size, not is_in_place)
            with draft.open() as stream:
                self._archive.keep_redacted(sha256, described, chunks_of(stream), self._suffix)
        return left

    def _in_place(self, edits: Mapping[Parsing, Edit]) -> Iterator[bytes] | None:
        if not edits or not all(edit.is_simple and not edit.cleared for edit in edits.values()):
            return None
        parsing, removed = next(reversed(list(edits))), _joint(edits.values()).removed
        content, stand_in = opened(parsing.archive, parsing.delivery.sha256, parsing.dataset)
        if stand_in or len({each.archive.store for each in edits}) > 1:
            return None
        reading, starts = parsing.reading(), [pl.Series(dtype=pl.Int64)]
        for part in parsing.parts(reading):
            if reading.options.format not in (*_OF_LINES, "segment"):
                return None
            starts.append((part.positions if isinstance(part, Batch) else part["position"]).cast(pl.Int64))
        if reading.options.format == "segment":
            return _without_messages(content, removed)
        return _without_lines(content, removed, pl.concat(starts).unique().sort())

    def _reads_alike(self, edits: Mapping[Parsing, Edit], draft: Content) -> bool:
        try:
            is_alike = all(
                _digest(self._edited(each, edit, each.reading())) == _digest(each.parts(each.reading(), draft))
                for each, edit in _distinct(edits)
            )
        except InputError:
            return False
        return is_alike and not self._naming.in_file(draft)

    def _stand_in(self, edits: Mapping[Parsing, Edit]) -> Iterator[bytes]:
        writer = StandInWriter()
        for parsing, edit in _distinct(edits):
            reading, (content, old) = (
                parsing.reading(),
                opened(parsing.archive, parsing.delivery.sha256, parsing.dataset),
            )
            if edit.cleared or (isinstance(old, StandIn) and old.is_dropped(content, reading.options)):
                writer.dropped.add(parsing.dataset)
                continue
            given = parsing.instructions.reading(parsing.delivery.name, parsing.instructions.options)
            writer.add(parsing.dataset, given, reading, self._edited(parsing, edit, reading))
        return writer.chunks()

    def _edited(self, parsing: Parsing, edit: Edit, reading: Reading) -> Parts:
        masker = edit.masker(self._key)
        removed, emptied = (pl.Series(list(each), dtype=pl.Int64).implode() for each in (edit.removed, edit.emptied))
        is_redacted = bool(edit.places) and parsing.is_redacted
        for part in parsing.parts(reading):
            if isinstance(part, Batch):
                for name, places in edit.places.items():
                    watch = self._left.watches.setdefault(name, watch_of_masks(places))
                    watch.note(part, reading.options.format, is_redacted=is_redacted)
                batch = part.filter(~part.positions.is_in(removed))
                yield masker.masked(_emptied(batch, batch.positions.is_in(emptied), edit))
            else:
                skips = part.filter(~pl.col("position").is_in(removed), ~pl.col("position").is_in(emptied))
                is_hidden = pl.col("position").is_in(list(edit.blanked))
                if edit.places:  # nobody knows which part of an unreadable row is masked
                    covered = [each for each in skips["field"].drop_nulls().unique() if masker.covers(each)]
                    is_hidden |= (pl.col("scope") != "value") | pl.col("field").is_in(covered).fill_null(True)
                text = pl.when(is_hidden).then(pl.lit(REMOVED)).otherwise("text")
                yield skips.with_columns(text=text, row=pl.when(~is_hidden).then("row"))


def _distinct(edits: Mapping[Parsing, Edit]) -> Iterable[tuple[Parsing, Edit]]:
    """Of those that give the same rows to the same dataset, one stands for all."""
    found: dict[bytes, tuple[Parsing, Edit]] = {}
    for parsing, edit in edits.items():
        way = [parsing.dataset, of_format(parsing.instructions.options), of_format(parsing.reading().options)]
        _, joint = found.setdefault(msgspec.json.encode(way), (parsing, Edit()))
        joint.update(edit)
        joint.places |= edit.places
    return found.values()


def _joint(edits: Iterable[Edit]) -> Edit:
    joint = Edit()
    for edit in edits:
        joint.update(edit)
        joint.places |= edit.places
    return joint


def _emptied(batch: Batch, rows: pl.Series, edit: Edit) -> Batch:
    if not rows.any():
        return batch
    kept = {PRESENT, *(name for fields in edit.emptied.values() for name in fields)}
    columns = [
        each if any(is_named(name, each.field) for name in kept) else each._replace(texts=each.texts.set(rows, None))
        for each in batch.columns
    ]
    return Batch(batch.positions, columns, rows if batch.deleted is None else batch.deleted | rows)


def _without_lines(content: Content, removed: set[int], starts: pl.Series) -> Iterator[bytes]:
    """A row goes on until the next one starts. Its lines are left empty, so that the others keep their numbers."""
    following = starts.search_sorted(pl.Series(sorted(removed), dtype=pl.Int64), side="right")
    ends = {at: starts[n] if n < len(starts) else 2**63 for at, n in zip(sorted(removed), following, strict=True)}
    number = end = 0
    with content.open() as stream, io.TextIOWrapper(stream, "latin-1", newline="") as text:
        while lines := text.readlines(1 << 20):
            for index, line in enumerate(lines):
                number += 1
                if number < (end := ends.get(number, end)):
                    lines[index] = line[len(line.rstrip("\r\n")) :]
            yield "".join(lines).encode("latin-1")


def _without_messages(content: Content, removed: set[int]) -> Iterator[bytes]:
    with content.open() as stream:
        envelope, messages = segment.decode(stream.read())
    for position in removed:
        messages[position - 1] = segment.Message(None, "")
    yield segment.encode(replace(envelope, removed=envelope.removed | removed), messages)


def _digest(parts: Parts) -> int:
    """Of every value and skip with its position, however the rows fell into batches."""
    total = 0
    for part in parts:
        if isinstance(part, Batch):
            places = part.positions.cast(pl.String)
            facts = [places, *(places + f"\0{v.field}\0" + v.texts for v in part.columns if v.field != PRESENT)]
            facts += [] if part.deleted is None else [places.filter(part.deleted) + " is deleted"]
        else:
            facts = [part["position"].cast(pl.String) + part["reason"] + part["text"].fill_null("")]
        total += sum(int((each.drop_nulls().hash() // 2**32).sum()) for each in facts)
    return total
