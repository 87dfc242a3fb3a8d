"""What the routes of one server share."""

from typing import Annotated

from fastapi import Depends, Request

from intakt.api.client import Intakt
from intakt.api.remote.host import Host
from intakt.server.limits import Pace
from intakt.server.provider import Provider
from intakt.server.settings import Settings
from intakt.sync.context import SyncContext


class Context(Host):
    def __init__(self, intakt: Intakt, settings: Settings) -> None:
        super().__init__(intakt)
        self.settings, self.pace = settings, Pace(settings.requests_a_minute)
        self.provider = Provider(settings.provider) if settings.provider else None


async def _of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Server = Annotated[Context, Depends(_of)]


async def _syncs(server: Server) -> SyncContext:
    return server.syncs


Syncs = Annotated[SyncContext, Depends(_syncs)]
