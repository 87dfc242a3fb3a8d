"""What the command modules share."""

import argparse
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from intakt.cli.output import say
from intakt.errors import IntaktError, UsageError

if TYPE_CHECKING:
    Commands = argparse._SubParsersAction[argparse.ArgumentParser]
else:
    Commands = argparse._SubParsersAction

Handler = Callable[[Any, argparse.Namespace], int | None]
"""Takes an `Intakt`, or what its parser has as `client`. Returns the exit status, or None for 0."""


def add_command(commands: Commands, name: str, handler: Handler, *, json: bool = True) -> argparse.ArgumentParser:
    """The handler's docstring is the command's help."""
    parser = commands.add_parser(name, help=handler.__doc__, description=handler.__doc__, allow_abbrev=False)
    parser.set_defaults(handler=handler)
    if json:
        parser.add_argument("--json", action="store_true", help="print JSON Lines")
    return parser


def count(text: str) -> int:
    if not text.isdecimal() or len(text) > 18:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def confirm(account: str, *, yes: bool) -> None:
    """Print what will be destroyed, and return only if the person agrees or gave --yes."""
    for line in account.split("\n"):
        say(line)
    if yes:
        return
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError("there is no terminal to ask on, so nothing was changed. Add --yes to go ahead.")
    print("Type yes to go ahead: ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() != "yes":
        raise IntaktError("the answer was not yes, so nothing was changed.")
