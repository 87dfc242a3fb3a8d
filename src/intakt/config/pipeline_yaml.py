"""Pipelines' settings as they are written, laid over those of the ready pipelines that they use, with their lines."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from intakt import registry
from intakt.config.file import mapping_in
from intakt.errors import UsageError
from intakt.yaml_text import Keys, lines_of_keys

FILLINGS = ("source", "path", "constant", "from_file_name")


class Place(NamedTuple):
    file: Path
    line: int


class PlacedError(UsageError):
    def __init__(self, place: Place, text: str) -> None:
        super().__init__(f"{place.file}, line {place.line}: {text}")


@dataclass(frozen=True)
class Written:
    value: Any
    places: dict[Keys, Place]

    @classmethod
    def read(cls, file: Path) -> "Written":
        try:
            value, lines = mapping_in(file), lines_of_keys(file.read_bytes())
        except OSError as error:
            raise UsageError(f"cannot read {file}: {error.strerror}. Check the path.") from None
        except UsageError as error:
            raise UsageError(f"{file}: {error}") from None
        return cls(value, {keys: Place(file, line) for keys, line in ({(): 1} | lines).items()})

    def part(self, *keys: str) -> "Written":
        value = self.value
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        within = {path[len(keys) :]: place for path, place in self.places.items() if path[: len(keys)] == keys}
        return Written(value, {(): self.place(*keys), **within})

    def place(self, *keys: str) -> Place:
        """Of the setting, or of the nearest block around it."""
        return self.places.get(keys) or self.place(*keys[:-1])

    def over(self, below: "Written") -> "Written":
        return Written(_overlaid(below.value, self.value, ()), below.places | self.places)

    @contextmanager
    def blamed(self, *keys: str, about: str = "") -> Iterator[None]:
        try:
            yield
        except PlacedError:
            raise
        except UsageError as error:
            named = (path for path in self.places if path[:-1] == keys and path and f"`{path[-1]}`" in str(error))
            raise PlacedError(self.place(*next(named, keys)), f"{about}{error}") from None


def with_ready(written: Written, used: Keys = ()) -> Written:
    if not isinstance(written.value, dict) or (name := written.value.get("use")) is None:
        return written
    pack, _, stem = str(name).rpartition(".")
    file = _ready_files(pack).get(stem)
    if file is None or name in used:
        known = ", ".join(ready_names()) or "(none is installed)"
        cause = f"{name} uses itself" if file else f"there is no ready pipeline {name}"
        raise PlacedError(written.place("use"), f"{cause}. Choose from: {known}.")
    return written.over(with_ready(Written.read(file), (*used, name)))


def ready_names() -> list[str]:
    stems = ((pack, stem) for pack in registry.installed("pipeline") for stem in _ready_files(pack))
    return sorted(f"{pack}.{stem}" for pack, stem in stems if not stem.startswith("_"))


def _ready_files(pack: str) -> dict[str, Path]:
    point = registry.installed("pipeline").get(pack)
    return {file.stem: file for file in Path(str(files(point.module))).glob("*.yaml")} if point else {}


def _overlaid(below: Any, above: Any, keys: Keys) -> Any:
    if keys[-2:-1] == ("columns",):
        below, above = ({"type": each} if isinstance(each, str) else each for each in (below, above))
        if isinstance(below, dict) and isinstance(above, dict) and above.keys() & FILLINGS:
            below = {part: value for part, value in below.items() if part not in FILLINGS}
    is_source = len(keys) == 3 and keys[::2] == ("steps", "source")
    if is_source or not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: _overlaid(below.get(key), value, (*keys, key)) for key, value in above.items()}
