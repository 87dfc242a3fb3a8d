"""Whether one archived file is the beginning of another."""

import hashlib
import re
from typing import NamedTuple, Protocol

from intakt.archive.archive import Archive
from intakt.errors import IntaktError
from intakt.limits import MIB

_LINE_END = re.compile(rb"[\r\n]")
OPENING_BYTES = MIB
LONG_BYTES = 8 * OPENING_BYTES  # above it, comparing two openings costs less than hashing the whole of the shorter


class Archived(Protocol):
    @property
    def sha256(self) -> str: ...

    @property
    def size(self) -> int: ...


class Seam(NamedTuple):
    """Where the shorter file ends in the longer."""

    is_between_lines: bool
    is_in_last_line: bool


def seam(archive: Archive, shorter: Archived, longer: Archived) -> Seam | None:
    """None unless the longer file starts with all of the shorter."""
    if not 0 < shorter.size < longer.size:
        return None
    is_long = shorter.size > LONG_BYTES and not archive.redaction(shorter.sha256)
    if is_long and _open_differently(archive, shorter.sha256, longer.sha256):
        return None
    digest, last, left = hashlib.sha256(), b"", shorter.size
    try:
        with archive.open(longer.sha256) as stream:
            while left and (chunk := stream.read(min(left, MIB))):
                digest.update(chunk)
                left, last = left - len(chunk), chunk[-1:]
            rest = stream.read(MIB)
    except IntaktError as error:
        if error.retryable:
            raise
        return None  # a file that is lost must not stop its successors
    if digest.hexdigest() != shorter.sha256:
        return None
    is_between_lines = bool(_LINE_END.search(last + rest[:1]))
    return Seam(
        is_between_lines, not (is_between_lines or _LINE_END.search(rest.rstrip(b"\r\n\0")) or len(rest) == MIB)
    )


def _open_differently(archive: Archive, one: str, other: str) -> bool:
    try:
        with archive.open(one) as first, archive.open(other) as second:
            return first.read(OPENING_BYTES) != second.read(OPENING_BYTES)
    except IntaktError:  # the earlier file may be lost or in cold storage, and its hash still tells
        return False
