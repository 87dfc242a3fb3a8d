"""Changes what written deliveries count for, replays, and writes the net difference as one write."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from msgspec.structs import replace

from intakt.archive.archive import Archive
from intakt.batches.closing import adopt
from intakt.db.statements import Connection, Statements
from intakt.errors import SchemaError
from intakt.intake.deliveries import count_skips_once, note_written
from intakt.intake.instructions import Instructions, overlaid
from intakt.ledger.catalog import Tenant
from intakt.ledger.write import Recorded, Shape, Write, writing
from intakt.parse import memory
from intakt.parse.contribution import Contribution
from intakt.parse.fold import blaming, extracted, folded
from intakt.parse.record_writer import RecordWriter
from intakt.parse.standing import read_standing
from intakt.queue.jobs import Delivery
from intakt.queue.outcome import Outcome, several
from intakt.queue.progress import Progress, silent
from intakt.schema.dataset import Dataset
from intakt.schema.memory import REMEMBERED, Memory, given_in
from intakt.schema.plan import Plan, Planner

SQL = Statements(__file__)

Amending = AbstractContextManager[tuple[Outcome, int | None]]
"""Gives the outcome, and the write's id if it has a number, while the transaction is still open."""


class Rereading:
    """Reads written deliveries anew, under the declarations and any options in `wanted`, to make new plans.

    So it does with later deliveries that followed a choice which their feed remembered, and now would not.
    """

    def __init__(
        self,
        db: Connection,
        archive: Archive,
        tenant: Tenant,
        deliveries: Collection[int],
        wanted: Instructions,
        progress: Progress = silent,
        *,
        withdrawn: Collection[int] = (),
        same_choices: bool = False,
        new_mode: bool = False,
    ) -> None:
        self.datasets, self.withdrawn, self._given = wanted.datasets, list(withdrawn), given_in(wanted.options)
        self._db, self._archive, self._progress = db, archive, progress
        self._drafts: list[tuple[Contribution, Delivery, dict[str, Planner], dict[str, Plan]]] = []
        standing = read_standing(db, tenant, self.datasets)
        remembered = memory.before_each(standing.contributions)
        chosen = [each for each in standing.contributions if not each.readings.keys().isdisjoint(deliveries)]
        self._chosen = {each.job for each in chosen}
        standing.amend([_as_wanted(each, wanted, same_choices, new_mode) for each in chosen], withdrawn)
        remembers = memory.before_each(standing.contributions)
        self.followers: list[int] = []
        for each in standing.contributions:
            if each.job in self._chosen:
                self._read(each, remembers[each.job])
            elif _was_misled(each, remembered[each.job], remembers[each.job]):
                self.followers += each.readings
                self._read(
                    replace(each, instructions=_redeclared(each.instructions, wanted, False)), remembers[each.job]
                )

    def _read(self, older: Contribution, remembered: Memory) -> None:
        instructions = older.instructions
        extract = extracted(self._db, self._archive, instructions, older.readings, self._progress, surveyed=True)
        options = extract.parsed[0].reading.options
        planners = {
            target.dataset: Planner(target.dataset, target.spec, survey, options, remembered)
            for target in instructions.targets.values()
            if target.dataset in self.datasets and (survey := extract.stream_for(target.dataset).survey)
        }
        readings = {parsed.delivery.id: parsed.reading.options for parsed in extract.parsed}
        draft = replace(older, adapter_version=extract.adapter.version, readings=readings, keeps_removed_versions=True)
        self._drafts.append((draft, extract.parsed[0].delivery, planners, {}))

    def shape(self, name: str, stored: Dataset | None) -> Dataset:
        dataset = stored
        for _, first, planners, plans in self._drafts:
            if name in planners:
                with blaming(first):
                    plans[name] = planners[name].plan(dataset)
                dataset = plans[name].dataset
        return _existing(name, dataset)

    def amended(self, write_id: int) -> list[Contribution]:
        """Once every dataset has been shaped."""
        regiven = dict.fromkeys(self._given, write_id)
        return [
            replace(draft, plans=plans, regiven=draft.regiven | (regiven if draft.job in self._chosen else {}))
            for draft, _, _, plans in self._drafts
        ]


