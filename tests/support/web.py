"""A web server on loopback, whose replies a test writes."""

import json
import ssl
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit


class Request(NamedTuple):
    path: str
    query: dict
    headers: object
    form: dict
    at: float
    json: object


def reply(body=b"", status=200, **headers):
    """A header of None is left out. A wrong Content_Length makes a reply that is cut short."""
    if not isinstance(body, bytes):
        body, headers = json.dumps(body).encode(), {"Content_Type": "application/json", **headers}
    return status, {"Content_Length": len(body), **headers}, body


class Web:
    """`answer` takes a Request, and gives a `reply` or else what to send as JSON."""

    def __init__(self, answer=None, certificates=None):
        self.answer, self.certificates, self.requests, self.port = answer, certificates, [], 0
        self.start()
        self.url = f"http{'s' * bool(certificates)}://127.0.0.1:{self.port}"

    def start(self):
        self._server = server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        server.web, server.handle_error, self.port = self, lambda *_: None, server.server_address[1]
        if made := self.certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(made.server_cert, made.server_key)
            server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        parts, form = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        query, body = dict(parse_qsl(parts.query)), json.loads(form) if form.startswith("{") else None
        request = Request(parts.path, query, self.headers, dict(parse_qsl(form)), time.time(), body)
        self.server.web.requests.append(request)
        answer = self.server.web.answer(request)
        status, headers, body = answer if isinstance(answer, tuple) else reply(answer)
        self.send_response_only(status)
        for name, value in {"Date": self.date_time_string(), **headers}.items():
            if value is not None:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_POST = do_HEAD = do_GET


@contextmanager
def serving(answer=None, certificates=None):
    with closing(Web(answer, certificates)) as web:
        yield web
