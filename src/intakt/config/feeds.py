"""The `feeds:` of `intakt.yaml`."""

from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from intakt import registry
from intakt.config.apis import with_api
from intakt.config.settings import converted, stated
from intakt.errors import UsageError
from intakt.intake.instructions import REPLICA
from intakt.schema.names import dataset_name, label
from intakt.sources.base import Source

SCHEMA_BYTES = 40  # a dataset's whole name has at most 63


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


def feed_specs(written: Any, folder: Path, apis: Any = None) -> dict[str, FeedSpec]:
    if not isinstance(written, dict):
        raise UsageError("`feeds` must map each feed's name to its settings.")
    return {label("feed", name): _feed(block, f"feed {name}: ", folder, apis) for name, block in written.items()}


def source_of(written: Any, where: str, folder: Path) -> Source:
    types = sorted(registry.installed("source"))
    settings = dict(stated(written)) if isinstance(written, dict) else {}
    if (type_ := settings.pop("type", None)) not in types:
        raise UsageError(f"{where}`source` needs a `type`, which is one of: {', '.join(types)}.")
    try:
        kind: type[Source] = registry.require("source", type_).load()
    except ImportError as error:
        raise UsageError(f"{where}the source {type_!r} cannot be imported: {error}. Install what it needs.") from None
    if "working_folder" in kind.__struct_fields__:
        settings.setdefault("working_folder", ".")
    return converted(settings, kind, f"{where}source: ", "sources", folder)


def _feed(written: Any, where: str, folder: Path, apis: Any) -> FeedSpec:
    spec = converted(stated(written), FeedSpec, where, "sources")
    if not (spec.into or spec.adapter):
        raise UsageError(f"{where}name its dataset with `into`, or an adapter with `adapter`.")
    options = {
        name: str(folder / Path(value).expanduser()) if value and name.endswith(("_file", "-file")) else value
        for name, value in spec.options.items()
    }
    spec = replace(spec, source=source_of(with_api(spec.source, apis, where), where, folder), options=options)
    if spec.source.gives_tables or spec.source.gives_streams:
        _check_schema(spec, where)
    return _as_replica(spec, where) if spec.source.gives_tables else spec


def _check_schema(spec: FeedSpec, where: str) -> None:
    if not spec.into or "." in spec.into or len(spec.into.encode()) > SCHEMA_BYTES:
        raise UsageError(f"{where}its `into` names a schema, such as shop, in at most {SCHEMA_BYTES} bytes.")
    dataset_name(f"{spec.into}.table")
    if spec.adapter and spec.source.gives_streams:
        raise UsageError(f"{where}each of its streams has a dataset of its own. Leave out `adapter`.")


def _as_replica(spec: FeedSpec, where: str) -> FeedSpec:
    if spec.adapter or spec.options:
        raise UsageError(f"{where}a replica takes its source's values as they are. Leave out `adapter` and `options`.")
    return replace(spec, adapter=REPLICA)
