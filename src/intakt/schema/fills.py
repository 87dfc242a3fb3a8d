"""Columns whose one value for a whole delivery comes from a constant or from its name."""

import re

from intakt.compression import SUFFIXES
from intakt.errors import InputError
from intakt.schema.spec import DatasetSpec

_PACKED_OR_ROTATED = re.compile(rf"(?:[._-][0-9][0-9._-]*)?(?:\.(?:{SUFFIXES}))?$")


def filled_values(spec: DatasetSpec, delivery_name: str) -> dict[str, str | None]:
    file_name = re.split(r"[/\\]", delivery_name)[-1]
    values: dict[str, str | None] = {}
    for name, column in spec.columns.items():
        if column.constant is not None:
            values[name] = column.constant
        elif column.from_file_name is not None:
            found = re.search(column.from_file_name, file_name)
            found = found or re.search(column.from_file_name, _PACKED_OR_ROTATED.sub("", file_name))
            if not found:
                raise InputError(
                    f"column {name} comes from the file's name, but {file_name!r} does not match "
                    f"{column.from_file_name!r}. Rename the file, give --name, or mend the pattern."
                )
            values[name] = found[1 if found.re.groups else 0]
    return values
