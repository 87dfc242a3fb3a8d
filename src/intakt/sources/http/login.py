"""What a request carries to prove who asks."""

import json
import time
from base64 import b64encode
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from threading import Lock
from urllib.parse import quote_plus, urlencode

from intakt.errors import UsageError
from intakt.secret_values import conceal
from intakt.sources.http.exchange import Reply, Work, finished, shown
from intakt.sources.http.settings import HttpSettings, OAuth
from intakt.sources.http.token_file import Grant, TokenFile

Post = Callable[[str, Mapping[str, str], bytes], Work[Reply]]
_PRESET_HEADERS = {
    "ckan": ("Authorization", ""),
    "arcgis": ("X-Esri-Authorization", "Bearer"),
    "opendatasoft": ("Authorization", "Apikey"),
}


class Login:
    def __init__(self, source: HttpSettings, post: Post, home: Path | None) -> None:
        self._source, self._post, self._home = source, post, home
        self._grant, self._refused, self._asking = Grant(), "", Lock()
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
            with self._asking:
                if not self._serves(self._grant):
                    self._grant = yield from self._renewed(source.oauth)
                    self.secrets = {conceal(self._grant.access_token)}
                return {"Authorization": f"Bearer {self._grant.access_token}"}
        if not source.token or source.token_param:
            return {}
        name, prefix = _PRESET_HEADERS.get(source.preset or "", ("Authorization", "Bearer"))
        if source.token_header:
            name, prefix = source.token_header, ""
        return {name: f"{source.token_prefix or prefix} {self._token()}".strip()}

    def forget(self, credential: str) -> bool:
        """The server has refused this Authorization. Return whether another can be asked for."""
        self._refused = credential.removeprefix("Bearer ")
        return bool(self._source.oauth)

    def _token(self) -> str:
        assert self._source.token
        self.secrets = {token := self._source.token.reveal()}
        return token

    def _serves(self, grant: Grant) -> bool:
        assert self._source.oauth
        is_ours = grant.params == self._source.oauth.params
        return is_ours and time.time() < grant.expires and grant.access_token != self._refused

    def _renewed(self, oauth: OAuth) -> Work[Grant]:
        if not oauth.refresh_token:
            return (yield from self._ask(oauth, {"grant_type": "client_credentials"}))
        with closing(TokenFile(oauth, oauth.refresh_token.reveal(), self._home)) as kept:
            while not kept.try_lock():
                yield 0.1
            if self._serves(grant := kept.read()):
                return grant
            kept.write(grant)  # to know that the next one can be kept, before this one is spent
            form = {"grant_type": "refresh_token", "refresh_token": conceal(grant.refresh_token)}
            # With no halt, at which the work could be given up with the new token unread.
            kept.write(grant := finished(self._ask(oauth, form)))
            return grant

    def _ask(self, oauth: OAuth, form: dict[str, str]) -> Work[Grant]:
        form, headers = form | oauth.params, {"Accept": "application/json"}
        if not oauth.client_secret:
            form["client_id"] = oauth.client_id
        elif oauth.send_as == "form":
            form |= {"client_id": oauth.client_id, "client_secret": oauth.client_secret.reveal()}
        else:
            headers |= _basic(quote_plus(oauth.client_id), quote_plus(oauth.client_secret.reveal()))  # RFC 6749, 2.3.1
        asked_at = time.time()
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
            is_spent = oauth.refresh_token and granted.get("error") == "invalid_grant"
            advice = "Check `token_url`, `client_id`, `client_secret` and `send_as`."
            raise UsageError(
                f"{shown(oauth.token_url)} answered {reply.status}{code} and gave no token. "
                + ("Get a new refresh token, and put it where `refresh_token` points." if is_spent else advice)
            )
        self._refused = ""
        following = conceal(str(granted.get("refresh_token") or form.get("refresh_token", "")))
        return Grant(following, token, asked_at + 0.9 * lifetime, oauth.params)


def _basic(user: str, password: str) -> dict[str, str]:
    return {"Authorization": "Basic " + conceal(b64encode(f"{user}:{password}".encode()).decode())}
