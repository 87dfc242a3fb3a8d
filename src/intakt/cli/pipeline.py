"""`intakt pipeline`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from intakt.api.client import Intakt
from intakt.api.pipeline_runs import RUNS, SECRET
from intakt.cli.command import Commands, add_command, count
from intakt.cli.load import COUNTS, SKIP_LINES
from intakt.cli.output import inert, print_json, print_table, say, skip_line
from intakt.errors import UsageError

if TYPE_CHECKING:
    from intakt.api.types import PipelineRun


def register(commands: Commands) -> None:
    about = "Run, list and cancel pipelines."
    actions = commands.add_parser("pipeline", help=about, description=about).add_subparsers(
        metavar="ACTION", required=True
    )
    add = add_command(actions, "run", run).add_argument
    add("name", metavar="NAME")
    add("--dry-run", action="store_true", help="do all of it, and keep nothing")
    add("--force", action="store_true", help="write it even if a guard would hold it")
    add_command(actions, "list", list_pipelines)
    add = add_command(actions, "runs", runs).add_argument
    add("name", nargs="?", metavar="NAME", help="by default all")
    add("--limit", type=count, default=RUNS, metavar="N", help="how many (default %(default)s)")
    add_command(actions, "cancel", cancel).add_argument("name", metavar="NAME")
    add = add_command(actions, "cronjobs", cron_jobs, json=False).add_argument
    add("--image", required=True, help="a container image that holds Intakt, intakt.yaml and the scripts")
    add("--secret", default=SECRET, metavar="NAME", help="the Secret with the environment (default %(default)s)")
    add("--namespace", metavar="NAME", help="the namespace of the CronJobs; by default they name none")


def run(intakt: Intakt, arguments: argparse.Namespace) -> int:
    """Run a pipeline once."""
    from intakt.api.types import PipelineError

    failure = None
    try:
        ended = intakt.run_pipeline(arguments.name, dry_run=arguments.dry_run, force=arguments.force)
    except PipelineError as error:
        ended, failure = error.run, error
    if arguments.json:
        print_json([ended])
    elif not failure:
        print("\n".join(map(inert, _summary(ended))))
    for line in (*(f"note: {notice}" for notice in ended.notices), *map(skip_line, ended.skips[:SKIP_LINES])):
        say(f"  {line}")
    for target in ended.targets if ended.id else ():
        if target.skipped or target.skipped_values:
            say(f"  `intakt skips {target.dataset}` lists each")
    if failure:
        say(f"intakt: {failure}")
    return int(bool(failure))


def list_pipelines(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Check the pipelines, and show each one's next run and last."""
    found = intakt.pipelines()
    rows = (
        {
            "pipeline": each.name,
            "schedule": each.schedule and f"{each.schedule} {each.timezone}",
            "next run": each.next_run_at,
            "last run": each.last_run and each.last_run.started_at,
            "state": "broken" if each.fault else each.last_run and each.last_run.state,
            "targets": ", ".join(step.into for step in each.steps if step.into),
        }
        for each in found
    )
    if arguments.json:
        print_json(found)
    else:
        print_table(rows, "There are no pipelines. docs/reference/pipelines.md shows how to add one.")
    if faults := dict.fromkeys(each.fault for each in found if each.fault):
        raise UsageError(" ".join(faults))


def runs(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Show the latest runs, and what holds up a stalled one."""
    found = intakt.pipeline_runs(arguments.name, limit=arguments.limit)
    if arguments.json:
        print_json(found)
        return
    rows = (
        {
            "run": each.id,
            "pipeline": each.pipeline,
            "started": each.started_at,
            "seconds": each.finished_at and round((each.finished_at - each.started_at).total_seconds(), 1),
            "trigger": each.trigger,
            "state": each.state,
            "write": each.write,
            "skipped": sum(target.skipped for target in each.targets),
            "skipped values": sum(target.skipped_values for target in each.targets),
            "detail": each.trouble
            or (each.step and f"in the step {each.step}")
            or "; ".join(f"{t.dataset}: {t.records:,} records, {t.bytes / 1e6:,.1f} MB" for t in each.targets),
        }
        for each in found
    )
    print_table(rows, "No pipeline has run yet.")


def cancel(intakt: Intakt, arguments: argparse.Namespace) -> int:
    """End a pipeline's run, wherever it runs."""
    ended = intakt.cancel_pipeline(arguments.name)
    if arguments.json:
        print_json([ended])
    else:
        print(inert(f"{ended.pipeline}: run {ended.id} is {ended.state}"))
    return int(ended.state != "cancelled")


def cron_jobs(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Print a Kubernetes CronJob for each pipeline."""
    print(intakt.cron_jobs(arguments.image, secret=arguments.secret, namespace=arguments.namespace), end="")


def _summary(run: PipelineRun) -> Iterator[str]:
    what = "unchanged" if run.state == "unchanged" else f"write {run.write}" if run.write else "would be written"
    yield f"{run.pipeline}: {what}"
    for target in run.targets:
        counts = [f"{getattr(target, name):,} {name.replace('_', ' ')}" for name in COUNTS if getattr(target, name)]
        yield f"  {target.dataset}: {target.records:,} records" + (f"; {', '.join(counts)}" if counts else "")
