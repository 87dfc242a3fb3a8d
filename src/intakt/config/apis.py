"""The `apis:` of `intakt.yaml`: settings that the endpoints of one API share."""

from typing import Any

from intakt.config.settings import stated
from intakt.errors import UsageError
from intakt.sources.http.settings import PAGING, below


def with_api(source: Any, apis: Any, where: str) -> Any:
    """A `source:` block with the settings of the API that it names. Its own win, and its `url` lies below the API's."""
    if not isinstance(source, dict) or "api" not in source:
        return source
    own = dict(stated(source))
    if not isinstance(apis, dict) or not isinstance(shared := apis.get(str(name := own.pop("api", ""))), dict):
        known = ", ".join(apis) if isinstance(apis, dict) else ""
        raise UsageError(f"{where}there is no API {source['api']!r} under `apis`. Choose from: {known or 'none yet'}.")
    shared = {part: value for part, value in stated(shared).items() if part not in PAGING or "paging" not in own}
    if not isinstance(base := shared.get("url"), str):
        raise UsageError(f"the API {name} needs a `url`, such as https://api.example.org/v2.")
    mappings = [part for part in own if isinstance(own[part], dict) and part in ("params", "headers", "incremental")]
    merged = {part: stated(shared.get(part)) | own[part] for part in mappings if isinstance(shared.get(part), dict)}
    endpoint = {"type": "http", **shared, **own, **merged, "url": below(base, str(own.get("url", base)))}
    return _with_dependents(endpoint, base, stated(shared.get("params")))


def _with_dependents(block: dict[str, Any], base: str, params: Any) -> dict[str, Any]:
    """They take the API's `params` too, and a path that begins with a slash lies below its `url`."""
    if not isinstance(block.get("dependent"), dict) or not isinstance(params, dict):
        return block
    completed = dict(block["dependent"])
    for name, written in completed.items():
        own = {"url": written} if isinstance(written, str) else stated(written)
        if isinstance(own, dict) and isinstance(url := own.get("url"), str) and isinstance(own.get("params", {}), dict):
            own |= {"url": below(base, url) if url.startswith("/") else url, "params": params | own.get("params", {})}
            completed[name] = _with_dependents(own, base, params)
    return {**block, "dependent": completed}
