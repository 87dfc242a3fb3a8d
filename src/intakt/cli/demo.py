"""`intakt demo`."""

import argparse
import logging
from contextlib import suppress
from importlib.util import find_spec

from intakt import environment
from intakt.api.client import Intakt
from intakt.api.jobs import check_range
from intakt.cli.command import Commands, add_command, count
from intakt.cli.output import say
from intakt.errors import missing_extra


def register(commands: Commands) -> None:
    add = add_command(commands, "demo", demo, json=False).add_argument
    add("--port", type=count, default=0, metavar="N", help="by default a free one")
    add("--days", type=count, default=7, metavar="N", help="how many days the farms have synced; default %(default)s")
    add("--no-browser", action="store_true", help="only print the link")


def demo(_: Intakt, arguments: argparse.Namespace) -> None:
    """Open the console on made-up farms, a stream and roads, with a few problems to mend. Nothing is kept."""
    import webbrowser

    check_range("days", arguments.days, 2, 365)
    if not all(map(find_spec, ("fastapi", "uvicorn", "shapely", "scipy", "pyproj"))):
        raise missing_extra("the demo", "server,roads")
    from intakt.demo.show import show

    environment.forget_settings()
    logging.getLogger("intakt").addHandler(logging.NullHandler())  # its problems are for the console to show

    def ready(link: str) -> None:
        say(f"The console is at {link}")
        say("Press Ctrl+C to end the demo.")
        if not arguments.no_browser:
            webbrowser.open(link)

    with suppress(KeyboardInterrupt):
        show(arguments.port, arguments.days, say, ready)
