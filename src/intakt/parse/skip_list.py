"""A delivery's skips: counted in the database, and listed as JSON Lines beside its raw file."""

import io
import tempfile
from collections.abc import Iterable

import polars as pl
from msgspec.structs import replace

from intakt.archive.archive import Archive, chunks_of
from intakt.db.statements import Connection, Statements
from intakt.limits import MIB
from intakt.queue.jobs import Delivery
from intakt.queue.outcome import SkipCount

SQL = Statements(__file__)
SAMPLE_CHARACTERS = 80


class SkipLog:
    def __init__(self, delivery: Delivery) -> None:
        self._delivery = delivery
        self._detail = tempfile.SpooledTemporaryFile(4 * MIB)  # noqa: SIM115
        self._counts: dict[tuple[str, str, str, str | None], SkipCount] = {}

    @property
    def counts(self) -> list[SkipCount]:
        return list(self._counts.values())

    def add(self, frames: Iterable[pl.DataFrame]) -> None:
        for frame in frames:
            skips = frame.sort("position", maintain_order=True)
            lines = io.BytesIO()
            skips.write_ndjson(lines)
            self._detail.write(lines.getbuffer())
            groups = skips.group_by("dataset", "scope", "reason", pl.coalesce("column", "field"), maintain_order=True)
            sample = pl.first("text").str.head(SAMPLE_CHARACTERS).str.replace_all("\0", "\\u0000", literal=True)
            for row in groups.agg(pl.len().alias("count"), pl.first("position"), sample).to_dicts():
                found = SkipCount(**row)
                group = found.dataset, found.scope, found.reason, found.column
                known = self._counts.get(group)
                self._counts[group] = replace(known, count=known.count + found.count) if known else found

    def extend(self, other: "SkipLog") -> None:
        """With the skips of other datasets."""
        with other._detail:
            other._detail.seek(0)
            self._detail.writelines(chunks_of(other._detail))
        self._counts |= other._counts

    def store(self, db: Connection, archive: Archive, job: int, write_id: int) -> None:
        with self._detail:
            if not self._counts:
                return
            key = list_key(archive, self._delivery, write_id)
            self._detail.seek(0)
            archive.store.put(key, chunks_of(self._detail))
        for (dataset, scope, reason, column), found in self._counts.items():
            group = {"dataset": dataset, "scope": scope, "reason": reason, "column": column, "count": found.count}
            SQL.run(db, "add_count", job=job, delivery=self._delivery.id, detail=key, **group)


def list_key(archive: Archive, delivery: Delivery, write_id: int) -> str:
    """The write's id in the list's name keeps a failed attempt from overwriting it."""
    return archive.raw_key(delivery.sha256, f"delivery-{delivery.id}.{write_id}.skips.jsonl")
