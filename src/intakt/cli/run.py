"""`intakt run`, `intakt check`, `intakt status` and `intakt release`."""

from __future__ import annotations

import argparse
import logging
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from intakt.api.client import Intakt
from intakt.api.feeds import NO_FEEDS, WORKERS
from intakt.api.jobs import HOST
from intakt.cli.command import Commands, add_command, count
from intakt.cli.operate import add_silent_after, stop_on_signal
from intakt.cli.output import as_json, cell, inert, print_json, say, tell
from intakt.secret_values import scrubbed

if TYPE_CHECKING:
    from intakt.api.types import BatchStatus, FeedStatus, TaskStatus


def register(commands: Commands) -> None:
    parsers = [add_command(commands, "run", run, json=False)]
    parsers += [add_command(commands, "check", check), add_command(commands, "status", status)]
    for parser in parsers:
        parser.add_argument("feeds", nargs="*", metavar="FEED", help="by default all of intakt.yaml")
    add = parsers[0].add_argument
    add("--once", action="store_true", help="take what is there, write it and exit; with status 1 if a feed could not")
    add("--workers", type=count, default=WORKERS, metavar="N", help="how many jobs run at once (default %(default)s)")
    add("--host", default=HOST, help="the address of /healthz and /metrics (default %(default)s)")
    add("--port", type=count, metavar="N", help="their port: by default 8081, and none with --once; 0 is any free one")
    add_silent_after(add)
    add_command(commands, "release", release).add_argument("feed", metavar="FEED", help="its source is a `replica`")


def run(intakt: Intakt, arguments: argparse.Namespace) -> int:
    """Keep the feeds of intakt.yaml flowing, run its pipelines on schedule, and pull from its vendors."""
    log = logging.getLogger("intakt")
    log.setLevel(logging.INFO)
    log.handlers = [_JsonLines()]
    settings = {name: getattr(arguments, name) for name in ("once", "workers", "host", "port")}
    ended = intakt.run(arguments.feeds, stop=stop_on_signal(), silent_after=dict(arguments.silent_after), **settings)
    unfinished = [feed for feed in ended.feeds if arguments.once and not (feed.healthy and feed.state == "drained")]
    for feed in unfinished:
        trouble = " ".join(filter(None, [feed.cause, *feed.problems])) or "it was interrupted. Run it again."
        log.error("feed %s is not done: %s", feed.feed, trouble, extra={"facts": {"feed": feed.feed}})
    for feed in ended.feeds:
        if feed.notice:
            log.warning("feed %s: %s", feed.feed, feed.notice, extra={"facts": {"feed": feed.feed}})
    for task in ended.tasks:
        if task.notice:
            log.warning("%s %s: %s", task.kind, task.name, task.notice)
    failed = [task for task in ended.tasks if arguments.once and not task.healthy]
    for task in failed:
        log.error("%s %s: %s", task.kind, task.name, task.cause or task.state)
    if arguments.once and not (ended.feeds or ended.tasks):
        log.warning("only queued jobs and due pulls were looked for, since %s", NO_FEEDS)
    return int(bool(unfinished or failed))


def check(intakt: Intakt, arguments: argparse.Namespace) -> int:
    """Try the settings and connections of each feed and pipeline, and take nothing."""
    checks = intakt.check(arguments.feeds)
    if arguments.json:
        print_json(checks)
    elif not checks:
        say(NO_FEEDS[0].upper() + NO_FEEDS[1:])
    else:
        for each in checks:
            print(inert(f"{each.feed}: {each.error or 'ok'}"))
            for notice in each.notices:
                print(inert(f"  note: {notice}"))
    return int(any(each.error for each in checks))


def status(intakt: Intakt, arguments: argparse.Namespace) -> int:
    """Say how feeds and batches fare; exit with status 1 if any is unhealthy."""
    found = intakt.status(arguments.feeds)
    if arguments.json:
        print_json([*found.feeds, *found.batches, *found.tasks])
    elif found.feeds or found.batches or found.tasks:
        lines = [line for feed in found.feeds for line in _feed_lines(feed)]
        for line in (*lines, *map(_batch_line, found.batches), *map(_task_line, found.tasks)):
            print(inert(line))
    else:
        say("There are no feeds and no batches.")
    return int(not found.healthy)


def release(intakt: Intakt, arguments: argparse.Namespace) -> int:
    """Remove a replica's slot and publications from its source. Its datasets stay, and its next run copies anew."""
    removed = intakt.release(arguments.feed)
    if arguments.json:
        print_json([{"feed": arguments.feed, "removed": removed}])
    else:
        for each in removed:
            print(inert(f"removed {each}"))
        if not removed:
            say(f"The source holds nothing for {arguments.feed}.")
    return 0


def _feed_lines(feed: FeedStatus) -> Iterator[str]:
    facts = [f"last delivery {cell(feed.last_delivery_at)}" if feed.last_delivery_at else "no delivery yet"]
    facts += [f"{feed.backlog:,} waiting at the source"] if feed.backlog else []
    facts += [f"{feed.lag_seconds:,.1f} s behind"] if feed.lag_seconds is not None else []
    facts += (
        [f"holds {feed.retained_bytes / 1e6:,.1f} MB of its source's log"] if feed.retained_bytes is not None else []
    )
    facts += [f"{feed.waiting_jobs:,} in line to be written"] if feed.waiting_jobs else []
    yield f"feed {feed.feed}: {'healthy' if feed.healthy else 'unhealthy'}, {feed.state}; {'; '.join(facts)}"
    for text in filter(None, [feed.cause, *feed.problems, feed.notice]):
        yield f"  {text}"


def _batch_line(batches: BatchStatus) -> str:
    age = "" if batches.oldest_open_seconds is None else f", the oldest for {batches.oldest_open_seconds:.0f} s"
    health = "healthy" if batches.healthy else "unhealthy"
    counts = f"{batches.closed:,} closed, {batches.open:,} open{age}"
    return f"batches of {batches.tenant}/{batches.dataset}: {health}; {counts}. {batches.cause or ''}".rstrip()


def _task_line(task: TaskStatus) -> str:
    health = "healthy" if task.healthy else "unhealthy"
    return f"{task.kind} {task.name}: {health}, {task.state}" + "".join(
        f". {text}" for text in (task.cause, task.notice) if text
    )


class _JsonLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": scrubbed(record.getMessage()),
            **getattr(record, "facts", {}),
        }
        tell(as_json(entry), sys.stderr)
