"""Opens an archived file for reading, whether it is whole or was redacted."""

from functools import partial

from intakt.archive.archive import Archive
from intakt.formats.base import Content, Format


def opened(archive: Archive, sha256: str, dataset: str | None) -> tuple[Content, Format | None]:
    """With the format to read it in, if that is not the file's own. `dataset` is the main one that it is read for."""
    if not (redaction := archive.redaction(sha256)):
        return Content(partial(archive.open, sha256)), None
    from intakt.formats.stand_in import StandIn

    return Content(partial(archive.open_redacted, sha256)), StandIn(dataset) if redaction.is_stand_in else None
