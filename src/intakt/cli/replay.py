"""`intakt reparse`, `withdraw`, `verify` and `rebuild`."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from intakt.api.amendments import ReplayError, ReplayReport
from intakt.api.client import Intakt
from intakt.cli.command import Commands, add_command, count
from intakt.cli.options import add_reading_options, reading_options
from intakt.cli.output import ProgressLine, as_json, difference_line, inert, pairs, print_json, say, skip_line

if TYPE_CHECKING:
    from intakt.api.types import Problem

SHOWN = 20


def register(commands: Commands) -> None:
    parser = _selecting(add_command(commands, "reparse", reparse))
    parser.add_argument("--feed", metavar="NAME", help="the deliveries of this feed")
    parser.add_argument("--since", metavar="TIME", help="only those that came at or after this time")
    parser.add_argument("--until", metavar="TIME", help="only those that came before this time")
    parser.add_argument("--queue", action="store_true", help="leave the jobs to the workers")
    add_reading_options(parser)

    _selecting(add_command(commands, "withdraw", withdraw))

    parser = add_command(commands, "verify", verify)
    parser.add_argument("--deep", action="store_true", help="also rehash the archive, and replay it")
    parser.add_argument("--share", metavar="[K/]N", help="do the deep checks on part K of N; by default today's part")

    parser = add_command(commands, "rebuild", rebuild)
    parser.add_argument("--instance", metavar="ID", help="which database, where several have used the archive")


def _selecting(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("file", nargs="?", metavar="FILE", help="a delivery's name, or its end; it need not exist now")
    parser.add_argument("--delivery", type=count, action="append", metavar="ID", help="this delivery; may be repeated")
    parser.add_argument("--run", type=count, metavar="ID", help="the deliveries of this run")
    parser.add_argument("--dataset", metavar="NAME", help="only deliveries to this dataset")
    parser.add_argument("--tenant", metavar="NAME", help="only this tenant's deliveries")
    parser.add_argument("--dry-run", action="store_true", help="show what would change, and store nothing")
    return parser


def reparse(intakt: Intakt, arguments: argparse.Namespace) -> int:
    """Read written deliveries again from the archive, and write only what changed."""
    more = {name: getattr(arguments, name) for name in ("feed", "since", "until", "queue")}
    return _amend(intakt.reparse, arguments, options=reading_options(arguments), **more)


def withdraw(intakt: Intakt, arguments: argparse.Namespace) -> int:
    """Cancel what a delivery contributed. Earlier reads stay as they were."""
    return _amend(intakt.withdraw, arguments)


def _amend(action: Callable[..., list[ReplayReport]], arguments: argparse.Namespace, **more: Any) -> int:
    chosen = {name: getattr(arguments, name) for name in ("delivery", "run", "dataset", "tenant", "dry_run")}
    progress = ProgressLine()
    try:
        reports = action(arguments.file, **chosen, **more, on_progress=progress)
    except ReplayError as error:
        reports = error.reports
    finally:
        progress.clear()
    for report in reports:
        if arguments.json:
            print(as_json(report))
        elif not report.error:
            _print_changes(report, arguments.dry_run)
        for line in [*(f"note: {notice}" for notice in report.notices), *map(skip_line, report.skips[:SHOWN])]:
            say(f"  {line}")
        if report.error:
            say(f"intakt: {report.error}")
    return int(any(report.error for report in reports))


def _print_changes(report: ReplayReport, dry_run: bool) -> None:
    done = "would be written" if dry_run else f"write {report.write}"
    what = {"written": done, "queued": f"queued as job {report.job}"}.get(report.status, "no record changes")
    amount = f"{len(report.deliveries):,} {'delivery' if len(report.deliveries) == 1 else 'deliveries'}"
    print(inert(f"{amount} of feed {report.feed}: {what}"))
    for name, counts in report.datasets.items():
        if total := counts.new + counts.changed + counts.removed:
            print(f"  {name}: {counts.new:,} new, {counts.changed:,} changed, {counts.removed:,} removed")
        for difference in report.differences.get(name, [])[:SHOWN]:
            moved = as_json(difference.before) == as_json(difference.after)
            print(f"    {difference_line(difference)}{'the same values, from another origin' * moved}")
        if dry_run and total > SHOWN:
            print(f"    and {total - SHOWN:,} more")


def verify(intakt: Intakt, arguments: argparse.Namespace) -> int:
    """Check that the tables, the books and the archive agree. The exit status is 0 when they do."""
    progress = ProgressLine()

    def show(problem: "Problem") -> None:
        progress.clear()
        where = [problem.dataset, problem.key and pairs(problem.key)] if problem.dataset else [problem.check]
        line = ": ".join([*map(str, filter(None, where)), problem.detail])
        print(as_json(problem) if arguments.json else inert(line))

    try:
        report = intakt.verify(deep=arguments.deep, share=arguments.share, on_problem=show, on_progress=progress)
    finally:
        progress.clear()
    for notice in report.notices:
        say(f"note: {notice}")
    deep = f", {report.rehashed:,} rehashed, {report.replayed:,} replayed" if arguments.deep or arguments.share else ""
    checked = f"{report.records:,} records and {report.files:,} raw files checked{deep}"
    say(f"Sound: {checked}." if report.sound else f"Problems found: {report.problem_count:,} ({checked}).")
    return int(not report.sound)


def rebuild(intakt: Intakt, arguments: argparse.Namespace) -> int:
    """Bring an empty or restored database up to its archive. The exit status is 1 unless all is as it was."""
    progress = ProgressLine()
    try:
        report = intakt.rebuild(instance=arguments.instance, on_progress=progress)
    finally:
        progress.clear()
    if arguments.json:
        print_json([report])
    else:
        print(f"Restored up to write {report.write}.")
        for file in report.beyond:
            print(inert(f"not restored: {file}"))
    if report.stopped:
        say(f"intakt: it stopped there because {report.stopped}")
    for cause in report.left_out:
        say(f"intakt: {cause}")
    if report.beyond:
        say("  note: load the files that were not restored again, before `intakt archive sweep` removes them")
    if report.differing:
        say(
            f"intakt: these writes gave other values than the first time: {', '.join(map(str, report.differing))}. "
            "A parser, step or script has changed since, or depends on chance or the clock. For the first values, "
            "restore a backup of the database, or rebuild into another with the plug-ins of that time."
        )
    return int(bool(report.stopped or report.left_out or report.differing))
