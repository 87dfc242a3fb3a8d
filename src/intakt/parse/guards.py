"""What holds a delivery for a person's answer, so that no table is written on a guess. A replay meets no guard."""

import hashlib
import shlex
from collections.abc import Iterable
from functools import partial
from typing import Any

import msgspec

from intakt.db.statements import Connection, Statements
from intakt.errors import FORCE, GIVE_UP, RETRY, HeldError, SchemaError
from intakt.intake import file_names
from intakt.intake.deliveries import scope_of
from intakt.intake.instructions import DEFAULT_ADAPTER, Target
from intakt.ledger import edits
from intakt.ledger.catalog import Table
from intakt.ledger.change import Change
from intakt.parse import nesting, repeats
from intakt.parse.extract import Extract
from intakt.parse.headings import find_lost_paths, find_renamed
from intakt.parse.order import Order
from intakt.parse.record_writer import NO_RECORD, RecordWriter
from intakt.parse.widening import NarrowColumnsError, Widening, widenings
from intakt.queue.jobs import Job
from intakt.queue.outcome import SkipCount, several
from intakt.schema.partition_folders import in_other_partitions
from intakt.schema.plan import Plan
from intakt.schema.spec import FEED

SQL = Statements(__file__)
ALL_NEW = "If all of its rows are new"
LAYOUT_REMEDIES = {
    "too_few_fields": "--header-line, --delimiter or --short-rows pad",
    "too_many_fields": "--header-line, --delimiter or --unnamed-column",
    "unclosed_quote": "--quotes none or --quotes backslash",
}
FEW = 5  # the new part of a file that grew may be a handful of rows
MANY = 10  # so many bad values are never the odd one
MANY_MESSAGES = 20  # a stream is cut into deliveries by chance, so a few bad messages may well be all of one


class OnlyRepeatsError(Exception):
    """The job's deliveries turn out to be duplicates. Nothing is written."""

    def __init__(self, original: int) -> None:
        self.original = original


class ReplacesError(Exception):
    """A delivery turns out to replace an earlier one. Nothing is written, and the job starts again as that."""

    def __init__(self, delivery: int, earlier: int) -> None:
        self.delivery, self.earlier = delivery, earlier


