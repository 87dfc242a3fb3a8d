"""A proxy on loopback that records what a server sends, and can hang up on a client."""

import selectors
import socket
import socketserver
from contextlib import contextmanager, suppress
from threading import Thread


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        """A connection's bytes stay together, so that no other's can hide a word by coming in its middle."""
        self.server.connections.append(received := bytearray())
        with (
            suppress(OSError),
            socket.create_connection(("127.0.0.1", self.server.target)) as far,
            selectors.DefaultSelector() as ready,
        ):
            ready.register(self.request, selectors.EVENT_READ, far)
            ready.register(far, selectors.EVENT_READ, self.request)
            while True:
                for key, _ in ready.select():
                    if not (data := key.fileobj.recv(1 << 16)):
                        return
                    if key.fileobj is far:
                        received += data
                    elif self.server.cut_at and self.server.cut_at in data:
                        return
                    key.data.sendall(data)


class Wire(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target, self.port, self.connections = target, self.server_address[1], []
        self.cut_at = None

    @property
    def received(self):
        return b"".join(self.connections)


@contextmanager
def recording(port):
    with Wire(port) as wire:
        Thread(target=wire.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield wire
        finally:
            wire.shutdown()
