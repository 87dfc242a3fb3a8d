"""The `steps:` of a pipeline."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from intakt import registry
from intakt.config.feeds import source_of
from intakt.config.file import dataset_spec
from intakt.config.pipeline_yaml import Place, PlacedError, Written
from intakt.config.settings import converted, stated
from intakt.errors import UsageError
from intakt.runtime.pipelines.file_source import Files
from intakt.schema.names import dataset_name, is_column_name
from intakt.schema.options import parse_options
from intakt.schema.spec import FEED, DatasetSpec
from intakt.sources.base import Source
from intakt.transform.pipelines import scripts
from intakt.transform.pipelines.recipe import Assertions, Geometry, Ids, Plugin, Reading, Script, Stage, TargetStage

PAGE = "pipelines"


class _Settings(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    source: Any = None
    options: dict[str, str | None] = field(default_factory=dict)
    columns: dict[str, Any] = field(default_factory=dict)
    other_fields: Literal["keep", "ignore"] = "keep"
    sql: str | None = None
    plugin: str | None = None
    needs: tuple[str, ...] = ()
    parameters: dict[str, str | None] = field(default_factory=dict)
    assertions: Any = None
    ids: Any = None
    into: str | None = None
    geometry: Any = None


class Steps:
    def __init__(self, pipeline: str, parameters: Mapping[str, str | None], datasets: Mapping[str, Written]) -> None:
        self._pipeline, self._parameters, self._datasets = pipeline, parameters, datasets
        self.sources: dict[str, Source] = {}
        self.source_types: dict[str, str] = {}

    def stage(self, name: str, written: Written) -> Stage:
        self._written, self._about = written, f"pipeline {self._pipeline}, step {name}: "
        with self._blamed():
            settings = converted(stated(written.value), _Settings, "", PAGE)
            _check_kind(name, settings)
        parameters = stated({**self._parameters, **settings.parameters})
        ids = self._ids(settings)
        return Stage(
            name=name,
            needs=settings.needs,
            reading=self._reading(name, settings) if settings.source else None,
            script=self._script(settings.sql, parameters) if settings.sql else None,
            plugin=self._plugin(settings.plugin) if settings.plugin else None,
            parameters=parameters,
            assertions=self._assertions(settings, parameters),
            ids=ids,
            target=self._target(settings, ids),
        )

    def _blamed(self, *keys: str) -> Any:
        return self._written.blamed(*keys, about=self._about)

    def _folder(self, *keys: str) -> Path:
        return self._written.place(*keys).file.absolute().parent

    def _reading(self, name: str, settings: _Settings) -> Reading:
        with self._blamed("source"):
            source = self.sources[name] = _source(settings.source, self._folder("source"))
            if source.gives_messages:
                raise UsageError("a stream is never whole. Give it a feed, and read that feed's dataset in a script.")
            if source.gives_tables:
                raise UsageError(
                    "a replica has many tables. Give it a feed, and read that feed's datasets in a script."
                )
        self.source_types[name] = settings.source["type"]
        with self._blamed("options"):
            given = {
                key: self._folder("options", key) / value if value and key.endswith(("_file", "-file")) else value
                for key, value in settings.options.items()
            }
            options = parse_options({**source.options(), **{key: v and str(v) for key, v in given.items()}})
            if options.format:
                registry.require("format", options.format)
        with self._blamed("columns"):
            spec = dataset_spec(name, {"columns": stated(settings.columns)})
        return Reading(options, spec, only_declared=settings.other_fields == "ignore")

    def _script(self, name: str, parameters: Mapping[str, str]) -> Script:
        file = self._written.place("sql").file.parent / Path(name).expanduser()
        with self._blamed("sql"):
            try:
                text = file.read_text(encoding="utf-8-sig")
            except OSError as error:
                raise UsageError(f"the script {file} cannot be read: {error.strerror}. Check the path.") from None
            except UnicodeError:
                text = "\0"
            if "\0" in text:
                raise UsageError(f"the script {file} is not UTF-8 text. Save it as that.")
        for line, fault in scripts.faults(text, parameters):
            raise PlacedError(Place(file, line), f"{self._about}{fault}")
        return Script(name, text)

    def _plugin(self, name: str) -> Plugin:
        with self._blamed("plugin"):
            registry.require("transform", name)
        return Plugin(name, "")

    def _assertions(self, settings: _Settings, parameters: Mapping[str, str]) -> Assertions:
        with self._blamed("assertions"):
            asserted = converted(stated(settings.assertions), Assertions, "", PAGE)
            for text in (*asserted.each, *asserted.none):
                if len(scripts.statements(text)) != 1:
                    raise UsageError(f"{text!r} must be one condition, or one query.")
                for _, fault in scripts.faults(text, parameters):
                    raise UsageError(fault)
        return asserted

    def _ids(self, settings: _Settings) -> Ids | None:
        if settings.ids is None:
            return None
        with self._blamed("ids"):
            ids = converted(stated(settings.ids), Ids, "", PAGE)
            if not (ids.registry or settings.into):
                raise UsageError("`ids` needs a `registry` where the step has no `into`.")
            if not ids.source or not is_column_name(ids.column):
                raise UsageError("`ids` needs columns in `from`, and a `column` in snake_case.")
            return replace(ids, registry=dataset_name(ids.registry or f"{settings.into}_ids"))

    def _target(self, settings: _Settings, ids: Ids | None) -> TargetStage | None:
        with self._blamed("geometry"):
            geometry = settings.geometry and converted(stated(settings.geometry), Geometry, "", PAGE)
            if geometry and not settings.into:
                raise UsageError("`geometry` is for a step with `into`.")
        if settings.into is None:
            return None
        with self._blamed("into"):
            name, spec = dataset_name(settings.into), DatasetSpec()
            dataset_name(f"{name}_skips")
        if declared := self._datasets.get(name):
            with declared.blamed():
                spec = _suitable(name, dataset_spec(name, declared.value))
        key = spec.key or (ids.source if ids else ())
        keeps_all = spec.on_remove == "retire" or bool(ids and spec.on_remove is None)
        spec = replace(spec, key=key, mode=spec.mode or "snapshot", on_remove="retire" if key else spec.on_remove)
        return TargetStage(dataset=name, spec=spec, prunes=bool(key) and not keeps_all, geometry=geometry or None)


def _source(written: Any, folder: Path) -> Source:
    types = ["file", *sorted(registry.installed("source"))]
    settings = dict(stated(written)) if isinstance(written, dict) else {}
    if (type_ := settings.pop("type", None)) not in types:
        raise UsageError(f"`source` needs a `type`, which is one of: {', '.join(types)}.")
    return converted(settings, Files, "source: ", PAGE, folder) if type_ == "file" else source_of(written, "", folder)


def _check_kind(name: str, settings: _Settings) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,62}", name):
        raise UsageError("a step's name is its table's. Use lower-case letters, digits and _.")
    if sum(map(bool, (settings.source, settings.sql, settings.plugin))) != 1:
        raise UsageError("it needs exactly one of source, sql and plugin. See docs/reference/pipelines.md.")
    if settings.source and settings.needs:
        raise UsageError("a source reads no other step. Leave `needs` out.")
    for part in ("options", "columns") if not settings.source else ():
        if getattr(settings, part):
            raise UsageError(f"`{part}` is for a step with a source. A target is declared under datasets.")


def _suitable(name: str, spec: DatasetSpec) -> DatasetSpec:
    unsuitable = {
        "append mode": spec.mode == "append",
        "a version column": spec.version,
        "batches": spec.batched,
        "partitions": spec.partition,
        "a mask, which belongs under its source's `columns`": spec.masks,
        f"{FEED} in its key": FEED in (spec.key or ()),
        "`new_fields`, `ignore` or `record_len`": spec.new_fields != "evolve" or spec.ignore or spec.record_len,
        "a column with a source, path or constant": any(c.is_derived or c.source for c in spec.columns.values()),
    }
    for what in (what for what, is_there in unsuitable.items() if is_there):
        raise UsageError(f"{name} is a pipeline's target, so it cannot have {what}. Do that in a step.")
    return spec
