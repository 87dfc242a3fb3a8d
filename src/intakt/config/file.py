"""Reads `intakt.yaml`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct, field

from intakt.errors import UsageError
from intakt.schema.names import dataset_name
from intakt.schema.spec import Column, DatasetSpec, checked
from intakt.yaml_text import read_yaml

# What reads a file is imported once there is one. It brings the sources' settings, which a plain load never needs.
if TYPE_CHECKING:
    from intakt.config.feeds import FeedSpec
else:
    FeedSpec = Any

DEFAULT_PATH = Path("intakt.yaml")


class Config(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    datasets: dict[str, DatasetSpec] = field(default_factory=dict)
    feeds: dict[str, FeedSpec] = field(default_factory=dict)
    pipelines: dict[str, Any] | None = None
    """As written. They are checked when one is needed, so that a missing script stops no load."""
    vendors: dict[str, Any] = field(default_factory=dict)
    """Each a `Puller`."""


def read_config(path: Path | None) -> Config:
    """The file at `path`, or else `intakt.yaml` in the working folder if there is one."""
    if path is None and not DEFAULT_PATH.exists():
        return Config()
    from intakt.config.feeds import feed_specs
    from intakt.config.settings import converted
    from intakt.config.vendors import vendor_specs

    path = path or DEFAULT_PATH
    try:
        document = mapping_in(path)
        datasets = document.pop("datasets", None) or {}
        if not isinstance(datasets, dict):
            raise UsageError("`datasets` must map each dataset's name to its declaration.")
        feeds = feed_specs(document.pop("feeds", None) or {}, path.absolute().parent, document.pop("apis", None))
        vendors = vendor_specs(document.pop("vendors", None) or {}, path.absolute().parent)
        config = converted(document, Config, "")
        config.vendors.update(vendors)
        config.feeds.update(feeds)
        for written, spec in datasets.items():
            if (name := dataset_name(written)) in config.datasets:
                raise UsageError(f"dataset {name} is declared twice, since capitals do not count. Keep one.")
            config.datasets[name] = dataset_spec(written, spec)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Check the path.") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return config


def mapping_in(path: Path) -> dict[str, Any]:
    document = read_yaml(path.read_bytes()) or {}
    if not isinstance(document, dict):
        raise UsageError("it must hold a mapping, such as `datasets:`.")
    return document


def dataset_spec(name: str, written: Any) -> DatasetSpec:
    from intakt.config.settings import converted, stated

    where = f"dataset {name}: "
    if isinstance(written := stated(written), dict):
        if isinstance(key := written.get("key"), str):  # as on the command line
            written["key"] = [part.strip() for part in key.split(",")]
        written |= {
            name: [written[name]]
            for name in ("ignore", "delete_values", "spread")
            if isinstance(written.get(name), str)
        }
        if isinstance(columns := written.get("columns"), dict):
            written["columns"] = {name: _column(c, f"{where}column {name}: ") for name, c in columns.items()}
    return checked(name, converted(written, DatasetSpec, where))


def _column(written: Any, where: str) -> Column:
    from intakt.config.settings import converted, stated

    if isinstance(written, str):  # `kg: numeric` is short for `kg: {type: numeric}`
        return Column(type=written)
    if isinstance(written := stated(written), dict) and str(written.get("required")).lower() in ("yes", "no"):
        written["required"] = written["required"].lower() == "yes"
    return converted(written, Column, where)
