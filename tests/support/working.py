"""Workers, and ways to catch a job at a known point."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import psycopg

from support.commands import waiting_sessions
from support.place import wait_until


def enqueue(place, content, into="t", **arguments):
    report = place.load(content, into, queue=True, **arguments)
    assert report.status == "queued", report
    return report.job


def states(place):
    return [state for (state,) in place.execute("select state from intakt_ledger.jobs order by id")]


def delivery_states(place):
    return [state for (state,) in place.execute("select state from intakt_ledger.deliveries order by id")]


def events(place, job):
    return [event.event for event in place.api.job(job).events]


@contextmanager
def worker_thread(place, **settings):
    stop = Event()
    with ThreadPoolExecutor(1) as thread:
        work = thread.submit(place.api.work, stop=stop, **settings)
        try:
            yield stop
        finally:
            stop.set()
            work.result(60)


@contextmanager
def process(place, *arguments, **options):
    with place.start(*arguments, **options) as started:
        try:
            yield started
        finally:
            started.send_signal(signal.SIGKILL)


@contextmanager
def writes_barred(place):
    """A write gets as far as its number, with its rows in and its dataset locked. Yields a wait for that moment."""
    with psycopg.connect(place.url) as db:
        db.execute("select from intakt_ledger.write_counter for update")
        yield lambda: wait_until(lambda: waiting_sessions(place), "a write to reach the bar")


@contextmanager
def archive_away(place):
    """Files stand where the archive's folders were, which is an error that can heal."""
    folders = [place.home / "archive" / area for area in ("raw", "journal")]
    for folder in folders:
        folder.rename(place.home / folder.name)
        folder.touch()
    try:
        yield
    finally:
        for folder in folders:
            folder.unlink()
            (place.home / folder.name).rename(folder)
