"""Completes the readings of format 10, which did not name every decision, so that today's readers repeat them."""

import json
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from intakt.archive.archive import Archive
from intakt.parse.skip_list import list_key
from intakt.queue.jobs import Delivery
from intakt.schema.options import Options

_FORMAT_10 = {
    "quotes": "double",
    "unnamed_column": "none",
    "partition_folders": "ignore",
    "code_formats": [],
    "ignores_mark": True,
}
_EXTRA_ROWS = ("units_row", "second_header", "totals_row", "footnote")


def completed(write: dict[str, Any]) -> dict[str, Any]:
    """A copy of a write's journal entry, in which every reading is complete."""

    def complete(part: Any, name: str) -> Any:
        if name == "readings":
            missing = _FORMAT_10 | {"extra_rows_listed_by": write["write"]["id"]}
            return {id_: options if "extra_rows" in options else options | missing for id_, options in part.items()}
        if name == "sources":
            return {step: complete(each, "source") if each.get("plan") else each for step, each in part.items()}
        if name in ("amended", "runs"):
            return [complete(each, "contribution") for each in part]
        if name in ("write entry", "contribution", "pipeline", "source"):
            return {key: complete(each, key) for key, each in part.items()}
        return part

    return dict(complete(write, "write entry"))


def with_extra_rows(archive: Archive, delivery: Delivery, options: Options) -> Options:
    """In format 10, only a delivery's list of skips says which rows were taken for no records."""
    if options.extra_rows_listed_by is None:
        return options
    rows = {}
    with (
        suppress(FileNotFoundError),
        archive.store.open(list_key(archive, delivery, options.extra_rows_listed_by)) as lines,
    ):
        rows = {skip["position"]: skip["reason"] for skip in map(json.loads, lines) if skip["reason"] in _EXTRA_ROWS}
    return replace(options, extra_rows=rows, extra_rows_listed_by=None)
