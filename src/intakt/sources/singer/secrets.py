"""A tap's secrets: given to it, and kept out of what it says."""

import json
import re
from base64 import b64encode
from typing import Any
from urllib.parse import unquote

from intakt.secret_values import Secret, conceal, is_unmistakable
from intakt.sources.singer.settings import SingerSettings

SHORTEST = 8  # a shorter one could be a part of any value
_CREDENTIAL = re.compile(r"token|secret|pass|pwd|key|credential|auth", re.IGNORECASE)


class Secrets:
    def __init__(self, source: SingerSettings) -> None:
        self._folder, self._hidden = source.working_folder, dict[str, str]()
        self.config = self._revealed(source.config, "config")
        self.env: dict[str, str] = self._revealed(source.env, "env")

    def hidden(self, text: bytes, *, is_data: bool) -> bytes:
        """JSON, with the name of each credential in its place. In data, a short word stays, since it may be a value."""
        for mark, value in sorted(self._hidden.items(), key=lambda each: -len(each[1])):
            if not is_data or is_unmistakable(value):
                spellings = {json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]}
                for spelled in spellings | {each.replace("/", r"\/") for each in spellings}:
                    text = text.replace(spelled.encode(), mark.encode())
        return text

    def restored(self, text: str) -> str:
        for mark, value in self._hidden.items():
            text = text.replace(mark, json.dumps(value)[1:-1])
        return text

    def _revealed(self, value: Any, path: str) -> Any:
        if (
            isinstance(value, dict)
            and list(value) in (["env"], ["file"])
            and isinstance(next(iter(value.values())), str)
        ):
            value = Secret(env=value["env"]) if "env" in value else Secret(file=self._folder / value["file"])
        if isinstance(value, Secret):
            return self._noted(value.reveal(), path)
        if isinstance(value, dict):
            return {key: self._revealed(each, f"{path}.{key}") for key, each in value.items()}
        return (
            [self._revealed(each, f"{path}.{n}") for n, each in enumerate(value)] if isinstance(value, list) else value
        )

    def _noted(self, secret: str, path: str) -> str:
        """A host or a user's name may be given as a secret too, and is then no reason to alter a record."""
        name = re.sub(r"[^\w.]", "_", path)
        if login := re.search(r"://[^/:@]*:([^/]+)@", secret):
            self._hidden[f"***{name}***"] = login[0]
            conceal(unquote(conceal(login[1])))
        elif len(secret) >= SHORTEST and _CREDENTIAL.search(path):
            self._hidden[f"***{name}***"] = secret
            for sent in (secret, f"{secret}:"):  # as in basic authentication
                conceal(b64encode(sent.encode()).decode().rstrip("="))
        return secret
