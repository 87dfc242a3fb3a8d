"""What is asked for: an address and, for a POST, a JSON body."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from intakt.exact_json import to_json
from intakt.schema.derived import path_steps
from intakt.sources.http.exchange import with_params
from intakt.sources.http.settings import HttpSettings


class Request(NamedTuple):
    url: str
    body: dict[str, Any] | None = None
    takes_values_in_body: bool = False

    @classmethod
    def first_of(cls, plan: HttpSettings) -> "Request":
        return cls(with_params(plan.url, plan.params), plan.body, plan.body is not None and plan.page_in == "body")

    @property
    def content(self) -> bytes | None:
        return None if self.body is None else to_json(self.body)

    def with_value(self, name: str, value: object) -> "Request":
        """In a body, the name is a path such as `variables.after`."""
        if self.takes_values_in_body:
            return self._replace(body=_put(self.body, path_steps(name), value))
        return self._replace(url=with_params(self.url, {name: value}))


def _put(holder: Any, steps: list[str], value: object) -> Any:
    if not steps:
        return value
    holder = holder if isinstance(holder, dict) else {}
    return {**holder, steps[0]: _put(holder.get(steps[0]), steps[1:], value)}


def with_texts(value: Any, fill: Callable[[str], Any]) -> Any:
    """`params` or a body with each text filled in. A member is left out where `fill` makes None of its text."""
    if isinstance(value, Mapping):
        filled = {key: with_texts(each, fill) for key, each in value.items()}
        return {key: each for key, each in filled.items() if each is not None or value[key] is None}
    if isinstance(value, list):
        return [with_texts(each, fill) for each in value]
    return fill(value) if isinstance(value, str) else value
