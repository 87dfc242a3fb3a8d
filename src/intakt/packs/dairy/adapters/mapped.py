"""The adapter of any table that a mapping describes."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from intakt import UsageError
from intakt.packs.dairy import model
from intakt.packs.dairy.mapping.parsing import parse_mapping
from intakt.packs.dairy.mapping.spec import Mapping
from intakt.plugin import Adapter, Batch, DatasetSpec, Options, Reading, Records


class Mapped(Adapter):
    version = "2"
    renewed_verdicts = ("first_pass", "second_pass", "known_milkings")
    tells_age = True
    shipped: str | None = None
    """The name of its file in `mappings`. The option `mapping_file` takes its place."""

    def option_names(self, options: Options) -> list[str]:
        return [*model.OPTIONS, *self._mapping(options).options, "mapping", "export_version", "unused"]

    def datasets(self, into: str | None, options: Options) -> dict[str, DatasetSpec]:
        return model.datasets(*self._mapping(options).datasets)

    def adapt(self, batches: Iterator[Batch], reading: Reading) -> Iterator[Records]:
        from intakt.packs.dairy.mapping.export import published

        return published(self._mapping(reading.options), batches, reading)

    def _mapping(self, options: Options) -> Mapping:
        if "mapping" in options.extra:
            return parse_mapping(options.extra["mapping"])
        if self.shipped is None:
            raise UsageError("dairy.mapped needs a mapping. Give --option mapping_file=FILE.")
        return parse_mapping(_shipped(self.shipped))


@cache
def _shipped(name: str) -> str:
    return files("intakt.packs.dairy").joinpath("mappings", f"{name}.yaml").read_text("utf-8")
