"""How `intakt compare` asks a feed's reader, in whichever process, to read at once or to mend.

The request is a cursor. The reader removes it with the parcel that answers it, and that parcel has all that the source
had committed when the request was made.
"""

from collections.abc import Mapping

import msgspec
from msgspec import Struct

REQUEST = "request"
LOOK_SECONDS = 0.5
"""How often a resting reader looks for one."""


class Request(Struct, frozen=True, omit_defaults=True):
    token: str
    mend: tuple[str, ...] = ()
    """The datasets that were found to differ, if they are to be mended."""

    def text(self) -> str:
        return msgspec.json.encode(self).decode()


def request_in(cursors: Mapping[str, str]) -> Request | None:
    return msgspec.json.decode(cursors[REQUEST], type=Request) if REQUEST in cursors else None
