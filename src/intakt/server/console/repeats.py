"""Answers a double click on a form as it answered the first click, and does the work once."""

from contextlib import suppress
from hashlib import sha256

from anyio import CancelScope, sleep, to_thread
from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from intakt.access import last_form
from intakt.errors import IntaktError
from intakt.server.context import Context
from intakt.server.guards import SESSION_COOKIE

LARGEST_FORM = 1 << 16
ROUND_SECONDS = 0.1


class DoubleClicks:
    """The two clicks may reach different servers. The pages' script also holds back a second click."""

    def __init__(self, app: ASGIApp, server: Context) -> None:
        self._app, self._server = app, server

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive) if scope["type"] == "http" and scope["method"] == "POST" else None
        if not (request and _is_small_form(request) and (session := request.cookies.get(SESSION_COOKIE))):
            return await self._app(scope, receive, send)
        body = await request.body()
        form = sha256(f"{request.url.path}?{request.url.query} ".encode() + body).digest()
        while (location := await to_thread.run_sync(self._first_answer, session, form)) == "":
            await sleep(ROUND_SECONDS)
        if location:
            return await RedirectResponse(location, 303)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        async def noting(message: Message) -> None:
            nonlocal location
            if message.get("status") == 303:
                location = dict(message["headers"])[b"location"].decode()
            await send(message)

        try:
            await self._app(scope, again, noting)
        finally:
            with CancelScope(shield=True):
                await to_thread.run_sync(self._answered, session, form, location)

    def _first_answer(self, session: str, form: bytes) -> str | None:
        with suppress(IntaktError), self._server.session() as db:  # the route meets the same, and reports it
            return last_form.first_answer(db, session, form)
        return None

    def _answered(self, session: str, form: bytes, location: str | None) -> None:
        with suppress(IntaktError), self._server.session() as db:
            last_form.answered(db, session, form, location)


def _is_small_form(request: Request) -> bool:
    is_form = request.headers.get("content-type") == "application/x-www-form-urlencoded"
    return is_form and int(request.headers.get("content-length", LARGEST_FORM)) < LARGEST_FORM
