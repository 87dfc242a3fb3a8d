"""A script's statements and parameters."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from psycopg import sql

from intakt.ledger.as_of import tokens_of

QUERY_WORDS = ("select", "with", "values", "table", "(")
# These would end the transaction that is rolled back after the steps, or reach outside the database.
REFUSED_WORDS = ("begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release", "prepare", "copy")
_NEW_SEARCH_PATH = re.compile(r'set\s+(?:(?:local|session)\s+)?"?(?:search_path|schema)\b', re.IGNORECASE)


class Statement(NamedTuple):
    line: int
    word: str
    text: str


class Placeholder(NamedTuple):
    name: str
    start: int
    end: int
    is_identifier: bool


def statements(script: str) -> list[Statement]:
    return [
        Statement(line_at(script, each[0].start()), each[0][0].lower(), script[each[0].start() : each[-1].end()])
        for each in _parted(tokens_of(script))
        if each
    ]


def _parted(tokens: list[re.Match[str]]) -> Iterator[list[re.Match[str]]]:
    """At each semicolon, except in a function's body of BEGIN ATOMIC ... END, where an END may also close a CASE."""
    part, depth = list[re.Match[str]](), 0
    for token in tokens:
        word = token[0].lower()
        if word == ";" and not depth:
            yield part
            part = []
            continue
        if word == "atomic" and part and part[-1][0].lower() == "begin":
            depth += 1
        elif depth:
            depth += (word == "case") - (word == "end")
        part.append(token)
    yield part


def placeholders(text: str) -> Iterator[Placeholder]:
    """`:'name'` and `:"name"`, as psql has them."""
    for colon, name in pairwise(tokens_of(text)):
        is_cast = text[colon.start() - 1 : colon.start()] == ":"
        if colon[0] == ":" and colon.end() == name.start() and name[0][0] in "'\"" and name[0][1:] and not is_cast:
            yield Placeholder(name[0][1:-1], colon.start(), name.end(), name[0][0] == '"')


def filled(text: str, parameters: Mapping[str, str]) -> str:
    for name, start, end, is_identifier in reversed(list(placeholders(text))):
        value = (sql.Identifier if is_identifier else sql.Literal)(parameters[name])
        text = f"{text[:start]} {value.as_string()} {text[end:]}"
    return text


def faults(script: str, parameters: Mapping[str, str]) -> Iterator[tuple[int, str]]:
    """What is known to be wrong without running it, by line."""
    if not statements(script):
        yield 1, "it is empty. Write the query that gives the step's rows."
    for line, word, text in statements(script):
        if _NEW_SEARCH_PATH.match(text):
            yield line, "a script cannot set the search path, since datasets are found by name. Write schema.name."
        if word in REFUSED_WORDS:
            yield line, f"a script cannot {word.upper()}: the run is one transaction already. Leave that out."
        if word == "\\":
            yield line, "a script cannot hold psql's commands. Leave that out, and give variables as `parameters`."
    for each in placeholders(script):
        if each.name not in parameters:
            yield line_at(script, each.start), f"the parameter {each.name} has no value. Give it under `parameters`."


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
