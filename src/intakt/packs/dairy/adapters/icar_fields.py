"""The fields of an ADE resource. They remember what was taken, so that nothing is left out unseen."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from intakt.packs.dairy.adapters.icar_unused import UNUSED_FIELDS
from intakt.plugin import to_json

_OFFICIAL = re.compile(
    r"[a-z]{2}\.animal-id|eu\.animalid|eu\.bovine|us\.bovine|usa\.ain|uk\.cts\.eartag|icar\.interbull"
    r"|nz\.digad\.birthid|nz\.nait\.visualid"
)
_COUNTRY_CHIP = re.compile(r"[0-8][0-9]{14}")  # from 900 on, ISO 11784 names a maker, whose tags may be used again


def plain(name: str) -> str:
    """Servers write `beginDate`, `BeginDate` and `begin-date`."""
    return name.replace("-", "").replace("_", "").lower()


_UNUSED = {plain(name) for names in UNUSED_FIELDS.values() for name in names.split()}


class Fields:
    def __init__(self, values: dict[str, Any], path: str = "") -> None:
        self._values, self._path = values, path
        self._names = {plain(name): name for name in values}
        self._taken: set[str] = set()
        self._parts: dict[str, list[Fields]] = {}
        self._odd_codes: list[str] = []

    def has(self, name: str) -> bool:
        return plain(name) in self._names

    def is_taken(self, name: str) -> bool:
        return self._find(name)[0] in self._taken

    def path(self, name: str) -> str:
        return self._path + name

    def text(self, name: str) -> str | None:
        written, value = self._find(name)
        if value is None or isinstance(value, dict | list):
            return None
        self._taken.add(written)
        return _text(value).strip() or None

    def whole(self, name: str) -> str | None:
        """Any value, as JSON."""
        written, value = self._find(name)
        self._taken.add(written)
        return None if value is None else _text(value)

    def texts(self, name: str) -> list[str]:
        written, value = self._find(name)
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            return []
        self._taken.add(written)
        return value

    def code(self, name: str, meanings: Mapping[str, str | None]) -> str | None:
        """One that has no meaning here is left over."""
        if (code := self.text(name)) is not None and code not in meanings:
            self._odd_codes.append(self._find(name)[0])
        return meanings.get(code or "")

    def word(self, name: str) -> str | None:
        return word(self.text(name))

    def each(self, name: str) -> list["Fields"]:
        """The objects in a list. One object alone counts as a list of it."""
        written, value = self._find(name)
        items = value if isinstance(value, list) else [value]
        if written not in self._parts and all(isinstance(item, dict) for item in items):
            self._parts[written] = [Fields(item, f"{self._path}{written}.") for item in items]
        return self._parts.get(written, [])

    def one(self, name: str) -> "Fields":
        return self.each(name)[0] if isinstance(self._find(name)[1], dict) else Fields({})

    def subject(self) -> str | None:
        """The animal that this identifier names."""
        scheme, id_ = (self.text("scheme") or "").lower(), self.text("id")
        if not (scheme and id_):
            return None
        packed = "".join(id_.split()).upper()
        if _OFFICIAL.fullmatch(scheme) or (scheme == "std.iso.11785" and _COUNTRY_CHIP.fullmatch(packed)):
            return f"official:{packed}"
        return numbered(id_.rpartition(".")[2]) if scheme == "composite.withinherdid" else f"{scheme}:{id_}"

    def leftovers(self) -> Iterator[tuple[str, str, str]]:
        """The path, reason and text of each value that was neither taken nor declared unused."""
        for written, value in self._values.items():
            if written in self._parts:
                for part in self._parts[written]:
                    yield from part.leftovers()
            elif written in self._odd_codes:
                yield self.path(written), "unknown_code", _text(value)
            elif written not in self._taken and value not in (None, [], {}) and plain(written) not in _UNUSED:
                yield self.path(written), "unknown_field", _text(value)

    def _find(self, name: str) -> tuple[str, Any]:
        written = self._names.get(plain(name), name)
        return written, self._values.get(written)


def numbered(number: str | None) -> str | None:
    return number and "number:" + ((number.lstrip("0") or "0") if number.isdecimal() else number)


def word(code: str | None) -> str | None:
    """`LegOrClaw` as `leg_or_claw`."""
    return code and re.sub(r"(?<=[a-z])(?=[A-Z])", "_", code).lower()


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return str(value) if isinstance(value, Decimal) else to_json(value).decode()
