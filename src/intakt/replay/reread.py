"""Reads written deliveries anew, to make the plans for a re-parse."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from intakt import registry
from intakt.archive.archive import Archive
from intakt.db.statements import Connection
from intakt.errors import SchemaError
from intakt.intake.instructions import Instructions, overlaid
from intakt.ledger import catalog
from intakt.ledger.catalog import Tenant
from intakt.parse.comparisons import Read, Recomparison, renewed
from intakt.parse.contribution import Contribution
from intakt.parse.contributions import Contributions, Evidence
from intakt.parse.extract import blaming, extracted
from intakt.parse.memory import History
from intakt.queue.jobs import Delivery
from intakt.queue.progress import Progress, silent
from intakt.schema.changes import spec_under
from intakt.schema.dataset import Dataset
from intakt.schema.memory import REMEMBERED, Memory, given_in
from intakt.schema.options import Options
from intakt.schema.plan import Plan, Planner


class SchemaChange(NamedTuple):
    """Under it, a delivery keeps its reading choices, and its plan for the columns that are not `touched`."""

    dataset: Dataset
    touched: set[str]
    has_new_mode: bool
    redeclares: bool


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
        change: SchemaChange | None = None,
    ) -> None:
        self.datasets, self.withdrawn, self._given = wanted.datasets, list(withdrawn), given_in(wanted.options)
        self._db, self._archive, self._progress, self._change = db, archive, progress, change
        self._drafts: list[tuple[Contribution, Delivery, dict[str, Planner], dict[str, Plan]]] = []
        self._recomparison = Recomparison()
        standing = Contributions(db, tenant, self.datasets)
        chosen = {
            each.write_id: _as_changed(each, wanted, change) if change else _as_wanted(each, wanted)
            for each in standing.with_deliveries(deliveries)
        }
        self._chosen = {each.job for each in chosen.values()}
        gone = [each for each in standing.with_deliveries(withdrawn) if each.readings.keys() <= set(withdrawn)]
        self.followers: list[int] = []
        if not change and (mended := [*chosen, *(each.write_id for each in standing.with_deliveries(withdrawn))]):
            for each in self._with_other_verdicts(standing, chosen, wanted, min(mended)):
                self.followers += [] if each.write_id in chosen else each.readings
                chosen[each.write_id] = replace(each, instructions=_redeclared(each.instructions, wanted, False))
        to_read = []
        for feed in {each.feed for each in (*chosen.values(), *gone)}:
            own = [each for each in (*chosen.values(), *gone) if each.feed == feed]
            then = History(db, tenant, feed)
            now = then.copy()
            for each in own:
                plans = each.plans.values() if each.write_id in chosen else ()
                now.amend(each.write_id, [Evidence.of(each, plan) for plan in plans])
            later = now.possible_followers(after=min(each.write_id for each in own))
            remembered, remembers = then.before(later), now.before([*later, *chosen])
            to_read += [(each, remembers[each.write_id]) for each in own if each.write_id in chosen]
            moved = [id_ for id_ in later if id_ not in chosen and _guides(remembered[id_]) != _guides(remembers[id_])]
            for each in standing.with_write_ids(moved):
                if _was_misled(each, remembered[each.write_id], remembers[each.write_id]):
                    readings = {id_: each.readings[id_] for id_ in each.readings if id_ not in withdrawn}
                    self.followers += readings
                    follower = replace(
                        each, instructions=_redeclared(each.instructions, wanted, False), readings=readings
                    )
                    to_read.append((follower, remembers[each.write_id]))
        for each, known in sorted(to_read, key=lambda pair: pair[0].write_id):
            self._read(each, known)

    def _with_other_verdicts(
        self, standing: Contributions, chosen: Mapping[int, Contribution], wanted: Instructions, since: int
    ) -> list[Contribution]:
        """A verdict may rest on a mended delivery, as when an older version was refused because of a newer one."""
        if wanted.is_pipeline or not (renewable := registry.create("adapter", wanted.adapter).renewed_verdicts):
            return []
        remaining = []
        for each in (chosen.get(each.write_id, each) for each in standing):
            readings = {id_: options for id_, options in each.readings.items() if id_ not in self.withdrawn}
            if readings and each.instructions.adapter == wanted.adapter:
                remaining.append(replace(each, readings=readings))

        def reader(each: Contribution) -> Read:
            return partial(extracted, self._db, self._archive, each.instructions, surveyed=False)

        return list(renewed(remaining, since, renewable, reader))

    def _read(self, older: Contribution, remembered: Memory) -> None:
        instructions = older.instructions
        read = partial(extracted, self._db, self._archive, instructions, progress=self._progress, surveyed=True)
        extract = (
            read(older.readings) if self._change else self._recomparison.compared(older.feed, older.readings, read)
        )
        options = extract.parsed[0].reading.options
        planners = {
            target.dataset: Planner(target.dataset, target.spec, survey, options, remembered)
            for target in instructions.targets.values()
            if target.dataset in self.datasets and (survey := extract.stream_for(target.dataset).survey)
        }
        readings = {parsed.delivery.id: parsed.reading.options for parsed in extract.parsed}
        keeps = older.keeps_removed_versions or not self._change
        draft = replace(older, adapter_version=extract.adapter.version, readings=readings, keeps_removed_versions=keeps)
        self._drafts.append((draft, extract.parsed[0].delivery, planners, {}))

    def shape(self, name: str, stored: Dataset | None) -> Dataset:
        dataset = stored
        for older, first, planners, plans in self._drafts:
            if name in planners:
                with blaming(first):
                    plans[name] = planners[name].plan(dataset, self._parent_of(older, name))
                if self._change and not self._given:
                    plans[name] = _with_older_styles(plans[name], older.plans[name], self._change.touched)
                dataset = plans[name].dataset
        return _existing(name, dataset)

    def _parent_of(self, contribution: Contribution, name: str) -> Dataset | None:
        parent = next(each.spec.parent for each in contribution.instructions.targets.values() if each.dataset == name)
        return catalog.existing_table(self._db, parent).dataset if parent else None

    def amended(self, write_id: int) -> list[Contribution]:
        """Once every dataset has been shaped."""
        regiven = dict.fromkeys(self._given, write_id)
        return [
            replace(draft, plans=plans, regiven=draft.regiven | (regiven if draft.job in self._chosen else {}))
            for draft, _, _, plans in self._drafts
        ]


def _existing(name: str, stored: Dataset | None) -> Dataset:
    if stored is None:
        raise SchemaError(f"the dataset {name} has been dropped. Load its files again.")
    return stored


def _as_wanted(older: Contribution, wanted: Instructions) -> Contribution:
    """With today's declarations, and any options that are given now."""
    instructions = _redeclared(older.instructions, wanted, False)
    # A newer adapter may write more datasets.
    added = {name: target for name, target in wanted.targets.items() if target.dataset not in instructions.datasets}
    options = overlaid(instructions.options, wanted.options)
    return replace(
        older,
        instructions=replace(instructions, targets=instructions.targets | added, options=options),
        readings={id_: replace(options, verdict=_verdict_under(each, options)) for id_, each in older.readings.items()},
    )


