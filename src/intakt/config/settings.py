"""Turns a block of `intakt.yaml` into its struct, or says what is wrong with it."""

from collections.abc import Iterator
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Struct

from intakt.errors import UsageError
from intakt.secret_values import Secret
from intakt.sources.http.settings import Dependent, Incremental, OAuth
from intakt.sources.tls import Tls

_YAML_WORDS = {
    " | null": "",
    "Object contains unknown field": "there is no setting",
    "`object`": "a mapping",
    "`array`": "a list",
    "`str | array`": "text or a list",
    "`str`": "text",
    "Object missing required field": "it needs the setting",
    "`float`": "a number",
    "`int`": "a whole number",
    "`bool`": "true or false",
}
Settings = TypeVar("Settings", bound=Struct)


def stated(written: Any) -> Any:
    """A setting with no value is left out."""
    if isinstance(written, dict):
        return {part: value for part, value in written.items() if value is not None}
    return {} if written is None else written


def converted(
    written: Any, kind: type[Settings], where: str, page: str = "datasets", folder: Path = Path()
) -> Settings:
    """`page` is the manual's, and `folder` is where a relative path starts."""

    def path(type_: type, value: Any) -> Path:
        if type_ is not Path or not isinstance(value, str):
            raise TypeError("Expected a path")
        return folder / Path(value).expanduser()

    try:
        return msgspec.convert(_checked(written, kind, where), kind, strict=False, dec_hook=path)
    except msgspec.ValidationError as error:
        problem, _, setting = str(error).partition(" - at `$.")
        for ours, theirs in _YAML_WORDS.items():
            problem = problem.replace(ours, theirs)
        about = f"`{setting} is wrong: " if setting else ""
        problem = problem[0].lower() + problem[1:].removesuffix(".")
        raise UsageError(f"{where}{about}{problem}. See docs/reference/{page}.md.") from None


def _checked(written: Any, kind: type[Struct], where: str) -> Any:
    if not isinstance(written, dict):
        return written
    settings = {setting.encode_name: setting.type for setting in msgspec.structs.fields(kind)}
    for name in written:
        if name not in settings:
            raise UsageError(f"{where}there is no setting `{name}`. Choose from: {', '.join(settings)}.")
    return {name: _value(value, list(_alternatives(settings[name])), name, where) for name, value in written.items()}


def _value(value: Any, types: list[Any], name: str, where: str) -> Any:
    choices = [str(choice) for type_ in types if get_origin(type_) is Literal for choice in get_args(type_)]
    if choices and value not in choices:
        raise UsageError(f"{where}`{name}` cannot be {value!r}. Choose from: {', '.join(choices)}.")
    if Secret in types and str not in types and not isinstance(value, dict):
        raise UsageError(f"{where}`{name}` is a secret. Write {{env: NAME}} or {{file: PATH}} in its place.")
    if Tls in types and isinstance(value, str):
        return {"true": {}, "false": None}.get(value.lower(), value)
    if inner := next((type_ for type_ in types if type_ in (Tls, OAuth, Incremental)), None):
        return _checked(stated(value), inner, f"{where}{name}: ")
    if name == "dependent" and isinstance(value, dict):
        return {
            field: _checked({"url": each} if isinstance(each, str) else stated(each), Dependent, f"{where}{field}: ")
            for field, each in value.items()
        }
    if isinstance(value, str) and str not in types and any(get_origin(type_) in (list, tuple) for type_ in types):
        return [value]
    return value


def _alternatives(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) in (Union, UnionType):
        for part in get_args(annotation):
            yield from _alternatives(part)
    elif get_origin(annotation) is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    else:
        yield annotation
