"""A tap's state. It is opaque, but most keep a bookmark for each stream under `bookmarks`."""

from collections.abc import Collection
from typing import Any

_NO_PLACE = ("version", "last_replication_method", "initial_full_table_complete", "context", "currently_syncing")


def has_bookmarks(state: Any) -> bool:
    return isinstance(state, dict) and isinstance(state.get("bookmarks"), dict)


def has_place(state: Any) -> bool:
    """Whether it could make a tap leave records out."""
    if isinstance(state, dict):
        return any(has_place(value) for name, value in state.items() if name not in _NO_PLACE)
    return any(map(has_place, state)) if isinstance(state, list) else state not in (None, "")


def bookmarks_of(state: Any, streams: Collection[str]) -> dict[str, Any]:
    return {name: each for name, each in state["bookmarks"].items() if name in streams} if has_bookmarks(state) else {}


def with_bookmarks(state: Any, streams: Collection[str], theirs: dict[str, Any]) -> Any:
    """With other bookmarks for these streams. A state that has none stays as it is."""
    if not has_bookmarks(state) or not streams:
        return state
    bookmarks = {name: each for name, each in state["bookmarks"].items() if name not in streams} | theirs
    # With `currently_syncing`, a tap may leave out the streams that came before that one.
    return {**{name: each for name, each in state.items() if name != "currently_syncing"}, "bookmarks": bookmarks}
