"""What a search has found of some subjects, and what it could not settle."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from intakt.ledger.entries import Link
from intakt.privacy.edits import Edit
from intakt.privacy.mentions import Mentions
from intakt.privacy.parsings import Parsing
from intakt.schema.batch import SEPARATOR


@dataclass
class Findings:
    files: dict[str, dict[Parsing, Edit]] = field(default_factory=dict)
    """For each file to redact, all the readable parsings of it."""
    names: list[str] = field(default_factory=list)
    """Of those files."""
    revisions: dict[str, pl.DataFrame] = field(default_factory=dict)
    """By dataset, as `stored.hits` gives them."""
    subjects: set[str] = field(default_factory=set)
    """The ids of those of whom anything was found."""
    datasets: set[str] = field(default_factory=set)
    restated: set[str] = field(default_factory=set)
    inseparable: dict[str, list[str]] = field(default_factory=dict)
    """By dataset, as in a `Verdict`."""
    ambiguous: set[Link] = field(default_factory=set)
    """Those by which a record refers to a value that was both the subject's and another's."""
    doubts: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """By file."""
    naming: Mentions = field(default_factory=lambda: Mentions(()))

    @property
    def edits(self) -> dict[Parsing, Edit]:
        return {each: edit for own in self.files.values() for each, edit in own.items()}

    def described_doubts(self) -> Iterator[str]:
        yield from (doubt for doubts in self.doubts.values() for doubt in doubts)
        for name, key in ((name, key) for name, keys in self.inseparable.items() for key in keys):
            yield (
                f"the record {key.replace(SEPARATOR, ', ')} of {name} was the subject's for a time, and has values or "
                "items in common with another's time, so it stays. Forget it by its key, if it may go"
            )
        for link in sorted(self.ambiguous, key=repr):
            yield (
                f"records of {link.dataset} refer to a value of {', '.join(link.to_fields)} that both the subject and "
                f"another have had in {link.to}, so they stay. Forget those of them that are the subject's"
            )
