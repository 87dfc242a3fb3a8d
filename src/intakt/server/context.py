"""What the routes of one server share."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import psycopg
from fastapi import Depends, Request

from intakt.api.client import Intakt
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection
from intakt.ledger.query import with_exact_json
from intakt.server.limits import Pace
from intakt.server.provider import Provider
from intakt.server.settings import Settings


class Context:
    def __init__(self, intakt: Intakt, settings: Settings) -> None:
        self.intakt, self.site, self.settings = intakt, intakt._site, settings
        self.provider = Provider(settings.provider) if settings.provider else None
        self.pace = Pace(settings.requests_a_minute)
        self._idle: list[Connection] = []

    @contextmanager
    def session(self) -> Iterator[Connection]:
        """Later requests use it again, so hold it within one function, and leave no setting or lock on it."""
        with translate_errors():
            db = self._reusable() or with_exact_json(self.site.database.connect())
            try:
                yield db
            finally:
                if db.info.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                    self._idle.append(db)
                else:
                    db.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _reusable(self) -> Connection | None:
        with suppress(IndexError):
            while db := self._idle.pop():
                with suppress(psycopg.Error):
                    db.execute("")
                    return db
                db.close()
        return None


async def _of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Server = Annotated[Context, Depends(_of)]
