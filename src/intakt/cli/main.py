"""The `intakt` command."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import intakt
from intakt import environment
from intakt.api.site import translate_errors
from intakt.cli.output import say
from intakt.errors import IntaktError, UnexpectedError, UsageError
from intakt.release import VERSION

FAILED, WRONG_USAGE, INTERRUPTED = 1, 2, 130
COMMAND_MODULES = "load read batches trace schema replay run compare pipeline operate serve demo export forget database"


def build_parser(command: str | None = None) -> argparse.ArgumentParser:
    """`load` and `worker` are started often enough that they should not pay for setting up the other commands."""
    parser = argparse.ArgumentParser(
        prog="intakt", description="Loads data into PostgreSQL exactly once, with history."
    )
    parser.add_argument("--version", action="version", version=f"intakt {VERSION}", help="print the version")
    parser.set_defaults(client=lambda: intakt.Intakt())
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in {"load": "load", "worker": "operate"}.get(command or "", COMMAND_MODULES).split():
        import_module(f"intakt.cli.{module}").register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    argv = sys.argv[1:] if argv is None else argv
    if (command := next(iter(argv), None)) == "worker":
        # Workers scale by their number, and most frames are too small to share out. polars reads this on import.
        environment.set_default("POLARS_MAX_THREADS", "1")
    arguments = build_parser(command).parse_args(argv)
    try:
        with translate_errors():
            status = arguments.handler(arguments.client(), arguments) or 0
            sys.stdout.flush()
    except KeyboardInterrupt:
        say("intakt: interrupted. Run the command again to finish it.")
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        _flush_or_discard()
        return 0
    except Exception as error:
        if environment.get("INTAKT_DEBUG"):
            raise
        _flush_or_discard()
        say(f"intakt: {error if isinstance(error, IntaktError) else UnexpectedError(error)}")
        return WRONG_USAGE if isinstance(error, UsageError) else FAILED
    return int(status)


def _flush_or_discard() -> None:
    """Python would otherwise try again as it exits, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
