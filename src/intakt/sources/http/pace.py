"""Spaces the requests to one server, over all the feeds and threads of a process."""

import time
from threading import Lock

_turns = Lock()
_free_at: dict[object, float] = {}


def seconds_until_turn(server: object, requests_per_second: float) -> float:
    with _turns:
        now = time.monotonic()
        turn = max(now, _free_at.get(server, now))
        _free_at[server] = turn + 1 / requests_per_second
        return turn - now
