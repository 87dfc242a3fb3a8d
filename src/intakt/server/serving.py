"""Listens, and serves until SIGTERM."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn

from intakt import environment
from intakt.api.client import Intakt
from intakt.errors import UnavailableError, UsageError
from intakt.server.app import create_app
from intakt.server.context import Context
from intakt.server.settings import is_loopback, settings_for

GRACE_SECONDS = 20


def serve(intakt: Intakt, host: str, port: int, say: Callable[[str], None]) -> None:
    if not is_loopback(host) and not (environment.get("INTAKT_OIDC_ISSUER") and environment.get("INTAKT_SERVER_URL")):
        raise UsageError(
            f"to listen on {host}, the server needs a provider and its public address. "
            "Set INTAKT_OIDC_ISSUER, INTAKT_OIDC_CLIENT_ID and INTAKT_SERVER_URL."
        )
    with listening_server(intakt, host, port) as server:
        say(f"Serving at {server.url}")
        if not server.has_provider:
            say(f"Sign in as the local administrator: {intakt.sign_in_link(server.url)}")
        server.run()


class Listening:
    def __init__(self, context: Context, listener: socket.socket) -> None:
        config = uvicorn.Config(
            create_app(context),
            log_level="warning",
            access_log=False,  # addresses hold sign-in codes and signatures
            server_header=False,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        self.url, self.has_provider = context.settings.url, context.provider is not None
        self._server, self._listener = uvicorn.Server(config), listener

    def run(self) -> None:
        self._server.run([self._listener])

    def stop(self) -> None:
        self._server.should_exit = True


@contextmanager
def listening_server(intakt: Intakt, host: str, port: int) -> Iterator[Listening]:
    """Requests wait until it is run."""
    with _listening(host, port) as listener:
        own_url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        context = Context(intakt, settings_for(own_url))
        context.prepare()
        yield Listening(context, listener)


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise UnavailableError(f"cannot listen on {host} port {port}: {error}. Choose another --port.") from None
    # asyncio sets this only on sockets that it made; without it, each reply on a kept connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
