"""Empty objects whose names say which database last wrote to the archive, and how far it had got."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from intakt.archive.store import Store
from intakt.errors import UnavailableError

MARKS = "pair"
NEWEST = 10
_CEILING = 10**15  # keys count down from it, so that a listing starts with the newest


class Mark(NamedTuple):
    serial: int
    instance: str
    token: str
    """Tells two copies of one database apart, once each has gone its own way."""

    @property
    def key(self) -> str:
        return f"{MARKS}/{_CEILING - self.serial:015}.{self.instance}.{self.token}.mark"


def newest_marks(store: Store) -> list[Mark]:
    names = (key.removeprefix(f"{MARKS}/").split(".") for key in store.keys(MARKS) if key.endswith(".mark"))
    return [Mark(_CEILING - int(number), instance, token) for number, instance, token, _ in islice(names, NEWEST)]


def replace_marks(store: Store, older: Iterable[Mark], newer: Mark) -> None:
    store.put(newer.key, [])
    with suppress(UnavailableError):  # a role that may not delete leaves them, and they sort behind the new one
        store.delete(mark.key for mark in older)
