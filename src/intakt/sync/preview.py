"""Checks a set-up form's answers, and reads a sample with them as a job would. Nothing is kept."""

import difflib
import hashlib
import re
import zoneinfo
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from msgspec.structs import replace

from intakt.access.caller import Client
from intakt.archive.archive import Archive
from intakt.archive.store import DiskStore
from intakt.errors import InputError, UsageError
from intakt.intake.feeds import Feed
from intakt.intake.instructions import Instructions
from intakt.limits import MIB
from intakt.parse.extract import Extract
from intakt.queue.jobs import Delivery
from intakt.schema.names import storable
from intakt.sources.vendors.base import FormField
from intakt.sync import forms, mappings
from intakt.sync.base import Software
from intakt.sync.context import SyncContext
from intakt.sync.declarations import instructions_for

ROWS = 5
KINDS_OF_SKIP = 5
UNPACKED_BYTES = 16 * MIB
EXAMPLE_CHARACTERS = 80
ENCODINGS = "such as cp1252 for Windows in western Europe, or utf-16"


class AnswerError(UsageError):
    """In the words of a form. `field` names the answer at fault, if one is."""

    def __init__(self, message: str, field: str | None) -> None:
        super().__init__(message)
        self.field = field


@dataclass(frozen=True)
class SampleFile:
    name: str
    content: bytes
    page: bool = False


@dataclass(frozen=True)
class SampleSkips:
    field: str | None
    reason: str
    count: int
    """Of rows."""
    example: str | None


@dataclass(frozen=True)
class SampleReading:
    rows_read: int = 0
    rows: list[dict[str, str]] = field(default_factory=list)
    """The first few, each by the headings of a table."""
    skips: list[SampleSkips] = field(default_factory=list)
    """The commonest kinds in the whole sample."""


def check_vendor(syncs: SyncContext, vendor: str, options: Mapping[str, str]) -> None:
    if vendor not in syncs.vendors:
        raise UsageError("this server pulls from no such vendor. Load the catalogue again.")
    _checked(options, syncs.vendors[vendor].fields())


def preview(
    syncs: SyncContext,
    client: Client,
    name: str,
    version: str | None,
    options: Mapping[str, str],
    files: Sequence[SampleFile],
) -> SampleReading:
    """With no files, it only checks the answers."""
    with syncs.session() as db:
        known = mappings.of_tenant(db, client.tenant)
        if cause := mappings.why_unread(known, name, version):
            raise UsageError(cause)
        software = known[name]
        answers = _checked(options, software.fields)
        instructions = instructions_for(syncs, db, Feed(0, name, name, client.tenant), answers, software, version)
    try:
        with TemporaryDirectory() as folder:
            extract = _read(Archive(DiskStore(Path(folder)), client.tenant.name), instructions, files)
    except (InputError, UsageError) as error:
        raise _in_the_forms_words(str(error), software.fields, answers) from None
    return SampleReading(extract.rows, _first_rows(extract, software, answers), _skips(extract))


def _checked(given: Mapping[str, str], fields: Sequence[FormField]) -> dict[str, str]:
    for each in fields:
        answer = given.get(each.name, "")
        try:
            forms.reading_options(forms.checked({each.name: answer}, [each]), {})
        except UsageError:
            raise AnswerError(_what_fits(each, answer), each.name) from None
    return forms.checked(given, fields)


def _what_fits(question: FormField, answer: str) -> str:
    if question.choices:
        return f"choose {question.label}: {', '.join(question.choices)}."
    if question.name == "timezone" and answer.strip():
        zones = {zone.lower(): zone for zone in zoneinfo.available_timezones() if "/" in zone}
        zones |= {zone.rpartition("/")[2]: spelled for zone, spelled in zones.items()}
        near = difflib.get_close_matches(answer[: forms.ANSWER_CHARACTERS].lower(), zones, 1, 0.8)
        example = zones[near[0]] if near else "Europe/Rome"
        return f"there is no time zone of that name. Give a region and a city, such as {example}."
    if question.name == "encoding":
        return f"there is no text encoding of that name. Leave it empty for UTF-8, or give one {ENCODINGS}."
    return f"give {question.label}, in one line of at most {forms.ANSWER_CHARACTERS} characters."


def _read(archive: Archive, instructions: Instructions, files: Sequence[SampleFile]) -> Extract:
    options = replace(instructions.options, max_unpacked_bytes=UNPACKED_BYTES // max(len(files), 1))
    deliveries = []
    for number, file in enumerate(files):
        sha256 = hashlib.sha256(file.content).hexdigest()
        archive.keep(sha256, [file.content])
        name, size = storable(file.name), len(file.content)
        delivery = Delivery(number, name, sha256, size, number, received_at=datetime.now(UTC), is_page=file.page)
        deliveries.append((delivery, options))
    extract = Extract(archive, instructions, surveyed=False)
    for delivery, _ in deliveries:
        extract.read(delivery, options, deliveries)
    return extract


def _first_rows(extract: Extract, software: Software, answers: Mapping[str, str]) -> list[dict[str, str]]:
    records = {}
    for dataset, stream in extract.streams.items():
        if frames := [batch.filter(~deleted).texts() for _, batch, deleted, _ in stream.drain()]:
            records[dataset] = pl.concat(frames, how="diagonal")
    if software.first_rows:
        return software.first_rows(records, answers, ROWS)
    main = next(iter(records.values()), pl.DataFrame())
    return main.head(ROWS).fill_null("").to_dicts()


def _skips(extract: Extract) -> list[SampleSkips]:
    frames = [
        frame.with_columns(file=parsed.delivery.id)
        for parsed in extract.parsed
        for frame in parsed.reading.take_skips()
    ]
    if not frames:
        return []
    example = pl.col("text").drop_nulls().first().str.slice(0, EXAMPLE_CHARACTERS)
    is_own = ~pl.col("field").is_in(list(extract.streams))  # an adapter may name a dataset in place of a field
    field_ = pl.when(is_own).then("field").first()
    kinds = pl.concat(frames).group_by("reason", maintain_order=True)
    counted = kinds.agg(field_, count=pl.struct("file", "position").n_unique(), example=example)
    commonest = counted.sort("count", descending=True, maintain_order=True).head(KINDS_OF_SKIP)
    return [SampleSkips(**row) for row in commonest.to_dicts()]


def _in_the_forms_words(message: str, fields: Sequence[FormField], answers: Mapping[str, str]) -> AnswerError:
    """A reader's error advises an option. The form has a question for some of them, and no way to give the others."""
    advised = [name.replace("-", "_") for name in re.findall(r"(?:--option |the option |--)([a-z][\w-]*)", message)]
    named = (each for each in fields if each.name in advised or ("_" in each.name and each.name in message))
    question = next(named, None)
    if question and question.name == "encoding":
        wrong = answers.get("encoding", "UTF-8")
        return AnswerError(f"the file is not {wrong} text. Give its encoding, {ENCODINGS}.", question.name)
    sentences = re.split(r"(?<=\.) (?=[A-Z])", message)
    cause = " ".join(each for each in sentences if not re.search(r"(^| )--[a-z]|Give the option ", each))
    cause = cause.replace(f"the option {question.name}", "this") if question else cause
    advice = f"Check {question.label}." if question else "Check the export, or ask the server's operator."
    return AnswerError(
        f"the server cannot read the sample{':' if cause else '.'} {cause} {advice}",
        question.name if question else None,
    )
