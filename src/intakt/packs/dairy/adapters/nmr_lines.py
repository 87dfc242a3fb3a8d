"""The lines of an NMR Datastream file, damaged ones too: what follows a damaged line depends on it."""

from collections.abc import Iterator
from typing import Any

from intakt import InputError
from intakt.plugin import Batch, Content, Format, Reading, batches_of, lines_of

LONGEST_LINE = 100_000
END_OF_FILE = "\x1a"  # DOS programs leave one behind


class NmrLines(Format):
    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        return batches_of(_lines(content, reading), reading)

    def describe(self, position: int) -> str:
        return f"line {position}"

    def original(self, content: Content, reading: Reading, position: int) -> str | None:
        return next((row["line"] for number, row, _ in _lines(content, reading) if number == position), None)


def _lines(content: Content, reading: Reading) -> Iterator[tuple[int, dict[str, Any], int]]:
    # A byte that is no text fails its line's checksum, and costs only that line.
    for number, written in enumerate(lines_of(content, reading.options, errors="replace"), start=1):
        if len(written) >= LONGEST_LINE:
            raise InputError(f"line {number} is far longer than Datastream's 76 characters. Check the file.")
        if line := written.rstrip().removesuffix(END_OF_FILE).replace("\0", "\ufffd"):
            yield number, {"line": line}, len(line)
