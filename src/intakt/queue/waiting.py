"""What a load must know of the jobs that still wait for a worker."""

import msgspec

from intakt.db.statements import Connection, Statements
from intakt.schema.spec import DatasetSpec

SQL = Statements(__file__)


def unwritten_originals(db: Connection, duplicates: list[int]) -> list[str]:
    """A notice for each job that has yet to write the bytes that these deliveries repeat."""
    return [
        f"these bytes are not written yet: job {id_} has them, and is {state}. See `intakt jobs explain {id_}`"
        for id_, state in SQL.run(db, "unwritten_originals", deliveries=duplicates)
    ]


def promised_spec(db: Connection, dataset: str) -> DatasetSpec | None:
    """A dataset remembers its key and mode from the moment that its first job is queued."""
    return msgspec.convert(SQL.value(db, "promised_spec", dataset=dataset), DatasetSpec | None)
