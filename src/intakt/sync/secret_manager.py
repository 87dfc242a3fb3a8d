"""Google Secret Manager, by its REST API."""

import base64
from functools import cache
from typing import Any

import httpx

from intakt import environment
from intakt.errors import IntaktError, UnavailableError, missing_extra
from intakt.http_client import HttpClient

try:
    import google.auth
    from google.auth.exceptions import GoogleAuthError
    from google.auth.transport.requests import Request
except ImportError:
    raise missing_extra("Google Secret Manager", "secret-manager") from None

ADDRESS = "https://secretmanager.googleapis.com"


def create(name: str, content: bytes) -> None:
    """`name` is `projects/PROJECT/secrets/ID`."""
    parent, _, id_ = name.rpartition("/")
    _call("POST", f"{parent}?secretId={id_}", {"replication": {"automatic": {}}})
    _call("POST", f"{name}:addVersion", {"payload": {"data": base64.b64encode(content).decode()}})


def read(name: str) -> bytes:
    if not (found := _call("GET", f"{name}/versions/latest:access")):
        raise IntaktError("its credential is no longer in Secret Manager. Hand it over again.")
    return base64.b64decode(found["payload"]["data"])


def delete(name: str) -> None:
    _call("DELETE", name)


def _call(method: str, path: str, body: dict[str, Any] | None = None) -> Any:
    """None if there is nothing to get or delete. No reply is quoted, since it may repeat the request."""
    url = f"{environment.get('INTAKT_SECRET_MANAGER_URL') or ADDRESS}/v1/{path}"
    try:
        if not (login := _login()).valid:
            login.refresh(Request())
        with HttpClient(timeout=20) as client:
            reply = client.request(method, url, json=body, headers={"Authorization": f"Bearer {login.token}"})
    except (GoogleAuthError, httpx.HTTPError) as error:
        raise UnavailableError(
            f"cannot reach Secret Manager ({type(error).__name__}). Check GOOGLE_APPLICATION_CREDENTIALS."
        ) from None
    if reply.status_code == 404 and method != "POST":
        return None
    if not reply.is_success:
        raise UnavailableError(f"Secret Manager answered {reply.status_code}. Check the project and the role in it.")
    return reply.json()


@cache
def _login() -> Any:
    return google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])[0]
