"""A stand-in has the rows of a file as they were read, where the file itself may not be kept. A stored format.

It is JSON Lines. The first lists its sections: one for each dataset and way in which the file was read. The lines of
each section follow in turn, and have rows by column, or skips. Rows keep the positions that they had in the file.
"""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import msgspec
import polars as pl
from msgspec import Struct

from intakt import registry
from intakt.archive.archive import chunks_of
from intakt.errors import InputError
from intakt.formats.base import Content, Format
from intakt.schema.batch import Batch, Values
from intakt.schema.options import SELECTING, Options, Style
from intakt.schema.reading import SKIP, Reading

# Options that say what rows a file has. The others are about their values, and can still be changed.
LAYOUT = (
    *SELECTING, "format", "encoding", "delimiter", "quotes", "header_line", "first_data_line", "last_data_line",
    "short_rows", "unnamed_column", "message_format", "message_framing", "change_events", "change_time_unit",
)  # fmt: skip
_NOT_THE_FORMATS = (*Style.__struct_fields__, "verdict", "adapter_version", "repeats", "known_bytes")


class Section(Struct, kw_only=True, frozen=True):
    dataset: str
    given: Options
    chosen: Options
    notices: list[str] = []
    lacks_line_end: bool = False
    lines: int = 0

    def serves(self, options: Options) -> bool:
        wanted, stored = (each.message_columns and each.message_columns.facts for each in (options, self.chosen))
        return set(wanted or ()) <= set(stored or ()) and all(
            getattr(options, name) in (getattr(self.given, name), getattr(self.chosen, name)) for name in LAYOUT
        )


class _Head(Struct):
    intakt_stand_in: int
    sections: list[Section]
    dropped: list[str] = []
    """Datasets that were dropped with their files. A replay of their old writes finds no rows."""


class _Line(Struct, omit_defaults=True):
    positions: list[int] | None = None
    columns: list[tuple[str, str, list[str | None]]] = []
    deleted: list[bool] | None = None
    skips: dict[str, list[Any]] | None = None
    partitions: dict[str, list[Any]] | None = None


def of_format(options: Options) -> dict[str, Any]:
    """The options that a format heeds or chooses."""
    return {name: getattr(options, name) for name in Options.__struct_fields__ if name not in _NOT_THE_FORMATS}


class StandIn(Format):
    def __init__(self, dataset: str | None) -> None:
        self._dataset, self._format = dataset, "jsonl"

    def section(self, content: Content, options: Options) -> tuple[int, Section] | None:
        """The one that serves these options best, and the number of lines before it."""
        asked, start, found = of_format(options), 1, []
        for each in _head(content).sections:
            if self._dataset in (None, each.dataset) and each.serves(options):
                alike = (sum(asked[n] == v for n, v in of_format(own).items()) for own in (each.given, each.chosen))
                found.append((max(alike), start, each))
            start += each.lines
        return max(found, key=lambda each: each[:2])[1:] if found else None

    def is_dropped(self, content: Content, options: Options) -> bool:
        is_replay = options.extra_rows is not None
        return is_replay and self._dataset in _head(content).dropped and not self.section(content, options)

    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        if self.is_dropped(content, reading.options):
            return
        if not (found := self.section(content, reading.options)):
            raise InputError(
                "it was redacted, and the archive has only its rows as they were read then. "
                "To read it in another way, withdraw it and load the original again."
            )
        start, section = found
        asked, chosen = of_format(reading.options), of_format(section.chosen)
        reading.chose(**{name: value for name, value in chosen.items() if not asked[name] and name != "lists_fields"})
        reading.chose(extra=section.chosen.extra | reading.options.extra)
        with content.open() as stream:
            for text in islice(stream, start, start + section.lines):
                line = msgspec.json.decode(text, type=_Line)
                if line.partitions:
                    reading.partitions = pl.DataFrame(line.partitions, {"position": pl.Int64, "partition": pl.String})
                if line.skips:
                    reading.add_skips(pl.DataFrame(line.skips, SKIP))
                    reading.skipped_rows += line.skips["scope"].count("row")
                if line.positions is not None:
                    yield _batch(line)
            for _ in chunks_of(stream):  # its end checks it against its hash
                pass
        reading.lacks_line_end = section.lacks_line_end
        for notice in section.notices:
            reading.notice(notice)

    def original(self, content: Content, reading: Reading, position: int) -> str | None:
        self._format = reading.options.format or self._format
        # A pipeline's delivery may be read for another of its targets than the first.
        own = self if self.section(content, reading.options) else StandIn(None)
        return Format.original(own, content, reading, position)

    def describe(self, position: int) -> str:
        return str(registry.create("format", self._format).describe(position))


def _head(content: Content) -> _Head:
    with content.open() as stream:
        return msgspec.json.decode(stream.readline(), type=_Head)


def _batch(line: _Line) -> Batch:
    columns = [Values(field, kind, pl.Series(texts, dtype=pl.String)) for field, kind, texts in line.columns]
    deleted = None if line.deleted is None else pl.Series(line.deleted, dtype=pl.Boolean)
    return Batch(pl.Series(line.positions, dtype=pl.Int64), columns, deleted)


class StandInWriter:
    def __init__(self) -> None:
        self._body = tempfile.TemporaryFile()  # noqa: SIM115
        self._sections: list[Section] = []
        self.dropped: set[str] = set()

    def add(self, dataset: str, given: Options, reading: Reading, parts: Iterable[Batch | pl.DataFrame]) -> None:
        """`parts` are batches and frames of skips. They come from a pass that fills in `reading`."""
        lines, has_partitions = 0, False
        for part in parts:
            if isinstance(part, Batch):
                line = _Line(part.positions.to_list(), [(*each[:2], each.texts.to_list()) for each in part.columns])
                line.deleted = None if part.deleted is None else part.deleted.to_list()
            else:
                line = _Line(skips=part.to_dict(as_series=False))
            if reading.partitions is not None and not has_partitions:
                line.partitions, has_partitions = reading.partitions.to_dict(as_series=False), True
            self._body.write(msgspec.json.encode(line) + b"\n")
            lines += 1
        notices = [each for each in reading.notices if not {"'", '"', "@"} & set(each)]  # those may quote a value
        facts: dict[str, Any] = {"notices": notices, "lacks_line_end": reading.lacks_line_end, "lines": lines}
        given, chosen = (Options(**of_format(each)) for each in (given, reading.options))
        self._sections.append(Section(dataset=dataset, given=given, chosen=chosen, **facts))

    def chunks(self) -> Iterator[bytes]:
        with closing(self._body):
            yield msgspec.json.encode(_Head(1, self._sections, sorted(self.dropped))) + b"\n"
            self._body.seek(0)
            yield from chunks_of(self._body)
