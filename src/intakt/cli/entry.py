"""Starts the `intakt` process, so that Ctrl-C prints no traceback whenever it comes."""

import atexit
import gc
import os
import signal
import sys
from contextlib import suppress

COLLECT_AFTER = 50_000  # new objects; most of those are the modules that a command imports later


def start() -> int:
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # until the imports are done, there is nothing to tidy up
    statuses: list[int] = []
    atexit.register(_leave, statuses)  # the first to be registered runs last
    gc.disable()  # modules are never garbage, and looking through them costs a tenth of a second
    from intakt.cli.main import main

    gc.freeze()
    gc.set_threshold(COLLECT_AFTER)
    gc.enable()
    signal.signal(signal.SIGINT, handler)
    sys.unraisablehook = _unless_interrupted
    statuses.append(main())
    return statuses[0]


def _leave(statuses: list[int]) -> None:
    """Python would now take every module apart, which is a tenth of a small load's time."""
    for status in statuses:
        with suppress(OSError, ValueError, AttributeError):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)


def _unless_interrupted(unraisable: "sys.UnraisableHookArgs") -> None:
    """polars raises Ctrl-C itself, and Python raises it once more in the first clean-up that follows."""
    if unraisable.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(unraisable)
