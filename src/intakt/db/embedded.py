"""Reaches, starts and stops the PostgreSQL that lives in a home folder.

Two file locks order everything, and the system frees both when their holders die:
`turn` is held to connect, start or stop; `alive` is held by the keeper and inherited by every server process.
"""

import fcntl
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from psycopg import pq
from psycopg.conninfo import make_conninfo

from intakt import environment
from intakt.db.statements import Connection
from intakt.errors import UnavailableError, UsageError

ROLE = "intakt"
SESSION = {"user": ROLE, "dbname": "postgres", "options": "", "application_name": "intakt", "client_encoding": "utf8"}
PATIENCE_SECONDS = 300  # recovery after a crash replays up to a gigabyte of log
POLL_SECONDS = 0.02
DEFAULT_IDLE_SECONDS = 600


@dataclass(frozen=True)
class Cluster:
    """The files of one embedded server."""

    folder: Path

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def log(self) -> Path:
        return self.folder / "log"

    @property
    def address(self) -> Path:
        return self.folder / "address.json"

    @property
    def server_pid(self) -> Path:
        return self.folder / "server.pid"

    def identity(self) -> str | None:
        """Differs for a folder that was moved, copied or put in the place of another. None if it is gone."""
        try:
            return f"{self.folder.stat().st_ino} {self.folder}"
        except FileNotFoundError:
            return None

    def last_address(self) -> dict[str, Any]:
        """Empty if there is none. A copied home must not take the address of its original for its own."""
        with suppress(FileNotFoundError, json.JSONDecodeError):
            address: dict[str, Any] = json.loads(self.address.read_bytes())
            if address["home"] == self.identity():
                return address
        return {}

    def open_session(self) -> Connection | None:
        """None while the server takes no connections. A server that is up and refuses this one raises."""
        if not (address := self.last_address()):
            return None
        where = make_conninfo(host=address["sockets"], hostaddr="", port=address["port"], **SESSION)
        with suppress(psycopg.OperationalError):
            return Connection.connect(where, autocommit=True, prepare_threshold=None)
        if pq.PGconn.ping(os.fsencode(where)) in (pq.Ping.REJECT, pq.Ping.NO_RESPONSE):
            return None
        return Connection.connect(where, autocommit=True, prepare_threshold=None)

    @contextmanager
    def lock(self, name: str, *, wait: bool) -> Iterator[int | None]:
        """Yield the locked descriptor, or None if the lock is taken and `wait` is false."""
        descriptor = os.open(self.folder / f"{name}.lock", os.O_CREAT | os.O_RDONLY, 0o644)
        try:
            locked = None
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                locked = descriptor
            yield locked
        finally:
            os.close(descriptor)

    def is_alive(self) -> bool:
        with self.lock("alive", wait=False) as free:
            return free is None


def connect(home: Path) -> Connection:
    cluster = Cluster(home / "postgres")
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    cluster.folder.mkdir(mode=0o700, exist_ok=True)
    started = False
    with cluster.lock("turn", wait=True):
        for _ in _patiently():
            with cluster.lock("alive", wait=False) as free:
                if free is not None:
                    if started:
                        break
                    _start_keeper(cluster, free)
                    started = True
            try:
                if db := cluster.open_session():
                    return db
            except psycopg.OperationalError as error:
                cause = str(error).strip().split("\n")[0].rpartition("FATAL:")[2].strip()
                raise UnavailableError(
                    f"the embedded PostgreSQL refused the connection: {cause}. `intakt db stop` ends all its sessions."
                ) from None
    raise UnavailableError(f"the embedded PostgreSQL did not start: {_last_complaint(cluster)} See {cluster.log}.")


def stop(home: Path) -> bool:
    """Stop the server and wait for its end. Return whether it was running."""
    cluster = Cluster(home / "postgres")
    if not cluster.folder.is_dir():
        return False
    with cluster.lock("turn", wait=True):
        if not cluster.is_alive():
            return False
        signalled = False
        for _ in _patiently():
            if not cluster.is_alive():
                return True
            # The keeper records the id only while its own child runs, so no stranger gets the signal.
            with suppress(FileNotFoundError, ValueError, ProcessLookupError):
                if not signalled:
                    os.kill(int(cluster.server_pid.read_bytes()), signal.SIGINT)
                    signalled = True
    raise UnavailableError(f"the embedded PostgreSQL did not stop. See {cluster.log}.")


def _patiently() -> Iterator[None]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        yield
        time.sleep(POLL_SECONDS)


def _start_keeper(cluster: Cluster, alive: int) -> None:
    idle = environment.get("INTAKT_IDLE_SECONDS") or str(DEFAULT_IDLE_SECONDS)
    if not idle.isdecimal():
        raise UsageError("INTAKT_IDLE_SECONDS must be a whole number of seconds; 0 keeps the server up.")
    cluster.server_pid.unlink(missing_ok=True)
    with suppress(FileNotFoundError):
        cluster.log.replace(cluster.log.with_suffix(".old"))
    with cluster.log.open("ab") as log:
        # The keeper forks at once, so this returns and leaves no child to wait for.
        subprocess.run(
            [sys.executable, "-P", "-m", "intakt.db.keeper", str(cluster.folder), str(alive), idle],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[alive],
            start_new_session=True,
            check=False,
        )


def _last_complaint(cluster: Cluster) -> str:
    lines = cluster.log.read_text(encoding="utf-8", errors="replace").strip().split("\n")
    # The last of these may only say that the server was starting up when a client knocked.
    serious = [line for line in lines if re.search(r"(FATAL|PANIC|error):(?! +the database system is)", line)]
    complaint = re.sub(r".*?(FATAL|PANIC|error):", "", (serious or lines)[-1]).strip().rstrip(".")
    return f"{complaint or 'it wrote no log, so the disk may be full'}."
