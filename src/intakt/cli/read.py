"""`intakt sql`, `log`, `diff` and `skips`."""

import argparse
from itertools import islice
from pathlib import PurePath

from intakt.api.client import Intakt
from intakt.cli.command import Commands, add_command, count
from intakt.cli.output import difference_line, print_json, print_table, say

AT = "a write's number, or a time such as 2025-04-25T13:00"
SHOWN_SKIPS = 50


def register(commands: Commands) -> None:
    parser = add_command(commands, "sql", sql)
    parser.add_argument("query", metavar="QUERY", help="one SELECT, in PostgreSQL's SQL")
    parser.add_argument("--at", metavar="WRITE", help=f"read as of {AT}")

    parser = add_command(commands, "log", log)
    parser.add_argument("dataset", nargs="?", metavar="DATASET", help="by default every dataset")
    parser.add_argument("--limit", type=count, metavar="N", help="show only the latest N")

    parser = add_command(commands, "diff", diff)
    parser.add_argument("dataset", metavar="DATASET")
    parser.add_argument("start", metavar="FROM", help=AT)
    parser.add_argument("end", nargs="?", metavar="TO", help="by default the latest write")

    parser = add_command(commands, "skips", skips)
    parser.add_argument("dataset", metavar="DATASET")
    parser.add_argument("--write", type=count, metavar="N", help="only those of one write")
    parser.add_argument("--totals", action="store_true", help="only the counts by reason and column")


def sql(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Run a read-only query, now or at an earlier write."""
    rows = intakt.stream(arguments.query, at=arguments.at, times_as_text=True)
    if arguments.json:
        print_json(rows)
    else:
        print_table(rows, "(no rows)")


def log(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """List the writes and their counts, newest first."""
    entries = intakt.log(arguments.dataset, limit=arguments.limit)
    if arguments.json:
        print_json(entries)
        return
    tenant = ["tenant"] * (len({entry.tenant for entry in entries}) > 1)
    shown = [
        "write",
        "time",
        "kind",
        "dataset",
        *tenant,
        "read",
        "new",
        "changed",
        "removed",
        "skipped",
        "skipped_values",
        "records",
    ]
    rows = (
        {name: getattr(entry, name) for name in shown} | {"from": ", ".join(PurePath(f).name for f in entry.files)}
        for entry in entries
    )
    print_table(rows, "Nothing is written yet. Start with `intakt load FILE --into DATASET`.")


def diff(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Show the records that differ between two writes."""
    differences = intakt.diff(arguments.dataset, arguments.start, arguments.end)
    if arguments.json:
        print_json(differences)
        return
    line = None
    for line in map(difference_line, differences):
        print(line)
    if line is None:
        say("(no difference)")


def skips(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Show the rows and values that were not published, and why."""
    totals = intakt.skip_totals(arguments.dataset, write=arguments.write)
    each = intakt.skips(arguments.dataset, write=arguments.write)
    if arguments.json:
        print_json(totals if arguments.totals else each)
        return
    print_table(map(vars, totals), "(no skips)")
    if totals and not arguments.totals:
        print()
        rows = (
            {
                "file": skip.file and PurePath(skip.file).name,
                "position": skip.position,
                "reason": skip.reason,
                "field": skip.field,
            }
            | {"text": skip.row if skip.text is None else skip.text}
            for skip in islice(each, SHOWN_SKIPS)
        )
        print_table(rows, "")
        if sum(total.count for total in totals) > SHOWN_SKIPS:
            say(f"These are the first {SHOWN_SKIPS}; --json prints them all.")
