"""`intakt compare`."""

import argparse

from intakt.api.client import Intakt
from intakt.api.compare import NAMED_RECORDS, WAIT_SECONDS
from intakt.cli.command import Commands, add_command, count
from intakt.cli.output import inert, pairs, print_json, say

_IN_WORDS = {"missing": "only in the source", "changed": "has other values", "extra": "only in the dataset"}


def register(commands: Commands) -> None:
    add = add_command(commands, "compare", compare).add_argument
    add("feed", metavar="FEED", help="a feed whose source is a `replica` or a `database`")
    add("--mend", action="store_true", help="have the feed deliver what differs, deletions too, and compare again")
    add("--limit", type=count, default=NAMED_RECORDS, metavar="N", help="name so many records (default %(default)s)")
    add(
        "--wait",
        type=count,
        default=WAIT_SECONDS,
        metavar="SECONDS",
        help="how long a running feed may take to catch up (default %(default)s)",
    )


def compare(intakt: Intakt, arguments: argparse.Namespace) -> int:
    """Compare a feed's datasets with its source, row by row. The exit status is 0 when they agree."""
    found = intakt.compare(arguments.feed, mend=arguments.mend, limit=arguments.limit, wait=arguments.wait)
    if arguments.json:
        print_json([found])
    else:
        for fault in found.faults:
            print(inert(fault))
        for record in found.records:
            print(inert(f"{record.dataset}: {pairs(record.key)}: {_IN_WORDS[record.difference]}"))
    for notice in found.notices:
        say(f"note: {notice}")
    facts = [f"rows: {found.rows:,}", f"datasets: {found.datasets:,}", f"write: {found.write}"]
    facts += [f"rewritten meanwhile: {found.in_flight:,}"] if found.in_flight else []
    facts += [f"mended: {found.mended:,}"] if found.mended else []
    facts += [f"records that differ: {found.differing:,}"] if found.differing else []
    say(f"The source and the datasets {'agree' if found.agrees else 'differ'} ({', '.join(facts)}).")
    return int(not found.agrees)
