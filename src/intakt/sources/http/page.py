"""A reply in JSON, and the ways into it."""

import io
import json
import re
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import webencodings

from intakt.errors import InputError
from intakt.schema.derived import path_steps
from intakt.sources.http.exchange import Reply, shown

NOWHERE: Any = object()


class Page:
    def __init__(self, reply: Reply, content: bytes) -> None:
        self.reply, self.content = reply, content

    @cached_property
    def text(self) -> str:
        return str(webencodings.decode(self.content, self.reply.charset, "strict")[0])

    @cached_property
    def document(self) -> Any:
        try:
            return json.loads(self.text, parse_float=Decimal, parse_int=Decimal)
        except (ValueError, RecursionError):
            raise self.wrong("is not JSON, or is cut short", "Check `url` and the log-in") from None

    def at(self, path: str) -> Any:
        """None where the path leads nowhere."""
        return None if (value := value_at(self.document, path)) is NOWHERE else value

    def count_at(self, path: str) -> int | None:
        return count_in(self.at(path))

    def refuse_errors(self, records: object) -> None:
        """Many APIs send an error with the status 200, and no records or only some."""
        if isinstance(said := self.document, dict) and said is not records:
            errors = [said.get(name) for name in ("error", "errors") if said.get(name) is not records]
            if any(errors) or any(said.get(name) is False for name in ("ok", "success")):
                raise self.wrong(
                    "has errors beside its records, which may be incomplete", "Try later, or mend the request"
                )

    def records_path(self, stated: str | None) -> str:
        return stated or ("features" if self.at("type") == "FeatureCollection" else "$")

    def wrong(self, fault: str, advice: str) -> InputError:
        quoted = replace(self.reply, body=io.BytesIO(self.content)).words()
        return InputError(f"the reply of {shown(self.reply.url)} {fault}. {advice}. It begins: {quoted}")


def value_at(value: Any, path: str) -> Any:
    """NOWHERE if a step is missing, and None if one is null. In an array, a word picks the link with that `rel`."""
    if isinstance(value, dict) and path in value:  # such as @odata.nextLink
        return value[path]
    for step in [] if path == "$" else path_steps(path.removeprefix("$") if path.startswith("$[") else path):
        if value is None:
            return None
        if isinstance(value, list) and re.fullmatch(r"-?[0-9]{1,9}", step):
            value = value[int(step)] if -len(value) <= int(step) < len(value) else NOWHERE
            continue
        if isinstance(value, list):
            value = {str(item.get("rel")): item for item in value if isinstance(item, dict)}
        value = value.get(step, NOWHERE) if isinstance(value, dict) else NOWHERE
    return value


def count_in(value: object) -> int | None:
    return int(str(value)) if re.fullmatch(r"[0-9]{1,18}", str(value)) else None
