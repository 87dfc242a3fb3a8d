"""Makes the dependent requests of each record, a few at a time, and puts their answers into it as fields."""

import hashlib
import re
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace as replace_attributes
from functools import partial
from threading import Event
from typing import Any
from urllib.parse import quote

import httpx
from msgspec.structs import replace

from intakt.errors import InputError
from intakt.schema import jsontext
from intakt.sources.http.client import RefusedError
from intakt.sources.http.ending import refuse_first_of_several
from intakt.sources.http.exchange import Work, finished, shown
from intakt.sources.http.page import NOWHERE, Page, value_at
from intakt.sources.http.pull import Kept, Pull
from intakt.sources.http.recheck import all_pages
from intakt.sources.http.request import Request, with_texts
from intakt.sources.http.settings import HttpSettings

_MARK = re.compile(r"\{([\w.]+)\}")


class _NoValueError(Exception):
    """The record has a null where the request needs a value, so there is nothing to ask."""


class Dependents:
    def __init__(self, pull: Pull) -> None:
        self._pull, self._not_found = pull, dict[str, RefusedError]()

    def completed(self, plan: HttpSettings, pages: list[Kept]) -> Work[list[Kept]]:
        stop, completed = Event(), []
        threads = ThreadPoolExecutor(plan.concurrency)
        try:
            for kept in pages:
                document, records = _parsed(kept.page(), plan)
                for task in [threads.submit(finished, self._complete(plan, each), stop) for each in records]:
                    while wait([task], 0.1).not_done:
                        yield 0
                    task.result()
                reply = replace_attributes(kept.reply, headers=httpx.Headers())  # it is UTF-8 now
                page = Page(reply, _encoded(document))
                completed.append(self._pull.spooled(page, kept.suffix, hashlib.sha256(_encoded(records)).digest()))
        finally:
            stop.set()
            threads.shutdown(wait=False, cancel_futures=True)
        for url, error in self._not_found.items():
            if url not in self._pull.proven:
                raise InputError(f"{url} was found for no record: {error}")
        return completed

    def _complete(self, plan: HttpSettings, record: Any) -> Work[None]:
        for name in plan.dependent:
            if not isinstance(record, dict) or name in record:
                fault = f"has a field {name} already" if isinstance(record, dict) else "is no object"
                raise InputError(
                    f"a record of {shown(plan.url)} {fault}. Check `records`, and the name under `dependent`."
                )
            own, url = plan.plan_of(name), plan.dependent[name].url
            try:
                record[name] = yield from self._answer(_for_record(own, record))
                self._pull.proven.add(url)
            except _NoValueError:
                record[name] = None
            except RefusedError as error:
                if error.status not in (404, 410):
                    raise
                record[name], self._not_found[url] = None, error  # it has none, or is gone meanwhile

    def _answer(self, plan: HttpSettings) -> Work[Any]:
        if plan.paging in (None, "none"):
            page = yield from self._pull.page(Request.first_of(plan))
            answer = _parsed(page, plan)[1]
            if not plan.paging and isinstance(answer, list):
                refuse_first_of_several(page)
        else:
            pages = yield from all_pages(self._pull, plan)
            answer = [record for each in pages for record in _parsed(each.page(), plan)[1]]
        for record in answer if isinstance(answer, list) else [answer] * (answer is not None):
            yield from self._complete(plan, record)
        return answer


def _parsed(page: Page, plan: HttpSettings) -> tuple[Any, Any]:
    """The document and its records, with every number as it is written."""
    path = page.records_path(plan.records)
    if (records := value_at(document := jsontext.loads(page.text), path)) is NOWHERE:
        raise page.wrong(f"has nothing at {path}", "Give the dependent request its own `records`, or `records: $`")
    if path != "$":
        page.refuse_errors(page.at(path))
    return document, records


def _encoded(value: Any) -> bytes:
    return jsontext.dumps(value, as_found=True, sorts=False).encode(errors="backslashreplace")


def _for_record(plan: HttpSettings, record: dict[str, Any]) -> HttpSettings:
    def value(path: str) -> str:
        if (found := value_at(record, path)) is None:
            raise _NoValueError
        if not isinstance(found, str):
            raise InputError(
                f"a dependent request needs {{{path}}}, and a record has no text or number there. "
                f"Its fields are {', '.join(record)[:300]}."
            )
        return found

    def filled(text: str) -> Any:
        if (whole := _MARK.fullmatch(text)) and isinstance(found := value(whole[1]), jsontext.Number):
            return int(found) if found.isdecimal() else str(found)
        return _MARK.sub(lambda mark: value(mark[1]) if mark[1].partition(".")[0] in record else mark[0], text)

    url = _MARK.sub(lambda mark: _in_path(value(mark[1])), plan.url)
    fill = partial(with_texts, fill=filled)
    return replace(plan, url=url, params=fill(plan.params), body=fill(plan.body))


def _in_path(text: str) -> str:
    return text.replace(".", "%2E") if text in (".", "..") else quote(text, safe="")
