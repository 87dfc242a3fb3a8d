"""Answers `/healthz` and `/metrics`."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import Any

import msgspec

from intakt.errors import UsageError
from intakt.runtime.feeds.state import log
from intakt.runtime.health.status import Status

DEFAULT_PORT = 8081


@contextmanager
def serving(
    host: str, port: int | None, latest: Callable[[], Status | str], metrics: Callable[[], bytes]
) -> Iterator[None]:
    """`latest` gives the status, or why there is none. If no port was asked for, a busy one stops no feed."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            route = self.path.partition("?")[0]
            if route == "/healthz":
                healthy, body = _health(latest())
                self._reply(200 if healthy else 503, "application/json", body)
            elif route == "/metrics":
                self._reply(200, "text/plain; version=0.0.4; charset=utf-8", metrics())
            else:
                self._reply(404, "text/plain", b"There are /healthz and /metrics.\n")

        do_HEAD = do_GET

        def _reply(self, status: int, type_: str, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", type_)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        def log_message(self, *_: Any, **__: Any) -> None:
            pass

    class Server(ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        allow_reuse_address = daemon_threads = True

        def handle_error(self, *_: Any) -> None:
            """A probe that hangs up early is no news."""

    wanted = DEFAULT_PORT if port is None else port
    try:
        server = Server((host, wanted), Handler)
    except (OSError, OverflowError) as error:
        trouble = f"health cannot be served on {host}, port {wanted}: {error}. Choose another --host or --port."
        if port is not None:
            raise UsageError(trouble) from None
        log.warning("%s", trouble)
        server = None
    if server is None:
        yield
        return
    with server:
        Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        facts = {"host": host, "port": server.server_address[1]}
        log.info("health is served on %(host)s, port %(port)s", facts, extra={"facts": facts})
        try:
            yield
        finally:
            server.shutdown()


def _health(status: Status | str) -> tuple[bool, bytes]:
    """Causes are left to `intakt status`: they may quote a tenant's values, and the port asks for no login."""
    if isinstance(status, str):
        unknown = {"healthy": False, "cause": status, "feeds": [], "batches": [], "tasks": []}
        return False, msgspec.json.encode(unknown) + b"\n"
    body = {
        "healthy": status.healthy,
        "feeds": [{"feed": f.feed, "tenant": f.tenant, "healthy": f.healthy, "state": f.state} for f in status.feeds],
        "batches": [{"dataset": b.dataset, "tenant": b.tenant, "healthy": b.healthy} for b in status.batches],
        "tasks": [{"kind": t.kind, "name": t.name, "healthy": t.healthy, "state": t.state} for t in status.tasks],
    }
    return status.healthy, msgspec.json.encode(body) + b"\n"
