"""`intakt worker` and `intakt relay`."""

import argparse
import logging
import re
import signal
import time
from collections.abc import Callable
from threading import Event

from intakt.api.client import Intakt
from intakt.api.jobs import GRACE_SECONDS, HOST, LEASE_SECONDS, POLL_SECONDS
from intakt.api.types import DEFAULT_RETRIES
from intakt.cli import jobs
from intakt.cli.command import Commands, add_command, count
from intakt.cli.output import say

UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
TIMES = {
    "lease": (LEASE_SECONDS, "how long a worker may be unheard before its job goes to another"),
    "grace": (GRACE_SECONDS, "how long a job may go on after SIGTERM, before it is put back"),
    "poll": (POLL_SECONDS, "how often to look for jobs when no word comes"),
    "backoff": (DEFAULT_RETRIES.backoff, "the wait after a first failure; each further one doubles it"),
}


def register(commands: Commands) -> None:
    project_help = "the Google Cloud project; by default INTAKT_PUBSUB_PROJECT"
    add = add_command(commands, "worker", worker, json=False).add_argument
    add("--drain", action="store_true", help="exit once no job can move; with status 1 if a feed is stopped")
    for name, (default, text) in TIMES.items():
        add(f"--{name}", type=seconds, default=default, metavar="TIME", help=f"{text} (default {default}s)")
    attempts_help = "how often a job may fail before it is dead (default %(default)s)"
    add("--max-attempts", type=count, default=DEFAULT_RETRIES.max_attempts, metavar="N", help=attempts_help)
    add_silent_after(add)
    add("--host", default=HOST, help="the address of /healthz and /metrics (default %(default)s)")
    add("--port", type=count, metavar="N", help="their port; without it they are not served")
    add("--pubsub-project", metavar="ID", help=f"be woken through Pub/Sub: {project_help}")
    add = add_command(commands, "relay", relay, json=False).add_argument
    add("--pubsub-project", metavar="ID", help=project_help)
    add("--drain", action="store_true", help="exit once the outbox is empty")
    jobs.register(commands)


def add_silent_after(add: Callable[..., object]) -> None:
    text = "tell INTAKT_WEBHOOK_URL of a feed that has delivered nothing for this long; may be repeated"
    add("--silent-after", type=_silence, action="append", default=[], metavar="[FEED=]TIME", help=text)


def worker(intakt: Intakt, arguments: argparse.Namespace) -> int:
    """Run queued jobs."""
    settings = {
        name: getattr(arguments, name) for name in (*TIMES, "drain", "max_attempts", "pubsub_project", "host", "port")
    }
    stopped_by = intakt.work(stop=_as_service(), silent_after=dict(arguments.silent_after), **settings)
    for job in stopped_by:
        say(f"intakt: job {job.job} of {job.tenant}/{job.feed} is {job.state}. See `intakt jobs explain {job.job}`.")
    return int(bool(stopped_by))


def relay(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Publish word of queued jobs to Google Pub/Sub."""
    intakt.relay(arguments.pubsub_project, drain=arguments.drain, stop=_as_service())


def seconds(text: str) -> float:
    if not (found := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)([smhd]?)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 30s, 5m, 6h or 2d")
    return float(found[1]) * UNITS[found[2]]


def _silence(text: str) -> tuple[str, float]:
    feed, _, limit = text.rpartition("=")
    return feed or "*", seconds(limit)


class _ToTerminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime(record.created))} {record.getMessage()}")


def _as_service() -> Event:
    log = logging.getLogger("intakt")
    log.setLevel(logging.INFO)
    log.handlers = [_ToTerminal()]
    return stop_on_signal()


def stop_on_signal() -> Event:
    """The first signal sets the event; a second ends the process, which is also safe."""
    stop = Event()

    def on_signal(*_: object) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        stop.set()

    for number in STOP_SIGNALS:
        signal.signal(number, on_signal)
    return stop
