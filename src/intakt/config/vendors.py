"""The `vendors:` of `intakt.yaml`."""

from pathlib import Path
from typing import Any

from intakt import registry
from intakt.config.settings import converted, stated
from intakt.errors import UsageError
from intakt.schema.names import label
from intakt.sources.vendors.base import Puller


def vendor_specs(written: Any, folder: Path) -> dict[str, Puller]:
    if not isinstance(written, dict):
        raise UsageError("`vendors` must map each vendor's name to its settings.")
    return {label("vendor", name): _puller(block, f"vendor {name}: ", folder) for name, block in written.items()}


def _puller(written: Any, where: str, folder: Path) -> Puller:
    types = sorted(registry.installed("puller"))
    settings = dict(stated(written)) if isinstance(written, dict) else {}
    if (type_ := settings.pop("type", None)) not in types:
        raise UsageError(f"{where}it needs a `type`, which is one of: {', '.join(types)}.")
    try:
        kind: type[Puller] = registry.require("puller", type_).load()
    except ImportError as error:
        raise UsageError(f"{where}the puller {type_!r} cannot be imported: {error}. Install what it needs.") from None
    return converted(settings, kind, where, "pullers", folder)
