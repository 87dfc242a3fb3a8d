"""Finds the deliveries that a person means."""

import os
from dataclasses import asdict, dataclass
from datetime import datetime

import msgspec

from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UsageError
from intakt.intake.instructions import Instructions
from intakt.schema.names import storable

SQL = Statements(__file__)
LISTED = 10


@dataclass(frozen=True, kw_only=True)
class Selection:
    """A delivery must meet every part that is given."""

    file: str | None = None
    """A path, or the end of one."""
    delivery: list[int] | None = None
    run: int | None = None
    feed: str | None = None
    dataset: str | None = None
    tenant: str | None = None
    since: datetime | None = None
    until: datetime | None = None


@dataclass(frozen=True)
class Found:
    id: int
    name: str
    received_at: datetime
    state: str
    feed_id: int
    job: int | None
    """Its parse; a duplicate has none."""
    instructions: Instructions | None
    original: str | None

    def __str__(self) -> str:
        return f"{self.id} ({self.name}, {self.received_at.astimezone():%Y-%m-%d %H:%M:%S})"


def find(db: Connection, selection: Selection, states: tuple[str, ...]) -> list[Found]:
    """The deliveries in one of these states, in order. Raise if there is none."""
    if not any(vars(selection)[part] is not None for part in ("file", "delivery", "run", "feed", "dataset")):
        raise UsageError("say which deliveries: a file, --delivery, --run, --feed or --dataset.")
    file = selection.file and storable(selection.file)
    facts = {**asdict(selection), "file": file, "path": file and os.path.abspath(file)}  # noqa: PTH100
    found = [msgspec.convert(row, Found) for (row,) in SQL.run(db, "find", **facts)]
    # A whole path names one file, even if others end the same way.
    found = [each for each in found if each.name == facts["path"]] or found
    usable = [each for each in found if each.state in states]
    if unmet := set(selection.delivery or ()) - {each.id for each in usable}:
        # One that is named by its number is never passed over in silence.
        found = [each for each in found if each.id == min(unmet)]
    elif usable:
        return usable
    if not found:
        which = f" (number {min(unmet)})" if unmet else ""
        raise IntaktError(
            f"no delivery matches that{which}. `intakt log` and `intakt runs` list what has come. "
            "A feed's files are named from its folder."
        )
    last = found[-1]
    if last.state == "duplicate":
        raise IntaktError(f"delivery {last} was a duplicate of {last.original}, so it wrote nothing. Name that one.")
    raise IntaktError(f"delivery {last} is {last.state}, not written. `intakt jobs explain {last.job}` says more.")


def only_one(found: list[Found]) -> None:
    if len(found) > 1:
        listed = ", ".join(map(str, found[-LISTED:]))
        raise UsageError(f"{len(found)} deliveries have that name. Choose with --delivery; the latest are {listed}.")


def deliveries_of(db: Connection, jobs: list[int]) -> list[int]:
    return [id_ for (id_,) in SQL.run(db, "deliveries_of", jobs=jobs)]


def other_names(db: Connection, deliveries: list[int]) -> list[str]:
    """A notice for each other name under which the same bytes came to the same tenant."""
    return [
        f"the same bytes also came as {name} (delivery {id_}), "
        + ("which was a duplicate and stays unwritten" if state == "duplicate" else "which still stands")
        for id_, name, state in SQL.run(db, "other_names", deliveries=deliveries)
    ]
