"""What a load says of each file."""

from dataclasses import dataclass, field
from typing import Literal

from intakt.errors import IntaktError
from intakt.ledger.counts import Counts
from intakt.queue.outcome import Outcome, SkipCount


@dataclass(kw_only=True)
class LoadReport(Counts):
    """Its counts are of records, summed over the datasets."""

    file: str
    status: Literal["written", "unchanged", "duplicate", "queued", "held", "failed"]
    write: int | None = None
    """The number of the write; None if nothing changed, and in a dry run."""
    job: int | None = None
    """The job's number, for `intakt jobs`; None for a duplicate and in a dry run."""
    rows: int = 0
    datasets: dict[str, Counts] = field(default_factory=dict)
    skips: list[SkipCount] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    reading: list[str] = field(default_factory=list)
    """In a dry run and a dataset's first load: the layout, the types, and each spelling that changed."""
    error: str | None = None


class LoadError(IntaktError):
    """Some file of a load failed or was held. `reports` tells of every file."""

    def __init__(self, reports: list[LoadReport]) -> None:
        super().__init__("\n".join(f"{report.file}: {report.error}" for report in reports if report.error))
        self.reports = reports


def report_of(file: str, outcome: Outcome) -> LoadReport:
    report = LoadReport(file=file, **{name: getattr(outcome, name) for name in outcome.__struct_fields__})
    for counts in outcome.datasets.values():
        report.add(counts)
    return report
