"""`intakt jobs` and `intakt runs`."""

import argparse
from collections.abc import Iterator
from typing import Any

from intakt.api.client import Intakt
from intakt.api.types import STATES, DeliveryInfo, JobInfo, RunInfo
from intakt.cli.command import Commands, add_command, count
from intakt.cli.options import pair
from intakt.cli.output import cell, inert, print_json, print_table, skip_line
from intakt.errors import UsageError

ACTIONS = ("list", "explain", "retry", "force", "give-up")


def register(commands: Commands) -> None:
    for name, handler in (("jobs", jobs), ("runs", runs)):
        add = add_command(commands, name, handler).add_argument
        add("action", nargs="?", choices=ACTIONS, default="list")
        add("ids", nargs="*", type=count, metavar=name[:-1].upper(), help="its number in the list")
        add("--state", choices=STATES, help="list only those in this state")
        add("--tenant", metavar="NAME", help="list only this tenant's")
        add("--feed", metavar="NAME", help="list only this feed's")
        add("--limit", type=count, default=50, metavar="N", help="list at most this many (default 50; 0 for all)")
        about = "with retry or force: a reading option to lay over the job's own, such as encoding=cp1252"
        add("--option", action="append", default=[], type=pair, metavar="KEY=VALUE", help=about)


def jobs(intakt: Intakt, arguments: argparse.Namespace) -> int:
    """List jobs, or explain, retry, force or give up some."""
    action, filters, status = arguments.action, _filters(arguments, "jobs"), 0
    if action == "list":
        found = intakt.jobs(**filters)
        if arguments.json:
            print_json(map(_job_object, found))
        else:
            print_table(map(_job_row, found), "no jobs")
    for id_ in arguments.ids:
        if action == "explain":
            job = intakt.job(id_)
        else:
            job = intakt.give_up_job(id_) if action == "give-up" else intakt.retry_job(id_, **_retrying(arguments))
        status |= _show(job, arguments)
    return status


def runs(intakt: Intakt, arguments: argparse.Namespace) -> int:
    """List runs, or explain, retry, force or give up the jobs of some."""
    action, filters, status = arguments.action, _filters(arguments, "runs"), 0
    if action == "list":
        found = intakt.runs(**filters)
        if arguments.json:
            print_json(found)
        else:
            print_table(map(_run_row, found), "no runs")
    for id_ in arguments.ids:
        if action == "explain":
            _explain_run(intakt, intakt.run_info(id_), arguments)
            continue
        for job in intakt.give_up_run(id_) if action == "give-up" else intakt.retry_run(id_, **_retrying(arguments)):
            status |= _show(job, arguments)
    return status


def _retrying(arguments: argparse.Namespace) -> dict[str, Any]:
    return {"force": arguments.action == "force", "options": dict(arguments.option)}


def _filters(arguments: argparse.Namespace, command: str) -> dict[str, Any]:
    filters = {name: getattr(arguments, name) for name in ("state", "tenant", "feed")}
    if arguments.action == "list" and arguments.ids:
        raise UsageError(f"to see one, run `intakt {command} explain {arguments.ids[0]}`.")
    if arguments.action != "list" and (not arguments.ids or any(filters.values())):
        raise UsageError(f"`intakt {command} {arguments.action}` takes numbers from `intakt {command}`, and no filter.")
    if arguments.option and arguments.action not in ("retry", "force"):
        raise UsageError("--option goes with retry and force. Leave it out.")
    return filters | {"limit": arguments.limit or None}


def _show(job: JobInfo, arguments: argparse.Namespace) -> int:
    """Return 1 if the job has just been run, and not written."""
    if arguments.json:
        print_json([_job_object(job)])
    else:
        for line in _explanation(job) if arguments.action == "explain" else _summary(job):
            print(inert(line))
    return int(arguments.action in ("retry", "force") and job.state in ("held", "failed"))


def _job_object(job: JobInfo) -> dict[str, Any]:
    return vars(job) | {"next_step": job.next_step}


def _job_row(job: JobInfo) -> dict[str, Any]:
    row = {name: getattr(job, name) for name in ("job", "state", "kind", "tenant", "feed", "attempts")}
    write = job.outcome and job.outcome.write
    return row | {"created": job.created_at, "write": write, "files": _names(job.deliveries), "error": job.error}


def _run_row(run: RunInfo) -> dict[str, Any]:
    row = {name: getattr(run, name) for name in ("run", "state", "kind", "tenant")}
    feeds, files = ", ".join(run.feeds), _names(run.deliveries)
    return row | {"feeds": feeds, "started": run.started_at, "jobs": len(run.jobs), "files": files}


def _names(deliveries: list[DeliveryInfo]) -> str:
    more = f" and {len(deliveries) - 1:,} more" if len(deliveries) > 1 else ""
    return deliveries[0].name + more if deliveries else ""


def _summary(job: JobInfo) -> Iterator[str]:
    write = f", as write {job.outcome.write}" if job.outcome and job.outcome.write else ""
    skipped = f"; {job.outcome.skipped}" if job.outcome and job.outcome.skipped else ""
    yield f"job {job.job} ({job.kind}, {job.tenant}/{job.feed}) is {job.state}{write}{skipped}"
    if job.error:
        yield f"  cause: {job.error}"
    if job.next_step:
        yield f"  {job.next_step}"


def _explanation(job: JobInfo) -> Iterator[str]:
    yield from _summary(job)
    if job.holds_up:
        yield f"  jobs waiting behind it: {job.holds_up:,}"
    yield from map(_delivery_line, job.deliveries)
    if outcome := job.outcome:
        for name, counts in outcome.datasets.items():
            yield f"  {name}: " + (
                ", ".join(f"{n:,} {what.replace('_', ' ')}" for what, n in vars(counts).items() if n) or "no rows"
            )
        yield from (f"  {skip_line(skip)}" for skip in outcome.skips)
        yield from (f"  note: {notice}" for notice in outcome.notices)
    yield f"  {cell(job.created_at)}  queued"
    for event in job.events:
        by, detail = f" ({event.by})" if event.by else "", f": {event.detail}" if event.detail else ""
        yield f"  {cell(event.at)}  {event.event}{by}{detail}"
    if job.state == "done":
        yield f"  {cell(job.finished_at)}  done ({job.worker})"
    elif job.state == "running":
        yield f"  attempt {job.attempts} is running on {job.worker}"
    elif job.next_attempt_at:
        yield f"  {cell(job.next_attempt_at)}  next attempt"


def _delivery_line(delivery: DeliveryInfo) -> str:
    facts = f"{delivery.state}, {delivery.size:,} bytes, sha256 {delivery.sha256}"
    return f"  delivery {delivery.delivery} of run {delivery.run}: {delivery.name} ({facts})"


def _explain_run(intakt: Intakt, run: RunInfo, arguments: argparse.Namespace) -> None:
    found = [intakt.job(id_) for id_ in run.jobs]
    if arguments.json:
        print_json([vars(run) | {"jobs": [_job_object(job) for job in found]}])
        return
    print(inert(f"run {run.run} ({run.kind}, {run.tenant}) started {cell(run.started_at)}, and is {run.state}"))
    if run.error:
        print(inert(run.error))
    for delivery in run.deliveries:
        if delivery.state == "duplicate":
            print(inert(_delivery_line(delivery)))
    for job in found:
        _show(job, arguments)
