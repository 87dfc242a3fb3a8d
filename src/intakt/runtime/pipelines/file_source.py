"""The source `file`: one file, or those that match a glob. It is for pipelines alone; a feed takes a directory."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from intakt.errors import InputError
from intakt.schema.names import in_counting_order
from intakt.sources.base import FeedContext, File, FileChangedError, Parcel, Reader, Source


class Files(Source, frozen=True, kw_only=True):
    path: Path

    def connect(self, feed: FeedContext) -> Reader:
        return _Reader(self.path)

    def check(self, feed: FeedContext) -> list[str]:
        for name in _matching(self.path):
            Path(name).open("rb").close()
        return []


class _Reader(Reader):
    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self) -> Parcel:
        files = [File(name, partial(_unchanging, name, _stamp(Path(name).stat()))) for name in _matching(self._path)]
        return Parcel(files=files, together=True, drained=True)


def _matching(path: Path) -> list[str]:
    # The folders that exist are taken as they are spelled, whatever brackets their names have.
    root = next(each for each in (path, *path.parents) if each.exists())
    found = [root] if root == path else [root / name for name in glob.glob(str(path.relative_to(root)), root_dir=root)]  # noqa: PTH207
    if names := sorted((str(each) for each in found if each.is_file()), key=in_counting_order):
        return names
    raise InputError(f"there is no file {path}. Check `path`, which starts at the folder of intakt.yaml.")


@contextmanager
def _unchanging(name: str, stamp: str) -> Iterator[IO[bytes]]:
    with Path(name).open("rb") as stream:
        yield stream
        if _stamp(os.fstat(stream.fileno())) != stamp:
            raise FileChangedError(f"{name} changed while it was read. Try again once it is whole.")


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ino}"
