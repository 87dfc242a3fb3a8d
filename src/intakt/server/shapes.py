"""Types that several routes take, and replies that keep every digit of a value."""

from typing import Annotated

from fastapi import Path, Query, Response
from pydantic import Field

from intakt.api.remote.paging import LARGEST_PAGE
from intakt.exact_json import to_json

Id = Annotated[int, Path(ge=1, lt=2**63)]
Number = Annotated[int, Field(ge=1, lt=2**63)]
Limit = Annotated[int, Query(ge=1, le=LARGEST_PAGE)]


def exactly(reply: object, status: int = 200) -> Response:
    return Response(to_json(reply), status, media_type="application/json")