class Guards:
    def __init__(self, db: Connection, job: Job, extract: Extract) -> None:
        self._db, self._job, self._extract = db, job, extract
        self._is_forced = job.instructions.force
        self.answers = answers_in(job)
        """What this job was told, by question."""

    def check_turn(self) -> None:
        """Feeds do not wait for each other, so another may have written a later self of the file meanwhile."""
        job = self._job
        for later, feed, *names in SQL.run(
            self._db, "overtakers", deliveries=[each.id for each in job.deliveries]
        ).fetchall():
            if feed in scope_of(self._db, job.feed, job.instructions) and not in_other_partitions(*names):
                raise OnlyRepeatsError(later)

    def check_options(self) -> None:
        """Where an adapter's zone, unit or date order changes, the earlier deliveries may have been misread."""
        job, given = self._job, _facts_in(msgspec.to_builtins(self._job.instructions.options))
        if job.instructions.adapter == DEFAULT_ADAPTER or self._is_forced or edits.is_own(job.feed.name) or not given:
            return
        facts = {"feed": job.feed.id, "selection": job.instructions.selection}
        for (earlier,) in SQL.run(
            self._db, "earlier_options", source=job.instructions.options.extra.get("source"), **facts
        ):
            before = _facts_in(earlier)
            if differing := [name for name in given if before.get(name, given[name]) != given[name]]:
                count = SQL.value(self._db, "written", feed=job.feed.id)
                words = ["intakt", "reparse", "--feed", job.feed.name, "--tenant", job.feed.tenant.name]
                command = shlex.join(
                    words + [word for name in differing for word in ("--option", f"{name}={given[name]}")]
                )
                raise HeldError(
                    f"it is read with {', '.join(f'{name}={given[name]}' for name in differing)}, and the last of the "
                    f"feed's {count:,} earlier deliveries was with {', '.join(before[name] for name in differing)}.",
                    {
                        RETRY: f"If that was wrong, run `{command}` (--dry-run counts what would change); then",
                        FORCE: "If the source itself has changed",
                    },
                )

    def check_rivals(self, table: Table, *, snapshot: bool) -> None:
        feed = self._job.feed
        facts = {"feed": feed.id, "tenant": feed.tenant.id, "dataset": table.id, "snapshot": snapshot}
        for (rival,) in SQL.run(self._db, "rivals", **facts).fetchall() if FEED not in table.dataset.key else ():
            cause = (
                f"{table.name} is also written by the feed {rival}, and a snapshot from one feed would remove what "
                f"the other still states. To keep both, use a dataset whose key includes {FEED}."
            )
            if edits.is_own(feed.name) or edits.is_own(rival):
                raise SchemaError(cause)
            self._ask(f"feed {rival}", HeldError(cause, {FORCE: "If both carry the same records"}))

    def check_nesting(self, table: Table, plan: Plan) -> None:
        spec, survey = table.dataset.spec, self._extract.stream_for(table.name).survey
        if not (spec.parent or spec.children or spec.spread):
            return
        assert survey
        latest = partial(nesting.latest_plan, self._db, self._job.feed.tenant)
        if lacking := nesting.find_unfilled(table.dataset, latest):
            reparse = f"Run `intakt reparse --dataset {spec.parent or table.name}`; then"
            raise HeldError(f"{lacking} of the records that are stored already.", {RETRY: reparse})
        for path, field in nesting.find_renamed_arrays(plan, survey, latest(table.name)):
            cause = f"it has {field!r} and no {path!r}, so its records would lose their items."
            remedies = {RETRY: "If that is its new name, say so under `children`; then", FORCE: "If they have none"}
            self._ask(f"absent {table.name}.{path}", HeldError(cause, remedies))

    def check_headings(self, table: Table, plan: Plan) -> None:
        if self._job.instructions.adapter != DEFAULT_ADAPTER or table.dataset.spec.partial:
            return
        for column, field in find_renamed(self._db, table, self._job.feed.tenant, plan, self._extract):
            cause = (
                f"it has {field!r} and no single field for {table.name}.{column}, which would be NULL in its records."
            )
            command = shlex.join(["intakt", "schema", table.name, "--source-renamed", column, field])
            renamed = f"If that is its new name, run `{command}`"
            self._ask_if_gone(table, column, cause, renamed)
        for column in find_lost_paths(self._db, table, self._job.feed.tenant, self._extract):
            cause = f"the path of {table.name}.{column} leads to no value in it, so that would be NULL in its records."
            self._ask_if_gone(table, column, cause, "If the value has moved, mend `path` in intakt.yaml")

    def check_skips(self, change: Change, target: Target, writer: RecordWriter, unidentified: int) -> None:
        skips, anyway = writer.skips(target.dataset), {FORCE: "Mend the file or, to write it as it is"}
        count, allowed = sum(skip.count for skip in skips), target.spec.max_skips
        if target.mode == "snapshot" and unidentified and not self._is_forced:
            raise HeldError(
                f"this snapshot has {several(unidentified, 'row')} whose key cannot be read, so it could remove "
                "records that it still states.",
                anyway,
            )
        if allowed is not None and count > allowed and not self._is_forced:
            raise HeldError(f"it has {several(count, 'skip')}, and {target.dataset} allows {allowed:,}.", anyway)
        for column, (bad, good) in writer.fit(target.dataset).items():
            if self._is_most(bad, good, change):
                own = [skip for skip in skips if (skip.scope, skip.column) == ("value", column)]
                type_ = change.table.dataset.types[column]
                cause = f"{bad:,} of the {bad + good:,} values for {target.dataset}.{column} ({type_}) would be NULL"
                mend = f"change the column (`intakt schema {target.dataset} --retype {column} text`) or its rules"
                self._ask_about(own, cause, f"To keep them, {mend}, or give the reading option that they need; then")
        rows = [skip for skip in skips if skip.scope == "row" and skip.reason not in (*NO_RECORD, "late")]
        bad, good = sum(skip.count for skip in rows), change.counts.read - change.counts.skipped
        if change.restated_below:
            bad, good = writer.fit_rows(target.dataset)
        misshapen = [skip for skip in rows if skip.reason in LAYOUT_REMEDIES]
        if sum(skip.count for skip in misshapen) > good and not change.restated_below and not self._has_messages:
            remedy = LAYOUT_REMEDIES[max(misshapen, key=lambda skip: skip.count).reason]
            cause = f"{bad:,} of its {bad + good:,} rows do not fit its header"
            self._ask_about(misshapen, cause, f"Mend the file, or give {remedy}; then")
        # Another adapter's skips are its own verdicts.
        if self._job.instructions.adapter == DEFAULT_ADAPTER and self._is_most(bad, good, change):
            cause = f"{bad:,} of its {bad + good:,} rows would be skipped"
            self._ask_about(rows, cause, "Mend the file, the column's type or a reading option; then")

    def check_widths(self, change: Change, writer: RecordWriter) -> None:
        """A file that will be held for another of its columns changes no type."""
        table, skips = change.table, writer.skips(change.table.name)
        if not skips or self._job.instructions.adapter != DEFAULT_ADAPTER:
            return
        change.pause()
        found = widenings(self._db, table, skips, writer.fitting(table.name), self._job.deliveries[0].name)
        found = [each for each in found if not self._remembered(narrow(table.name, each), for_its_name=False)]
        misfits = {column for column, fit in writer.fit(table.name).items() if self._is_most(*fit, change)}
        if not self._job.may_widen:
            self.answers |= {narrow(table.name, each): True for each in found if self._is_forced}
        elif found and (self._is_forced or misfits <= {each.column for each in found}):
            raise NarrowColumnsError(table.name, found)

    def check_repeats(self, change: Change) -> None:
        """Without a key, nothing else tells a corrected export from new rows."""
        job = self._job
        if change.table.dataset.spec.mode != "append" or not change.had_records or job.instructions.doubt:
            return
        told = job.instructions.options.repeats
        if told == "add" or (self._is_forced and not told) or self._has_messages:
            return
        if change.counts.unchanged > change.counts.new:  # a file that has grown a little was looked at before
            return
        search = repeats.Search(self._db, job, change.table)
        found = search.repeated(change.counts.new)
        if found is None:
            if (
                told
                and job.attended
                and job.deliveries[0].id == job.deliveries[0].series
                and (namesake := search.namesake())
            ):
                raise ReplacesError(*namesake)
            return
        answer = told or self._remembered("repeats", for_its_name=True)
        if found.others and answer != "add":
            numbers = " ".join(f"--delivery {id_}" for id_ in sorted((found.earlier, *found.others)))
            raise HeldError(
                f"it repeats the rows of {len(found.others) + 1} earlier files, and {change.table.name} has no key.",
                {RETRY: f"If it takes their place, run `intakt withdraw {numbers}`; then", "repeats=add": ALL_NEW},
            )
        if answer == "replace" and (told or found.is_mutual):
            raise ReplacesError(found.delivery, found.earlier)
        if answer != "add":
            raise HeldError(
                f"{found.share:.0%} of its rows repeat those of {found.name} (delivery {found.earlier}), and "
                f"{change.table.name} has no key to tell a correction from new rows.",
                {"repeats=replace": "If it takes that file's place", "repeats=add": ALL_NEW},
            )

    def check_order(self, change: Change, write_id: int) -> None:
        """An old file must not undo a newer one."""
        job, spec, counts = self._job, change.table.dataset.spec, change.counts
        name, is_snapshot = job.deliveries[0].name, job.instructions.mode == "snapshot"
        undoes = counts.changed or counts.removed or (is_snapshot and counts.new)
        needs_no_order = spec.mode == "append" or (spec.version and not is_snapshot)
        if not undoes or needs_no_order or job.instructions.doubt or self._has_messages:
            return
        if job.attended and self._extract.adapter.tells_age:
            return  # `check_age` weighs the files' times together with what they say
        order = Order(self._db, job, change.table, write_id)
        if not job.attended and (newer := order.newer_by_name()):
            cause = f"by its name it is older than {newer.name}, and writing it would undo what that one says."
            error = HeldError(cause, {FORCE: "If it is the newer word all the same", GIVE_UP: "If it is out of date"})
            if not (is_snapshot or file_names.is_dated(name) or file_names.live_name(name)):
                self._ask("numbers are no order", error, for_its_name=True)  # they may count machines, and not days
            elif not self._is_forced:
                raise error
        elif newer := order.newer_by_time():
            cause = f"it was last modified before {newer.name}, and writing it would undo what that one says."
            swap = f"If it is the older, run `intakt withdraw --delivery {newer.id}` and, before loading that file anew"
            error = HeldError(cause, {FORCE: "If it is the newer word all the same", RETRY: swap})
            self._ask("times are no order", error, for_its_name=True)

    def check_doubt(self, changes: Iterable[Change]) -> None:
        if not (doubt := self._job.instructions.doubt):
            return
        changed = sum(change.counts.new + change.counts.changed + change.counts.removed for change in changes)
        answer = self.answers.get("known_bytes") or ("write" if self._is_forced else None)
        answer = answer or self._remembered("known_bytes", for_its_name=True)
        if not changed or answer == "skip":
            raise OnlyRepeatsError(doubt.original)
        if answer != "write":
            raise HeldError(
                f"{doubt.cause}, and writing it would change {several(changed, 'record')}.",
                {
                    "known_bytes=write": "If that is what its source now says",
                    "known_bytes=skip": "If it is only a copy",
                },
            )

    @property
    def _has_messages(self) -> bool:
        return self._extract.parsed[0].reading.options.message_columns is not None

    def _is_most(self, bad: int, good: int, change: Change) -> bool:
        if self._has_messages:
            fewest = MANY_MESSAGES
        elif change.restated_below:
            fewest = FEW
        elif change.had_records:
            fewest = 2
        else:
            fewest = MANY if good else 3
        return bad > good and bad >= fewest

    def _ask_if_gone(self, table: Table, column: str, cause: str, mend: str) -> None:
        error = HeldError(cause, {RETRY: f"{mend}; then", FORCE: f"If {column} is gone"})
        self._ask(f"absent {table.name}.{column}", error)

    def _ask_about(self, skips: list[SkipCount], cause: str, mend: str) -> None:
        """An answer covers later deliveries that start to go wrong with the very same text."""
        first = max(skips, key=lambda skip: skip.count)
        sample = "" if first.text is None else f": {first.text!r}"
        column = f" in {first.column}" if first.scope == "row" and first.column else ""
        cause += f" ({first.reason}{column}, the first at position {first.position}{sample})."
        question = (
            f"skips {first.dataset}.{first.column} {first.reason} {hashlib.sha256(sample.encode()).hexdigest()[:16]}"
        )
        self._ask(question, HeldError(cause, {RETRY: mend, FORCE: "To skip them"}))

    def _ask(self, question: str, error: HeldError, *, for_its_name: bool = False) -> None:
        if self._is_forced:
            self.answers[question] = True
        elif not self._remembered(question, for_its_name=for_its_name):
            raise error

    def _remembered(self, question: str, *, for_its_name: bool) -> Any:
        """An answer about what a file is holds only for files of that name or series."""
        name = self._job.deliveries[0].name if for_its_name else None
        return SQL.value(self._db, "answer", feed=self._job.feed.id, question=question, name=name)


def narrow(dataset: str, widening: Widening) -> str:
    return f"narrow {dataset}.{widening.column} {widening.after}"


def answers_in(job: Job) -> dict[str, Any]:
    options = job.instructions.options
    return {name: answer for name in ("repeats", "known_bytes") if (answer := getattr(options, name))}


def _facts_in(options: dict[str, Any]) -> dict[str, str]:
    """The options that say what a source's numbers and times mean."""
    units = {name: value for name, value in options.get("extra", {}).items() if name.endswith(("_unit", "_density"))}
    return {name: options[name] for name in ("timezone", "date_order") if options.get(name)} | units
