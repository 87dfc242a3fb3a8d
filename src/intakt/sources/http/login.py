"""What a request carries to prove who asks."""

import json
import time
from base64 import b64encode
from collections.abc import Callable, Mapping
from urllib.parse import quote_plus, urlencode

from intakt.errors import UsageError
from intakt.secret_values import conceal
from intakt.sources.http.exchange import Reply, Work, shown
from intakt.sources.http.settings import HttpSettings, OAuth

Post = Callable[[str, Mapping[str, str], bytes], Work[Reply]]
_PRESET_HEADERS = {
    "ckan": ("Authorization", ""),
    "arcgis": ("X-Esri-Authorization", "Bearer"),
    "opendatasoft": ("Authorization", "Apikey"),
}


class Login:
    def __init__(self, source: HttpSettings, post: Post) -> None:
        self._source, self._post = source, post
        self._granted, self._expires = "", 0.0
        self.secrets: set[str] = set()
        """The tokens in use, which a reply may echo."""

    def params(self) -> dict[str, str]:
        source = self._source
        return {source.token_param: self._token()} if source.token_param else {}

    def headers(self) -> Work[dict[str, str]]:
        source = self._source
        if source.user:
            return _basic(source.user, source.password.reveal() if source.password else "")
        if source.oauth:
            if time.monotonic() >= self._expires:
                yield from self._ask(source.oauth)
            return {"Authorization": f"Bearer {self._granted}"}
        if not source.token or source.token_param:
            return {}
        name, prefix = _PRESET_HEADERS.get(source.preset or "", ("Authorization", "Bearer"))
        if source.token_header:
            name, prefix = source.token_header, ""
        return {name: f"{source.token_prefix or prefix} {self._token()}".strip()}

    def forget(self) -> bool:
        """Return whether there was a token that can be asked for anew."""
        had, self._expires = bool(self._expires), 0.0
        return had

    def _token(self) -> str:
        assert self._source.token
        self.secrets = {token := self._source.token.reveal()}
        return token

    def _ask(self, oauth: OAuth) -> Work[None]:
        form, secret = {"grant_type": "client_credentials", **oauth.params}, oauth.client_secret.reveal()
        headers = {"Accept": "application/json"}
        if oauth.send_as == "form":
            form |= {"client_id": oauth.client_id, "client_secret": secret}
        else:
            headers |= _basic(quote_plus(oauth.client_id), quote_plus(secret))  # RFC 6749, 2.3.1
        asked_at = time.monotonic()
        reply = yield from self._post(oauth.token_url, headers, urlencode(form).encode())
        with reply.body:
            try:
                granted = dict(json.load(reply.body))
                lifetime = float(granted.get("expires_in") or 3600)
            except (ValueError, TypeError):
                granted, lifetime = {}, 0
        if reply.status != 200 or not isinstance(token := granted.get("access_token"), str):
            # Only the error's code, since the rest might hold a token under another name.
            code = f" ({granted['error']})" if isinstance(granted.get("error"), str) else ""
            raise UsageError(
                f"{shown(oauth.token_url)} answered {reply.status}{code} and gave no token. "
                "Check `token_url`, `client_id`, `client_secret` and `send_as`."
            )
        self._granted, self._expires = conceal(token), asked_at + 0.9 * lifetime
        self.secrets = {token}


def _basic(user: str, password: str) -> dict[str, str]:
    return {"Authorization": "Basic " + conceal(b64encode(f"{user}:{password}".encode()).decode())}
