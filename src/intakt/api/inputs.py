"""What a caller may hand to `load`: paths, globs, standard input, addresses, streams, bytes, tables and records."""

import glob
import io
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from intakt.db.failures import translate_errors
from intakt.errors import InputError, UsageError
from intakt.intake.file_names import with_series_in_order
from intakt.schema.names import storable

RECORDS_SUFFIX = ".records"


@dataclass(frozen=True)
class Input:
    label: str
    """How the caller named it."""
    name: str
    """Its name in the feed. For a file this is its whole path, since two folders' `data.csv` are two files."""
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    """Gives a seekable stream."""
    modified: float | None = None
    """A file's time of modification, unless a person chose its place among the inputs."""
    encoding: str | None = None
    """As its server states it."""
    has_records: bool = False


def inputs_of(sources: Any, name: str | None) -> list[Input]:
    """Fail for a missing file before any is loaded."""
    found = _inputs(sources)
    if name is not None and len(found) > 1:
        raise UsageError("--name names one delivery, so give one file with it.")
    labels = [one.label for one in found]
    # Files in the order of a glob were not put so by anybody, and their names may well say otherwise.
    if len(found) > 1 and labels in (sorted(set(labels)), sorted(set(labels), key=_as_a_shell_sorts)):
        by_label = dict(zip(labels, found, strict=True))
        found = [by_label[label] for label in with_series_in_order(labels)]
    elif len(found) > 1:
        found = [replace(one, modified=None) for one in found]
    if name is None:
        return found
    return [replace(found[0], name=name + RECORDS_SUFFIX * found[0].has_records)]


def _inputs(sources: Any) -> list[Input]:
    if _is_source(sources) or not isinstance(sources, Iterable):
        return _expand(sources)
    items = iter([sources] if isinstance(sources, Mapping) or hasattr(sources, "model_dump") else sources)
    first = list(islice(items, 1))
    if first and _is_source(first[0]) and (isinstance(sources, list | tuple) or not hasattr(first[0], "to_pylist")):
        return [one for source in chain(first, items) for one in _expand(source)]
    from intakt.api.records import as_file

    description = getattr(sources, "description", None) if hasattr(sources, "fetchone") else None
    # Here and now, so that no session waits on the caller's code, and what that raises reaches the caller as it is.
    opener = partial(closing, as_file(chain(first, items), description))
    return [Input("records", f"python{RECORDS_SUFFIX}", opener, has_records=True)]


def _is_source(source: Any) -> bool:
    is_stream = callable(getattr(source, "read", None))
    return isinstance(source, str | os.PathLike | bytes) or is_stream or hasattr(source, "__arrow_c_stream__")


def _as_a_shell_sorts(path: str) -> str:
    return "".join(filter(str.isalnum, path)).lower()


@translate_errors()
def _expand(source: Any) -> list[Input]:
    if isinstance(source, str) and source == "-":
        if sys.stdin is None:
            raise InputError("standard input is closed. Pipe a file in, or name it.")
        return [Input("-", "stdin", partial(_copied, sys.stdin.buffer))]
    if isinstance(source, str) and re.match(r"(?:https?|s3)://", source):
        from intakt.api.addresses import inputs_at

        return [Input(*each) for each in inputs_at(source)]
    if isinstance(source, str | os.PathLike):
        return [_file(path) for path in _paths(os.fspath(source))]
    if isinstance(source, bytes):
        return [Input("bytes", "bytes", partial(io.BytesIO, source))]
    if hasattr(source, "__arrow_c_stream__"):
        return [Input("table", "table.parquet", partial(_as_parquet, source))]
    if hasattr(source, "read") and not isinstance(source, io.TextIOBase):
        return [Input("stream", "stream", partial(_copied, source))]
    raise UsageError(
        f"cannot load a {type(source).__name__}. Give a path, bytes, a binary stream, a data frame or records."
    )


def _paths(pattern: str) -> list[str]:
    if Path(pattern).is_dir():
        raise InputError(f"{storable(pattern)} is a folder. Name its files, as in '{storable(pattern)}/*.csv'.")
    if Path(pattern).exists():
        return [pattern]
    if matches := sorted(path for path in glob.glob(pattern, recursive=True) if Path(path).is_file()):  # noqa: PTH207
        return matches
    raise InputError(f"there is no file {storable(pattern)}. Check the path.")


def _file(path: str) -> Input:
    return Input(storable(path), os.path.abspath(path), partial(_opened, path), Path(path).stat().st_mtime)  # noqa: PTH100


@contextmanager
def _opened(path: str) -> Iterator[IO[bytes]]:
    with Path(path).open("rb") as file:
        if file.seekable():
            yield file
        else:
            with _copied(file) as copy:
                yield copy


@contextmanager
def _copied(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        yield copy


@contextmanager
def _as_parquet(table: Any) -> Iterator[IO[bytes]]:
    """A table needs raw bytes too, to be replayed from."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with tempfile.TemporaryFile() as copy:
        try:
            batches = pa.RecordBatchReader.from_stream(_with_named_index(table))
            with pq.ParquetWriter(copy, batches.schema.remove_metadata()) as writer:
                for batch in batches:
                    writer.write_batch(batch)
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
            raise InputError(
                f"the table has no Arrow form: {error}. Give each column a name of its own and one type."
            ) from None
        yield copy


def _with_named_index(table: Any) -> Any:
    """pandas leaves an index of evenly spaced numbers out of the Arrow columns, even one that was the user's key."""
    pandas = sys.modules.get("pandas")
    if not (pandas and isinstance(table, pandas.DataFrame)):
        return table
    named = [name for name in table.index.names if name is not None and name not in table.columns]
    return table.reset_index(level=named).reset_index(drop=True)
