"""A zip or tar archive of files in any formats, read as one table.

A row's position is its file's number, from 1, times 10**10, plus its position in that file.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
import polars as pl
from msgspec.structs import asdict, replace

from intakt.errors import InputError
from intakt.formats.archives.members import LeftOut, Member, Members, blamed_on
from intakt.formats.base import Content, Format
from intakt.formats.choose import choose_format
from intakt.formats.excerpt import Excerpt
from intakt.formats.packed import Allowance, first_name, is_office_package, is_tar
from intakt.formats.partitions import with_partition_fields
from intakt.schema.batch import Batch
from intakt.schema.options import Options
from intakt.schema.reading import Reading

SPAN = 10**10
_CHOICES = "zip_choices"  # in Options.extra
_NAMES_SHOWN = 10


class Zip(Format):
    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        choices, extra_rows = _Choices.of(reading.options), dict[int, str]()
        for member in _members(content, reading, choices):
            inner, number = choices.reading_of(member, reading), member.number
            with blamed_on(member), member.unpacked() as unpacked:
                for batch in choose_format(unpacked, inner).read(unpacked, inner):
                    _pass_skips_on(inner, reading, number)
                    yield Batch(_outer_positions(batch.positions, number), with_partition_fields(batch, inner).columns)
                _pass_skips_on(inner, reading, number)
            for notice in inner.notices:
                reading.notice(f"in {member.path}: {notice}")
            extra_rows |= {number * SPAN + at: reason for at, reason in (inner.options.extra_rows or {}).items()}
            choices.keep(member, inner.options, reading.options)
        choices.record(reading)
        reading.chose(extra_rows=extra_rows)

    def recognises(self, head: bytes) -> bool:
        return first_name(head) is not None and not is_office_package(head)

    def describe(self, position: int) -> str:
        return f"file {position // SPAN} of the archive, position {position % SPAN}"

    def original(self, content: Content, reading: Reading, position: int) -> str | None:
        """The row, after the name of its file and its place there."""
        with _file_at(content, reading, position) as found:
            if not found:
                return None
            format_, unpacked, inner = found
            text = format_.original(unpacked, inner, position % SPAN)
        return text and f"{inner.name}, {format_.describe(position % SPAN)}: {text}"

    def excerpt(self, content: Content, reading: Reading, position: int) -> Excerpt:
        with _file_at(content, reading, position) as found:
            if not found:
                return Excerpt(self.describe(position), None)
            format_, unpacked, inner = found
            row = format_.excerpt(unpacked, inner, position % SPAN)
        return Excerpt(f"{inner.name}, {row.place}", row.text, row.header, row.cells)


class Tar(Zip):
    def recognises(self, head: bytes) -> bool:
        return is_tar(head)


@dataclass
class _Choices:
    """What each file's format found for itself. An option given for the whole archive outranks it."""

    files: dict[int, dict[str, Any]] = field(default_factory=dict)
    unknown: list[int] = field(default_factory=list)
    """The files that no format took. One that is installed later must not take them in a replay."""
    hints_semicolons: bool = False
    """Whether the archive's own delimiter is only there to tell the planner that 1.234 may be over a thousand."""

    @classmethod
    def of(cls, options: Options) -> "_Choices":
        return msgspec.json.decode(options.extra.get(_CHOICES, "{}"), type=cls)

    def reading_of(self, member: Member, outer: Reading) -> Reading:
        given = msgspec.to_builtins(self._given(member, outer.options))
        found = self.files.get(member.number, {})
        extra = found.get("extra", {}) | given.get("extra", {})
        options = msgspec.convert({**found, **given, "extra": extra}, Options)
        return Reading(member.path, options, outer.into)

    def keep(self, member: Member, settled: Options, outer: Options) -> None:
        given = asdict(self._given(member, outer))
        own = asdict(replace(settled, extra_rows=given["extra_rows"]))  # those are kept for the whole archive
        self.files[member.number] = {name: value for name, value in own.items() if value != given[name]}

    def record(self, outer: Reading) -> None:
        if outer.options.delimiter is None and any(found.get("delimiter") == ";" for found in self.files.values()):
            self.hints_semicolons = True
            outer.chose(delimiter=";")
        outer.chose(extra={**outer.options.extra, _CHOICES: msgspec.json.encode(self).decode()})

    def _given(self, member: Member, outer: Options) -> Options:
        delimiter = None if self.hints_semicolons and outer.delimiter == ";" else outer.delimiter
        extra = {name: value for name, value in outer.extra.items() if name != _CHOICES}
        limit = member.allowance.limit  # the archive's, not one that grows with the unpacked file
        if outer.extra_rows:
            own = {at % SPAN: reason for at, reason in outer.extra_rows.items() if at // SPAN == member.number}
            outer = replace(outer, extra_rows=own)
        return replace(outer, format=None, member=None, delimiter=delimiter, max_unpacked_bytes=limit, extra=extra)


@contextmanager
def _file_at(content: Content, reading: Reading, position: int) -> Iterator[tuple[Format, Content, Reading] | None]:
    choices = _Choices.of(reading.options)
    for member in _members(content, reading, choices):
        if member.number == position // SPAN:
            inner = choices.reading_of(member, reading)
            with blamed_on(member), member.unpacked() as unpacked:
                yield choose_format(unpacked, inner), unpacked, inner
            return
    yield None


def left_out(content: Content, reading: Reading, is_wanted: Callable[[Content], bool]) -> set[str]:
    """The paths of the files that this reading leaves out, and that pass the test or cannot be unpacked."""
    paths = set[str]()

    def note(member: Member) -> None:
        with suppress(InputError), member.unpacked() as unpacked:
            if not is_wanted(unpacked):
                return
        paths.add(member.path)

    for _ in _members(content, reading, _Choices.of(reading.options), note):
        pass
    return paths


def _members(content: Content, reading: Reading, choices: _Choices, note: LeftOut | None = None) -> Iterator[Member]:
    members, found = Members(reading.options.member, choices.unknown, note), False
    with content.seekable() as copy:
        allowance = content.allowance or Allowance.for_file(copy, reading.options.max_unpacked_bytes)
        for member in members.walk(copy, allowance):
            found = True
            yield member
    choices.unknown, unknown = list(members.unknown), list(members.unknown.values())
    if not found and (others := unknown + members.unmatched):
        trouble = "is of a known format" if unknown else f"matches {reading.options.member!r}"
        raise InputError(f"none of its files {trouble}. Name those to read with --member. It has {_listed(others)}.")
    if unknown:  # put first, since the notices of many files could crowd it out
        reading.notices.insert(0, f"left out as of no known format, unless --member names them: {_listed(unknown)}")


def _listed(paths: list[str]) -> str:
    more = f" and {len(paths) - _NAMES_SHOWN:,} more" if len(paths) > _NAMES_SHOWN else ""
    return ", ".join(paths[:_NAMES_SHOWN]) + more


def _outer_positions(positions: pl.Series, number: int) -> pl.Series:
    positions = positions.cast(pl.Int64)
    if (positions >= SPAN).any():
        raise InputError(f"it has positions past {SPAN:,}. Unpack it, and load it by itself.")
    return positions + number * SPAN


def _pass_skips_on(inner: Reading, outer: Reading, number: int) -> None:
    outer.skipped_rows += inner.skipped_rows
    inner.skipped_rows = 0
    for skips in inner.take_skips():
        outer.add_skips(skips.with_columns(position=_outer_positions(skips["position"], number)))
