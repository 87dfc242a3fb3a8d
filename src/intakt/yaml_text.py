"""Reads YAML with every scalar left as text, so that `no` is not false and `1.10` is not 1.1."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from intakt.errors import UsageError

if TYPE_CHECKING:
    import yaml

DEEPEST, MOST_NODES = 20, 1_000_000
_JSON_WORD = r"true|false|null|-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]+)?"
Keys = tuple[str, ...]


def read_yaml(text: str | bytes, *, nulls: bool = True, most_nodes: int = MOST_NODES) -> Any:
    """With `nulls`, a key's unquoted `null`, `~` or nothing is None. Raise UsageError if the text is wrong.

    A request's `body` and a tap's `config` are JSON, so there a number, `true` or `false` without quotes has its type.
    """
    return _value(_root(text, most_nodes), nulls, ())


def lines_of_keys(text: str | bytes) -> dict[Keys, int]:
    """The line of each setting, by the keys that lead to it."""
    return dict(_lines(_root(text, MOST_NODES), ()))


def _root(text: str | bytes, most_nodes: int) -> "yaml.Node | None":
    import yaml

    try:
        _check_extent(text, most_nodes)
        root: yaml.Node | None = yaml.compose(text, yaml.CBaseLoader)
    except yaml.MarkedYAMLError as error:
        where = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"it is not valid YAML{where}: {error.problem}. Check the indents and quotes.") from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise UsageError(f"it is not valid YAML: {str(error).splitlines()[0]}. Save it as UTF-8 text.") from None
    return root


def _check_extent(text: str | bytes, most_nodes: int) -> None:
    """Before it is built: deep nesting would overflow the parser's stack, and aliases can multiply without end."""
    import yaml

    nodes, sizes = 0, dict[str | None, int]()
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.CBaseLoader):
        nodes += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
            sizes[event.anchor] = most_nodes  # for an alias within itself
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = nodes - before
        if len(opened) > DEEPEST or nodes > most_nodes:
            raise UsageError(f"it is nested deeper than {DEEPEST} levels, or has over {most_nodes:,} parts.")


def _value(node: Any, nulls: bool, keys: Keys) -> Any:
    if node is None or node.id == "scalar":
        if node and "\0" in node.value:
            line = node.start_mark.line + 1
            raise UsageError(
                f"at line {line}, \\0 in double quotes is a NUL, which no text can hold. Use single quotes."
            )
        if node and not node.style and re.fullmatch(_JSON_WORD, node.value) and _is_json(keys):
            return json.loads(node.value, parse_float=Decimal)
        return node and node.value
    if node.id == "sequence":
        return [_value(item, nulls, keys) for item in node.value]
    _check_keys(node)
    return {
        _value(key, nulls, ()): None if nulls and _is_null(value) else _value(value, nulls, (*keys, key.value))
        for key, value in node.value
    }


def _is_json(keys: Keys) -> bool:
    return any(
        (keys[at - 1 : at + 1] == ("source", "config"))
        or (key == "body" and (keys[at - 1] == "source" or keys[at - 2] in ("dependent", "apis")))
        for at, key in enumerate(keys)
        if at
    )


def _is_null(node: Any) -> bool:
    return node.id == "scalar" and not node.style and node.value in ("", "~", "null")


def _check_keys(mapping: Any) -> None:
    line = mapping.start_mark.line + 1
    if any(key.id != "scalar" for key, _ in mapping.value):
        raise UsageError(f"it is not valid YAML at line {line}: a key is not text. Check the braces and quotes.")
    for name, count in Counter(key.value for key, _ in mapping.value).items():
        if mapping.flow_style and re.fullmatch(r"\d+ ?\)", name):
            raise UsageError(
                f"at line {line}, a comma inside braces cuts a type in two. Put it in quotes: 'numeric(6,2)'."
            )
        if count > 1:
            raise UsageError(f"the key {name!r} is repeated in the block at line {line}. Keep one.")


def _lines(node: Any, keys: Keys) -> Iterator[tuple[Keys, int]]:
    for key, value in node.value if node is not None and node.id == "mapping" else ():
        yield (*keys, key.value), key.start_mark.line + 1
        yield from _lines(value, (*keys, key.value))
