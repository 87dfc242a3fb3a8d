"""`intakt db`."""

import argparse

from intakt.api.client import Intakt
from intakt.cli.command import Commands, add_command
from intakt.cli.output import say


def register(commands: Commands) -> None:
    about = "Reach or stop the database."
    actions = commands.add_parser("db", help=about, description=about).add_subparsers(metavar="ACTION", required=True)
    add_command(actions, "url", url, json=False)
    add_command(actions, "stop", stop, json=False)
    add = add_command(actions, "reader", reader, json=False).add_argument
    add("role", metavar="ROLE")
    add("--dataset", action="append", default=[], metavar="NAME", help="only this one; may hold *, and be repeated")
    add("--tenant", action="append", default=[], metavar="NAME", help="only this one's records; may be repeated")
    add("--current-only", action="store_true", help="no history, and no read at an earlier write")
    add("--unlimited", action="store_true", help="lift the limits that the role has")


def url(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Print the address for psql, with no password in it."""
    print(intakt.database_url())


def stop(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Stop the embedded server. The next command starts it again."""
    say("The embedded server has stopped." if intakt.stop_database() else "No embedded server was running.")


def reader(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Make a read-only role for a BI tool, or renew its password, and print its address."""
    limits = {"datasets": arguments.dataset, "tenants": arguments.tenant, "current_only": arguments.current_only}
    print(intakt.create_reader(arguments.role, unlimited=arguments.unlimited, **limits))
    say("Keep this address: its password is not shown again.")
