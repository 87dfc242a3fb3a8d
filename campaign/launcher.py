"""Starts `intakt` commands as processes. They are forked with their imports done, which spares most of their cost."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace

PRELOADED = ["intakt.cli.main", "intakt.runtime.engine", "intakt.archive.bucket", "intakt.formats.delimited.reader"]
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([*PRELOADED, "google.cloud.pubsub_v1", __name__])
_LOCK = threading.Lock()  # two threads that poll one child can both read its exit status, and one gets it wrong


def _forget_known_bytes():
    from intakt.intake import recognition
    from intakt.parse.guards import Guards

    recognition.Recognition.verdict = lambda _: recognition.NEW
    Guards.check_repeats = lambda *_: None


def _ignore_leases():
    from intakt.queue import jobs

    jobs.evict = lambda *_: None
    check = " and attempt = %(attempt)s and (state = 'running' or (attended and state = 'queued'))"
    assert check in jobs.SQL._texts["end"]
    jobs.SQL._texts["end"] = jobs.SQL._texts["end"].replace(check, "")


def _ignore_fences():
    from intakt.intake import cursors

    def move(db, feed, moves, fenced=cursors.move):
        stored = cursors.read(db, feed, moves)
        fenced(db, feed, {name: (stored.get(name), after) for name, (_, after) in moves.items()})

    cursors.move = move


def _skip_to_snapshots():
    from intakt.sources.replica.postgres.follower import Follower

    def catch_up(self, decoder, position):
        decoder.position = position
        yield from ()

    Follower._catch_up = catch_up


GATES = {
    "known-bytes": _forget_known_bytes,
    "lease": _ignore_leases,
    "fence": _ignore_fences,
    "catch-up": _skip_to_snapshots,
}
"""Ways to switch a gate off. The product has no such switch, so they patch it in the child."""


def _hurry():
    """`intakt run` has no flags for these waits, and with its own one fault would take half a minute."""
    from intakt.api import feeds
    from intakt.batches import closing
    from intakt.runtime.feeds import session

    usual = feeds.worker_settings()
    feeds.worker_settings = lambda **_: replace(usual, lease=3, retries=replace(usual.retries, backoff=0.1))
    for module in (session, closing):
        assert module.PAUSED_AFTER
        module.PAUSED_AFTER = "5s"


def _run(arguments, env, log, folder, gate_off):
    from intakt.cli.main import main

    os.environ.update(env)
    os.chdir(folder)
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    if arguments[0] == "run":
        _hurry()
    if gate_off:
        GATES[gate_off]()
    sys.exit(main(arguments))


class Command:
    def __init__(self, arguments, env, log, folder, gate_off):
        self._process = _CONTEXT.Process(
            target=_run, args=([*map(str, arguments)], env, log, folder, gate_off), daemon=True
        )
        with _LOCK:
            self._process.start()
        self.pid, self._status = self._process.pid, None

    @property
    def status(self):
        """None while it runs."""
        with _LOCK:
            if self._status is None and (status := self._process.exitcode) is not None:
                self._status = status
                self._process.close()  # or a long campaign would run out of descriptors
            return self._status

    def send(self, number):
        if self.status is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def wait(self):
        while (status := self.status) is None:
            time.sleep(0.01)
        return status

    def kill(self):
        self.send(signal.SIGKILL)
        return self.wait()
