"""Puts the routes together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from anyio import to_thread
from fastapi import APIRouter, FastAPI
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from intakt.release import VERSION
from intakt.server import graphql
from intakt.server.console.errors import for_browsers
from intakt.server.console.repeats import DoubleClicks
from intakt.server.console.routers import PAGES
from intakt.server.context import Context
from intakt.server.guards import GUARDS
from intakt.server.limits import BodyLimit
from intakt.server.problems import MEDIA_TYPE, Problem, answer_with_problems
from intakt.server.routes import clients, datasets, entries, feeds, forgetting, schemas, sign_in, syncs, work

ROUTERS = (
    feeds.router,
    syncs.router,
    sign_in.router,
    clients.router,
    work.router,
    datasets.router,
    entries.router,
    forgetting.router,
    schemas.router,
    graphql.router,
    *PAGES,
)
THREADS = 16  # each may hold a database connection or two; further requests wait their turn
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
PROBLEM = {"description": "Problem details", "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}


def create_app(context: Context) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        to_thread.current_default_thread_limiter().total_tokens = THREADS
        yield
        context.close()

    app = FastAPI(
        title="Intakt",
        version=VERSION,
        lifespan=lifespan,
        docs_url=None,  # those pages would load their scripts from another host
        redoc_url=None,
        responses={"4XX": PROBLEM, "503": PROBLEM},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context = context
    for router in ROUTERS:
        check_guarded(router)
        app.include_router(router)
    app.add_api_route("/healthz", _alive, include_in_schema=False)
    answer_with_problems(app, for_browsers)
    app.add_middleware(BodyLimit)
    app.add_middleware(DoubleClicks, server=context)
    app.add_middleware(_SafeHeaders)
    return app


def check_guarded(router: APIRouter) -> None:
    def is_guarded(dependant: Dependant) -> bool:
        return dependant.call in GUARDS or any(map(is_guarded, dependant.dependencies))

    for route in router.routes:
        if not (isinstance(route, APIRoute) and is_guarded(route.dependant)):
            raise TypeError(f"{route} does not say who may call it")


async def _alive() -> str:
    return "ok"


class _SafeHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._app(scope, receive, with_headers)