class Amendment:
    def __init__(
        self, db: Connection, archive: Archive, tenant: Tenant, kind: str, job: int | None, progress: Progress = silent
    ) -> None:
        self._db, self._archive, self._tenant, self._progress = db, archive, tenant, progress
        self._kind, self._job = kind, job
        self._notices: list[str] = []

    def amending(self, rereading: Rereading, *, numbered: bool) -> Amending:
        shapes = {name: partial(rereading.shape, name) for name in rereading.datasets}
        if followers := ", ".join(map(str, rereading.followers)):
            self._notices.append(
                f"read anew, since they followed a choice that no longer holds: deliveries {followers}"
            )
        return self._amending(shapes, rereading.amended, rereading.withdrawn, numbered)

    def repeating(
        self, shapes: Mapping[str, Shape], amended: list[Contribution], withdrawn: list[int], recorded: Recorded
    ) -> Amending:
        """Make an amendment of the journal again."""
        return self._amending(shapes, lambda _: amended, withdrawn, True, recorded)

    @contextmanager
    def _amending(
        self,
        shapes: Mapping[str, Shape],
        planned: Callable[[int], list[Contribution]],
        withdrawn: list[int],
        numbered: bool,
        recorded: Recorded | None = None,
    ) -> Iterator[tuple[Outcome, int | None]]:
        db, outcome = self._db, Outcome(status="unchanged", notices=self._notices)
        with writing(db, self._tenant, shapes, recorded) as write:
            amended = planned(write.id)
            reread = [id_ for contribution in amended for id_ in contribution.readings]
            standing = read_standing(db, self._tenant, list(shapes))
            standing.amend(amended, set(withdrawn))
            SQL.run(db, "retire_skips", deliveries=[*reread, *withdrawn], datasets=list(shapes))
            SQL.run(db, "withdraw", deliveries=withdrawn)
            keep = partial(self._keep_reading, write, {contribution.job for contribution in amended}, outcome)
            with folded(
                db, self._archive, self._tenant, write.tables, standing.contributions, keep, self._progress
            ) as fold:
                with write.changing():
                    for name, replayed in fold.tables.items():
                        change = write.change(name)
                        if altered := change.restate(replayed, reread):
                            outcome.notices.append(f"put right in {name}: {several(altered, 'altered record')}")
                        adopt(db, write, name, self._tenant)
                        outcome.datasets[name] = change.counts
                if fold.outdated:
                    outcome.notices.append(
                        f"{len(fold.outdated):,} other deliveries were written by another version of their adapter; "
                        "re-parse them too"
                    )
            count_skips_once(db, [*reread, *withdrawn])
            memory.forget(db, self._tenant, shapes)
            origin = {} if self._job is None else {"job": self._job}
            outcome.write = write.seal(
                self._kind, origin, {"amended": amended, "withdrawn": withdrawn}, numbered=numbered
            )
            outcome.status = "written" if write.changes_anything else "unchanged"
            yield outcome, write.id if outcome.write else None

    def _keep_reading(
        self, write: Write, jobs: set[int], outcome: Outcome, contribution: Contribution, writer: RecordWriter
    ) -> None:
        if contribution.job not in jobs:
            return
        writer.store(self._db, self._archive, self._job or contribution.job, write.id)
        note_written(self._db, list(contribution.readings), contribution.instructions)
        outcome.skips += writer.skips()
        outcome.notices += [notice for notice in writer.notices() if notice not in outcome.notices]


def _existing(name: str, stored: Dataset | None) -> Dataset:
    if stored is None:
        raise SchemaError(f"the dataset {name} has been dropped. Load its files again.")
    return stored


def _as_wanted(older: Contribution, wanted: Instructions, same_choices: bool, new_mode: bool) -> Contribution:
    """With today's declarations, and any options that are given now."""
    instructions = _redeclared(older.instructions, wanted, new_mode)
    # A newer adapter may write more datasets.
    added = {name: target for name, target in wanted.targets.items() if target.dataset not in instructions.datasets}
    options = overlaid(instructions.options, wanted.options)
    return replace(
        older,
        instructions=replace(instructions, targets=instructions.targets | added, options=options),
        readings=older.readings if same_choices else dict.fromkeys(older.readings, options),
    )


def _redeclared(older: Instructions, wanted: Instructions, new_mode: bool) -> Instructions:
    specs = {target.dataset: target.spec for target in wanted.targets.values()}
    targets = dict(older.targets)
    for name, target in targets.items():
        if spec := specs.get(target.dataset):
            targets[name] = replace(target, spec=spec, mode=spec.mode if new_mode or not spec.key else target.mode)
    return replace(older, targets=targets)


def _was_misled(contribution: Contribution, then: Memory, now: Memory) -> bool:
    """Whether it was read by a choice that its feed remembered, where the feed would now remember another."""
    styles = [route.style for plan in contribution.plans.values() for route in plan.routes.values()]
    return any(
        now.guide(option) not in (None, used) and any(getattr(style, option) == used for style in styles)
        for option in REMEMBERED
        if getattr(contribution.instructions.options, option) is None and (used := then.guide(option)) is not None
    )
