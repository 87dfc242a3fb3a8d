"""What one job's deliveries said, as the journal keeps it: enough to say it again and decide nothing anew."""

from typing import Any, Self

from msgspec import Struct, field
from msgspec.structs import replace

from intakt.batches.state import Assignment
from intakt.intake.instructions import Instructions
from intakt.ledger.entries import WriteEntry
from intakt.parse.old_readings import completed
from intakt.schema.options import Options
from intakt.schema.plan import Plan


class Contribution(Struct, kw_only=True, frozen=True):
    job: int
    write_id: int
    """With `job`, those of the first parse. A re-parse keeps the place that they give it."""
    feed: str
    instructions: Instructions
    adapter_version: str
    release: str | None = None
    """The version of Intakt that wrote it, where a job did."""
    readings: dict[int, Options]
    """Every reading choice of each delivery, in their order."""
    plans: dict[str, Plan]
    """By dataset."""
    batches: dict[str, Assignment] = field(default_factory=dict)
    """For each dataset that had batches. A re-parse keeps them."""
    answers: dict[str, Any] = field(default_factory=dict)
    """What a person said to the guards' questions."""
    regiven: dict[str, int] = field(default_factory=dict)
    """For each option that a re-parse gave and that the feed remembers, the id of that write."""
    keeps_removed_versions: bool = False
    """False in format 10, where a removed record left no version behind."""

    def is_snapshot_of(self, dataset: str) -> bool:
        return any(each.dataset == dataset and each.mode == "snapshot" for each in self.instructions.targets.values())

    def as_planned(self) -> Instructions:
        """Derived columns come from the declaration in each plan, which a rename has kept up to date."""
        targets = {
            name: replace(target, spec=plan.dataset.spec) if (plan := self.plans.get(target.dataset)) else target
            for name, target in self.instructions.targets.items()
        }
        return replace(self.instructions, targets=targets)


class ParseEntry(WriteEntry, kw_only=True, frozen=True):
    PRODUCER = "parse"
    contribution: Contribution

    def upgraded(self) -> Self:
        older = self.contribution
        return replace(self, contribution=replace(older, readings=completed(older.readings, self.write.id)))
