"""How the open-data hubs give a whole dataset. The user's `params`, and those in the `url`, win over a preset's."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlsplit

from intakt.sources.http.download import download
from intakt.sources.http.exchange import Work, shown, with_params
from intakt.sources.http.paging import Pages
from intakt.sources.http.pull import ChangedError, Pull
from intakt.sources.http.request import Request
from intakt.sources.http.settings import HttpSettings, Preset


def _ckan(pull: Pull) -> Work[None]:
    source = pull.source
    url = _address(source, r"/api(/.*)?", "/api/3/action/datastore_search", resource_id=source.dataset, sort="_id")
    plan = _plan(source, url, 10_000, records="result.records", total="result.total")
    pull.kept = yield from Pages(pull, plan).walk()


def _wfs(pull: Pull) -> Work[None]:
    source = pull.source
    url = with_params(source.url, {"service": "WFS", "version": "2.0.0", "request": "GetFeature"} | source.params)
    wanted = {"typeNames": source.dataset, "outputFormat": "application/json", "srsName": "EPSG:4326"}
    paging = {"page_param": "startIndex", "size_param": "count", "records": "features", "total": "numberMatched"}
    pull.kept = yield from Pages(pull, _plan(source, with_params(url, wanted, replace=False), 5000, **paging)).walk()


def _arcgis(pull: Pull) -> Work[None]:
    source = pull.source
    layer = yield from pull.page(Request(with_params(_address(source, "/query", ""), {"f": "json"})))
    fields = layer.at("fields") if isinstance(layer.at("fields"), list) else []
    ids = [each.get("name") for each in fields if isinstance(each, dict) and each.get("type") == "esriFieldTypeOID"]
    if not ids:
        raise layer.wrong(
            "describes no layer with object ids", "Let `url` end in a layer's number, and check the log-in"
        )
    url = _address(source, "/query", "/query", where="1=1", outFields="*", outSR=4326)
    counting = with_params(url, {"returnCountOnly": "true", "f": "json"})
    total = yield from _count(pull, counting, "count")
    wanted = {"orderByFields": ids[0]} | ({"returnZ": "true"} if layer.at("hasZ") is True else {})
    url = with_params(with_params(url, wanted, replace=False), {"f": "geojson"})
    paging = {"page_param": "resultOffset", "size_param": "resultRecordCount", "records": "features"}
    pull.kept = yield from Pages(
        pull, _plan(source, url, layer.count_at("maxRecordCount") or 1000, **paging), total
    ).walk()
    _check_count(url, total, (yield from _count(pull, counting, "count")))


def _opendatasoft(pull: Pull) -> Work[None]:
    """Its pages end at 10,000 records, so the export is taken, and held against the count."""
    source = pull.source
    dataset = f"/api/explore/v2.1/catalog/datasets/{quote(source.dataset or '', safe='@')}"
    counting = with_params(_address(source, r"/api(/.*)?", f"{dataset}/records"), {"limit": 0})
    total = yield from _count(pull, counting, "total_count")
    pull.remarks.append(f"records: {total:,}")
    yield 0
    url = _address(source, r"/api(/.*)?", f"{dataset}/exports/jsonl")
    if reply := (yield from download(pull, Request(url), ".jsonl")):
        _check_count(url, total, sum(line.rstrip().endswith(b"}") for line in reply.body))


def _address(source: HttpSettings, ending: str, path: str, **defaults: object) -> str:
    """The `url`, with this path in place of that ending, if it has it."""
    parts = urlsplit(with_params(source.url, source.params))
    url = parts._replace(path=re.sub(f"{ending}$", "", parts.path.rstrip("/")) + path).geturl()
    return with_params(url, defaults, replace=False)


def _plan(source: HttpSettings, url: str, page_size: int, **paging: Any) -> HttpSettings:
    return HttpSettings(
        url=url, paging="offset", page_size=source.page_size or page_size, max_pages=source.max_pages, **paging
    )


def _count(pull: Pull, url: str, path: str) -> Work[int]:
    page = yield from pull.page(Request(url))
    if (count := page.count_at(path)) is None:
        raise page.wrong("has no count", "Check `url`, `params` and the log-in")
    return count


def _check_count(url: str, stated: int, found: int) -> None:
    if stated != found:
        raise ChangedError(
            f"{shown(url)} had {stated:,} records before the pull and {found:,} after it, so none was taken. "
            "It ended early, or was being changed; pull again later."
        )


PRESETS: dict[Preset, Callable[[Pull], Work[None]]] = {
    "ckan": _ckan,
    "arcgis": _arcgis,
    "wfs": _wfs,
    "opendatasoft": _opendatasoft,
}
