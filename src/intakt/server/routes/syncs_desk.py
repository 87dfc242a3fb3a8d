"""Gives routes and pages the shared layer of syncs."""

from typing import Annotated

from fastapi import Depends, Request

from intakt.api.syncing import desk_at
from intakt.server.context import Server
from intakt.sync.chores import Upkeep
from intakt.sync.context import SyncContext


async def _desk(request: Request, server: Server) -> SyncContext:
    state = request.app.state
    if not hasattr(state, "desk"):
        state.desk = desk_at(server.site, server.session)
        state.upkeep = Upkeep(state.desk)
    desk: SyncContext = state.desk
    return desk


SyncDesk = Annotated[SyncContext, Depends(_desk)]


async def _upkeep(request: Request, _: SyncDesk) -> Upkeep:
    upkeep: Upkeep = request.app.state.upkeep
    return upkeep


SyncUpkeep = Annotated[Upkeep, Depends(_upkeep)]
