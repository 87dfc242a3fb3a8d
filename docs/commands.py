"""Writes reference/commands.md from the parser of the command line."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from intakt.cli.main import build_parser

PAGE = Path(__file__).parent / "reference" / "commands.md"
INTRODUCTION = """\
# Commands

`python3 dev.py docs` writes this page from the command line's own help, which `intakt COMMAND --help` prints.

| Exit status | Meaning |
|---|---|
| 0 | Done. Skips are summed up on standard error. |
| 1 | Failed or held. Of several files, the others are loaded. |
| 2 | Wrong usage. |
| 130 | Interrupted by Ctrl-C. |

With `--json`, standard output holds JSON Lines and nothing else.
"""


def page() -> str:
    commands = list(_commands(build_parser(), "intakt"))
    index = ", ".join(f"[{name.removeprefix('intakt ')}](#{name.replace(' ', '-')})" for name, _ in commands)
    return "\n".join([INTRODUCTION, f"{index}\n", *(_section(*command) for command in commands)])


def _commands(parser: argparse.ArgumentParser, name: str) -> Iterator[tuple[str, argparse.ArgumentParser]]:
    if parser.get_default("handler"):
        yield name, parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, child in action.choices.items():
                yield from _commands(child, f"{name} {word}")


def _section(name: str, parser: argparse.ArgumentParser) -> str:
    """Not argparse's own layout, which differs between Python versions and terminal widths."""
    hidden = (argparse._HelpAction, argparse._SubParsersAction)
    actions = [each for each in parser._actions if not isinstance(each, hidden) and each.help != argparse.SUPPRESS]
    needed = [_spelling(each) for each in actions if not _is_option(each) or each.required]
    usage = " ".join([name, *needed, *["[OPTION...]"] * (len(needed) < len(actions))])
    listed = sorted((each for each in actions if each.help or each.option_strings), key=_is_option)
    rows = [(f"`{_spelling(each)}`", (each.help or "") % vars(each)) for each in listed]
    return "\n".join([f"## {name}\n\n{parser.description}\n\n    {usage}\n", *[_table("Argument", rows)] * bool(rows)])


def _is_option(action: argparse.Action) -> bool:
    return bool(action.option_strings)


def _spelling(action: argparse.Action) -> str:
    value = action.metavar or ("|".join(map(str, action.choices)) if action.choices else action.dest.upper())
    value = " ".join(value) if isinstance(value, tuple) else value
    forms = {0: "", "?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}
    return f"{', '.join(action.option_strings)} {forms.get(action.nargs, value)}".strip()


def _table(heading: str, rows: list[tuple[str, str]]) -> str:
    lines = [" | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) for row in rows]
    return f"| {heading} | Meaning |\n|---|---|\n" + "".join(f"| {line} |\n" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
