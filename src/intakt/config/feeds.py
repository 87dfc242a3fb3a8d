"""The `feeds:` of `intakt.yaml`."""

from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from intakt import registry
from intakt.config.settings import converted, stated
from intakt.errors import UsageError
from intakt.schema.names import label
from intakt.sources.base import Source


class FeedSpec(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    source: Any
    """A `Source`, once it is read."""
    into: str | None = None
    adapter: str | None = None
    tenant: str | None = None
    options: dict[str, str | None] = field(default_factory=dict)
    stalled_after_seconds: Annotated[float, Meta(gt=0, le=1e9)] = 60
    expected_every_seconds: Annotated[float, Meta(gt=0, le=1e9)] = 86400
    """For a feed that a scheduler runs with `--once`."""


def feed_specs(written: Any, folder: Path) -> dict[str, FeedSpec]:
    if not isinstance(written, dict):
        raise UsageError("`feeds` must map each feed's name to its settings.")
    return {label("feed", name): _feed(block, f"feed {name}: ", folder) for name, block in written.items()}


def source_of(written: Any, where: str, folder: Path) -> Source:
    types = sorted(registry.installed("source"))
    settings = dict(stated(written)) if isinstance(written, dict) else {}
    if (type_ := settings.pop("type", None)) not in types:
        raise UsageError(f"{where}`source` needs a `type`, which is one of: {', '.join(types)}.")
    try:
        kind: type[Source] = registry.require("source", type_).load()
    except ImportError as error:
        raise UsageError(f"{where}the source {type_!r} cannot be imported: {error}. Install what it needs.") from None
    return converted(settings, kind, f"{where}source: ", "sources", folder)


def _feed(written: Any, where: str, folder: Path) -> FeedSpec:
    spec = converted(stated(written), FeedSpec, where, "sources")
    if not (spec.into or spec.adapter):
        raise UsageError(f"{where}name its dataset with `into`, or an adapter with `adapter`.")
    options = {
        name: str(folder / Path(value).expanduser()) if value and name.endswith(("_file", "-file")) else value
        for name, value in spec.options.items()
    }
    return replace(spec, source=source_of(spec.source, where, folder), options=options)
