"""`intakt export`, `erase` and `archive`."""

import argparse
import json
from datetime import timedelta
from typing import get_args

from intakt.api.client import Intakt
from intakt.api.types import GRACE, ErasureReport, ExportFormat
from intakt.cli.command import Commands, add_command, confirm, count
from intakt.cli.output import cell, inert, print_json, say
from intakt.cli.read import AT

LONGEST_GRACE_DAYS = 36_500


def register(commands: Commands) -> None:
    parser = add_command(commands, "export", export)
    parser.add_argument("dataset", metavar="DATASET")
    parser.add_argument("--to", required=True, metavar="PLACE", help="an empty folder, or s3:// or gs:// prefix")
    parser.add_argument("--format", choices=get_args(ExportFormat), default="parquet", help="by default parquet")
    parser.add_argument("--at", metavar="WRITE", help=f"{AT}; by default the latest write")
    parser.add_argument("--since", metavar="WRITE", help="write only the changes after this write")
    parser.add_argument("--tenant", metavar="NAME", help="write only this tenant's records")
    parser.add_argument("--partition-by", metavar="COL,COL", help="Parquet folders; a date or time counts by month")
    parser.add_argument("--verbatim", action="store_true", help="CSV for programs: no marks for spreadsheets")

    parser = add_command(commands, "erase", erase)
    parser.add_argument("tenant", metavar="TENANT")
    parser.add_argument("--yes", action="store_true", help="do not ask")
    parser.add_argument("--dry-run", action="store_true", help="only say what would be erased")

    about = "Look after the archive."
    archive = commands.add_parser("archive", help=about, description=about)
    actions = archive.add_subparsers(metavar="ACTION", required=True)
    parser = add_command(actions, "sweep", sweep)
    parser.add_argument(
        "--grace-days",
        type=count,
        default=GRACE.days,
        metavar="N",
        help=f"spare younger files; {GRACE.days} by default",
    )
    parser.add_argument("--dry-run", action="store_true", help="only list the files")
    parser = add_command(actions, "join", join)
    parser.add_argument(
        "others", nargs="*", metavar="OTHER", help="another archive: a folder, or s3:// or gs:// prefix"
    )
    parser.add_argument("--accept-loss", action="store_true", help="go on without what no archive has, and list it")
    parser = add_command(actions, "lifecycle", lifecycle, json=False)
    parser.add_argument("--apply", action="store_true", help="add the rule to those that the bucket has")


def export(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Write a dataset, or its changes, as Parquet, CSV or JSON Lines."""
    choices = {name: getattr(arguments, name) for name in ("format", "at", "since", "tenant", "partition_by")}
    manifest = intakt.export(arguments.dataset, arguments.to, verbatim=arguments.verbatim, **choices)
    if arguments.json:
        print_json([manifest])
        return
    span = (
        f"at write {manifest.write}" if manifest.since is None else f"from write {manifest.since} to {manifest.write}"
    )
    say(f"{manifest.dataset} {span}: {_many(manifest.rows, 'row')} written to {arguments.to}")
    for name in manifest.as_text:
        say(f"  {name} is written as text, since no Parquet type would keep each of its values")


def erase(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Remove a tenant's records, history and raw files for good."""
    report = intakt.erase(arguments.tenant, dry_run=True)
    if report.finished_at:
        say(f"{report.tenant} was erased at {cell(report.finished_at)}, and nothing of it has come since.")
    elif arguments.dry_run:
        for line in _account(report):
            say(line)
    else:
        confirm("\n".join(_account(report)), yes=arguments.yes)
        known = report.notices
        report = intakt.erase(arguments.tenant, on_wait=lambda: say("Waiting for its running loads and writes to end."))
        say(f"{report.tenant} is erased.")
        for notice in report.notices:
            if notice not in known:
                say(f"  note: {notice}")
    if arguments.json:
        print_json([report])


def _account(report: ErasureReport) -> list[str]:
    dropped = dict.fromkeys(report.dropped_datasets, ", and the dataset itself")
    return [
        f"Erasing {report.tenant} cannot be undone. It removes, from past reads too:",
        *(
            f"  {_many(n, 'record')} of {name}, with all revisions{dropped.get(name, '')}"
            for name, n in report.records.items()
        ),
        f"  {_many(report.writes, 'write')}, {_many(report.deliveries, 'delivery')}, and its feeds, jobs and skips",
        f"  {_many(report.archive_objects, 'file')} in the archive",
        *(f"  note: {notice}" for notice in report.notices),
    ]


def sweep(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Delete old uploads that were never committed."""
    grace = timedelta(days=min(arguments.grace_days, LONGEST_GRACE_DAYS))
    report = intakt.sweep(grace=grace, dry_run=arguments.dry_run)
    if arguments.json:
        print_json([report])
        return
    for key in report.keys:
        print(inert(key))
    verb = "Would delete" if arguments.dry_run else "Deleted"
    say(f"{verb} {_many(len(report.keys), 'file')}, {_many(report.bytes, 'byte')}.")
    for key in report.spared:
        say(f"Spared {key}: a restore under 0.1.0 may have lost it. Load it if its rows are missing, or delete it.")
    for tenant in report.busy_tenants:
        say(f"The tenant {tenant} is at work, so its files wait for the next sweep.")


def join(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Move this database's files out of other archives into its own, and make the two one pair again."""
    report = intakt.join_archives(*arguments.others, accept_loss=arguments.accept_loss)
    if arguments.json:
        print_json([report])
        return
    for line in [*(f"lost: {file}" for file in report.lost), *(f"load again: {file}" for file in report.left_behind)]:
        print(inert(line))
    say(f"Moved {_many(report.moved, 'file')}. The database and the archive match.")


def lifecycle(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Print or apply the bucket rule that moves raw files to the archive class at 30 days."""
    print(json.dumps(intakt.lifecycle(apply=arguments.apply), indent=2))
    if arguments.apply:
        say("The bucket has this rule now, beside its others.")


def _many(number: int, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"
