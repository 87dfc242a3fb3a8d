"""`intakt serve` in a process of its own, and people who call it."""

import re
import subprocess
from contextlib import ExitStack, contextmanager

import httpx

from support.place import wait_until


class Served:
    def __init__(self, place, provider, url, log, stack):
        self.place, self.provider, self.url, self.log, self._stack = place, provider, url, log, stack

    def caller(self, token=None):
        """An HTTP client of the server; with no token, nobody's."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return self._stack.enter_context(httpx.Client(base_url=self.url, headers=headers, timeout=60, verify=False))

    def signed_in(self, login, ago=0):
        """As LOGIN@farm.test, who entered a password `ago` seconds before."""
        return self._session(id_token=self.provider.id_token(login, ago))

    def administrator(self):
        """On a server that has no provider."""
        return self._session(link_code=self.place.api.sign_in_link(self.url).partition("=")[2])

    def _session(self, **proof):
        return self.caller(answer(self.caller().post("/v1/sessions", json=proof), 201)["token"])


@contextmanager
def serving(place, provider=None, env=None, port=0, log_name="server.log"):
    log = place.folder / log_name
    env = {**(provider.env if provider else {}), **(env or {})}
    with log.open("w") as file, ExitStack() as stack:
        process = place.start("serve", "--port", port, env=env, stdout=file, stderr=subprocess.STDOUT)
        stack.callback(process.wait)
        stack.callback(process.kill)
        wait_until(lambda: process.poll() is not None or re.search(r"Serving at .*\n", log.read_text()), "the server")
        assert process.poll() is None, log.read_text()
        served = Served(place, provider, re.search(r"Serving at (\S+)", log.read_text())[1], log, stack)
        served.process = process
        yield served
    assert "Traceback" not in log.read_text(), log.read_text()


def answer(response, status=200):
    """The body of a reply that must have this status. An error must be problem details."""
    assert response.status_code == status, (response.status_code, response.text)
    if status >= 400:
        assert response.headers["content-type"] == "application/problem+json"
        assert response.json()["status"] == status
    return response.json() if response.content else None
