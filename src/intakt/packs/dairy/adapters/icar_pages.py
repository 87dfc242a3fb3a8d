"""A page of ICAR ADE: a collection with its `member` list, or an array of changes. Each item is a row."""

from collections.abc import Iterator
from itertools import islice

import msgspec

from intakt import InputError
from intakt.plugin import Batch, Content, Format, Reading, batches_of, decoded

LARGEST_PAGE = 128 << 20  # characters; a page is held whole, since a later item may replace an earlier one
_PAGE = msgspec.json.Decoder(list[msgspec.Raw] | dict[str, msgspec.Raw])
_MEMBERS = msgspec.json.Decoder(list[msgspec.Raw] | None)


class IcarPages(Format):
    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        items = enumerate(_items(content, reading), start=1)
        return batches_of(((position, {"resource": text}, len(text)) for position, text in items), reading)

    def describe(self, position: int) -> str:
        return f"item {position}"

    def original(self, content: Content, reading: Reading, position: int) -> str | None:
        return next(islice(_items(content, reading), position - 1, None), None)


def _items(content: Content, reading: Reading) -> Iterator[str]:
    text = ""
    for piece in decoded(content, reading.options):
        if len(text := text + piece) > LARGEST_PAGE:
            raise InputError(f"it is larger than the limit of {LARGEST_PAGE >> 20} MiB. Fetch it in smaller pages.")
    try:
        page = _PAGE.decode(text)
        items = page if isinstance(page, list) else _members(page, text)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"it is no page of ICAR ADE ({error}). Fetch it again.") from None
    return (bytes(item).decode() for item in items)


def _members(page: dict[str, msgspec.Raw], text: str) -> list[msgspec.Raw]:
    parts = {name.lower(): part for name, part in page.items()}
    if parts.get("errors") and _MEMBERS.decode(parts["errors"]):
        said = " ".join(bytes(parts["errors"]).decode().split())
        raise InputError(f"it is a server's list of errors: {said[:300]}. Fetch the page again.")
    if "member" in parts or "view" in parts:
        return _MEMBERS.decode(parts.get("member", b"null")) or []
    if parts.keys() & {"resourcetype", "meta", "animal"}:
        return [msgspec.Raw(text)]
    raise InputError("it has no `member` list and is no array of resources, so it is no page of ICAR ADE. Check it.")
