"""What one job's deliveries said, as the journal keeps it: enough to say it again and decide nothing anew."""

from typing import Any

from msgspec import Struct, field

from intakt.batches.state import Assignment
from intakt.intake.instructions import Instructions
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
