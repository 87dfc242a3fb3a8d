"""Holds frames between two passes, in memory while they are few and on disk after that."""

import io
import os
import tempfile
from collections.abc import Iterator
from typing import IO

import polars as pl

from intakt.limits import MIB

MEMORY_BYTES = 256 * MIB
BUCKET_BYTES = 16 * MIB  # spilling them takes three times as much for a moment
BUCKETS = 64


class Spool:
    def __init__(self, memory_bytes: int | None = None) -> None:
        self.rows = 0
        self._room = MEMORY_BYTES if memory_bytes is None else memory_bytes
        self._entries: list[pl.DataFrame | tuple[int, int]] = []
        self._file: IO[bytes] | None = None

    def add(self, frame: pl.DataFrame) -> None:
        self.rows += frame.height
        # The estimate leaves out the 16 bytes that each text value costs beside its characters.
        self._room -= int(frame.estimated_size()) + 16 * frame.height * frame.dtypes.count(pl.String())
        if self._room >= 0:
            self._entries.append(frame)
            return
        # A file with no name, so that a killed process leaves nothing behind.
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        packed = io.BytesIO()
        frame.write_ipc_stream(packed)
        self._entries.append((self._file.seek(0, os.SEEK_END), self._file.write(packed.getbuffer())))

    def drain(self) -> Iterator[pl.DataFrame]:
        """Yield the frames in order, and let go of each."""
        self._entries.reverse()
        while self._entries:
            entry = self._entries.pop()
            if isinstance(entry, pl.DataFrame):
                yield entry
            elif self._file:
                self._file.seek(entry[0])
                yield pl.read_ipc_stream(self._file.read(entry[1]))
        self.close()

    def close(self) -> None:
        self._entries.clear()
        if self._file:
            self._file.close()


class Buckets:
    """Gives rows back in parts that fit in memory, with equal values of one column in the same part."""

    def __init__(self, by: str) -> None:
        self._bucket = (pl.col(by).hash() % BUCKETS).alias("bucket")
        self._frames: list[pl.DataFrame] = []
        self._room = BUCKET_BYTES
        self._spools: dict[int, Spool] = {}

    def add(self, frame: pl.DataFrame) -> None:
        if frame.height:
            self._frames.append(frame)
            self._room -= int(frame.estimated_size())
        if self._room < 0:
            self._spill()

    def drain(self) -> Iterator[pl.DataFrame]:
        if self._spools:
            self._spill()
        if self._frames:
            yield self._take()
        for spool in self._spools.values():
            yield pl.concat(spool.drain())

    def _take(self) -> pl.DataFrame:
        frames, self._frames, self._room = self._frames, [], BUCKET_BYTES
        return pl.concat(frames)

    def _spill(self) -> None:
        if self._frames:
            parts = self._take().with_columns(self._bucket).partition_by("bucket", as_dict=True, include_key=False)
            for (bucket,), part in parts.items():
                self._spools.setdefault(bucket, Spool(memory_bytes=0)).add(part)
