"""Turns a template into a reply."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from pydantic import BeforeValidator

from intakt.access.caller import Person
from intakt.schema.names import storable
from intakt.server.console import drawing, words
from intakt.server.console.excerpts import excerpts
from intakt.server.console.forms import FieldError
from intakt.server.console.garbling import garbled
from intakt.server.context import Context, Server
from intakt.server.guards import SignedIn

STATIC = Path(__file__).with_name("static")
NONE_IF_BLANK = BeforeValidator(lambda given: given or None)  # a form sends the fields that were left empty
Text = Annotated[str | None, NONE_IF_BLANK]


def address(path: str, /, **query: Any) -> str:
    stated = urlencode({name: value for name, value in query.items() if value not in (None, "")}, doseq=True)
    return f"{path}?{stated}" if stated else path


def _environment() -> Environment:
    loader = FileSystemLoader(Path(__file__).with_name("templates"))
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= words.FILTERS
    edition = zlib.crc32(b"".join(file.read_bytes() for file in sorted(STATIC.iterdir())))
    environment.globals |= {"address": address, "draw": drawing, "excerpts": excerpts, "edition": f"{edition:x}"}
    environment.globals["garbled"] = garbled
    return environment


_TEMPLATES = _environment()


def rendered(request: Request, person: Person | None, template: str, /, **facts: Any) -> str:
    def here(**changes: Any) -> str:
        """This page's address with other settings, at the start of its list."""
        query = {name: request.query_params.getlist(name) for name in request.query_params if name != "after"}
        return address(request.url.path, **query | changes)

    shared = {"person": person, "path": request.url.path, "query": request.query_params, "here": here, "fault": None}
    return storable(_TEMPLATES.get_template(f"{template}.html").render(shared | facts))


@dataclass(frozen=True)
class _Visit:
    request: Request
    server: Context
    person: Person

    def page(self, template: str, /, **facts: Any) -> HTMLResponse:
        return HTMLResponse(rendered(self.request, self.person, template, **facts))

    def page_with(self, fault: FieldError, template: str, /, **facts: Any) -> HTMLResponse:
        """The same form, with what is wrong in it."""
        return HTMLResponse(rendered(self.request, self.person, template, fault=fault, **facts), 422)

    @property
    def asker(self) -> tuple[Context, Person]:
        return self.server, self.person


async def _visit(request: Request, server: Server, person: SignedIn) -> _Visit:
    request.state.person = person  # for the menu of an error page
    return _Visit(request, server, person)


Visit = Annotated[_Visit, Depends(_visit)]


def go_to(path: str, /, **query: Any) -> RedirectResponse:
    return RedirectResponse(address(path, **query), 303)