def _verdict_under(older: Options, newer: Options) -> dict[str, tuple[str, ...]] | None:
    """A verdict names records, and with another order of dates those have other keys."""
    is_void = newer.date_order not in (None, older.date_order) and older.date_order
    return None if is_void or newer.missing_records == "keep" else older.verdict


def _as_changed(older: Contribution, wanted: Instructions, change: SchemaChange) -> Contribution:
    ((written, target),) = wanted.targets.items()
    if not change.redeclares:
        target = replace(
            target, spec=spec_under(older.plans[target.dataset].dataset.spec, change.dataset, change.touched)
        )
    instructions = _redeclared(older.instructions, replace(wanted, targets={written: target}), change.has_new_mode)
    return replace(
        older,
        instructions=replace(instructions, options=overlaid(instructions.options, wanted.options)),
        readings={id_: overlaid(options, wanted.options) for id_, options in older.readings.items()},
    )


def _with_older_styles(plan: Plan, older: Plan, touched: set[str]) -> Plan:
    kept = {name: route for name, route in older.routes.items() if name in plan.routes.keys() - touched}
    return replace(
        plan,
        routes=plan.routes | {name: route for name, route in kept.items() if route.field == plan.routes[name].field},
    )


def _redeclared(older: Instructions, wanted: Instructions, new_mode: bool) -> Instructions:
    specs = {target.dataset: target.spec for target in wanted.targets.values()}
    targets = dict(older.targets)
    for name, target in targets.items():
        if spec := specs.get(target.dataset):
            targets[name] = replace(target, spec=spec, mode=spec.mode if new_mode or not spec.key else target.mode)
    return replace(older, targets=targets)


def _guides(memory: Memory) -> list[object]:
    return [memory.guide(option) for option in REMEMBERED]


def _was_misled(contribution: Contribution, then: Memory, now: Memory) -> bool:
    """Whether it was read by a choice that its feed remembered, where the feed would now remember another."""
    styles = [route.style for plan in contribution.plans.values() for route in plan.routes.values()]
    return any(
        now.guide(option) not in (None, used) and any(getattr(style, option) == used for style in styles)
        for option in REMEMBERED
        if getattr(contribution.instructions.options, option) is None and (used := then.guide(option)) is not None
    )
