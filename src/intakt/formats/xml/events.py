"""Parses XML piece by piece, reading nothing but the delivery itself."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, TypeAlias

from intakt import limits
from intakt.errors import InputError
from intakt.formats.base import Content
from intakt.formats.text import decoded
from intakt.schema.options import Options

Element: TypeAlias = Any  # lxml has no type annotations
Event: TypeAlias = tuple[str, Element]
PIECE_BYTES = 1 << 16


def events(content: Content, options: Options, only: str | None = None) -> Iterator[tuple[int, list[Event]]]:
    """For each piece of the bytes, its size and the starts and ends that it brought: of all elements, or of one tag."""
    from lxml import etree

    parser, begun, prologue = _parser(etree, options, only), False, 0
    try:
        for piece in chain(_pieces(content, options), [None]):
            if piece is None:
                parser.close()
            else:
                parser.feed(piece)
            _refuse_lost_entities(parser)
            happened = list(parser.read_events())
            if happened and not begun:
                begun = True
                _refuse_markup_entities(happened[0][1])
            elif not begun and (prologue := prologue + len(piece or b"")) > limits.RECORD_BYTES:
                raise limits.record_too_large(1)
            yield len(piece or b""), happened
    except etree.XMLSyntaxError as error:
        raise _refusal(error.msg) from None


def names_below_root(content: Content, options: Options) -> Iterator[str]:
    """The tags of the root's children. It asks for no events below the root, which makes it several times quicker."""
    tag = next(happened[0][1].tag for _, happened in events(content, options) if happened)
    root = last = None
    size = 0
    for piece, happened in events(content, options, only=tag):
        root = happened[0][1] if root is None and happened else root
        size += piece
        if root is not None and len(root):
            yield from {child.tag: None for child in root}
            last, size = root[-1], size if root[-1] is last else 0
            open_element = root
            while len(open_element):
                del open_element[:-1]
                open_element = open_element[0]
        if size > limits.RECORD_BYTES + 2 * PIECE_BYTES:
            return  # the reading proper will refuse it


def _parser(etree: Any, options: Options, only: str | None) -> Any:
    class Nothing(etree.Resolver):  # type: ignore[misc]
        def resolve(self, url: str, public_id: str, context: object) -> object:
            return self.resolve_string(" ", context)

    parser = etree.XMLPullParser(
        events=("start", "end"),
        tag=only,
        encoding="utf-8" if options.encoding else None,
        resolve_entities="internal",
        attribute_defaults=True,  # this asks for the external DTD too, which the resolver answers with a blank
        no_network=True,
        huge_tree=True,  # Intakt's own limits apply instead; libxml2 still bounds the expansion of entities
        remove_comments=True,
        remove_pis=True,
        collect_ids=False,
    )
    parser.resolvers.add(Nothing())
    return parser


def _pieces(content: Content, options: Options) -> Iterator[bytes]:
    """The bytes, less any blank lines that a template left above the declaration."""
    if options.encoding:
        for number, text in enumerate(decoded(content, options)):
            data = (text if number else text.lstrip()).encode()
            yield from (data[at : at + PIECE_BYTES] for at in range(0, len(data), PIECE_BYTES))
        return
    with content.open() as stream:
        first = stream.read(PIECE_BYTES)
        bare = first.removeprefix(codecs.BOM_UTF8)
        yield first[: len(first) - len(bare)] + bare.lstrip()
        yield from iter(lambda: stream.read(PIECE_BYTES), b"")


def _refuse_lost_entities(parser: Any) -> None:
    # Where a DTD is named, libxml2 only warns of an entity that it does not know, and leaves it out of the text.
    for entry in parser.feed_error_log:
        if entry.type_name.endswith("UNDECLARED_ENTITY"):
            raise _refusal(f"{entry.message}, line {entry.line}")


def _refuse_markup_entities(root: Element) -> None:
    # libxml2 announces the elements of an entity only where it is first used, so later records would go unseen.
    declared = root.getroottree().docinfo.internalDTD
    for entity in declared.iterentities() if declared is not None else ():
        if re.search(r"<[^!?]", entity.content or ""):
            raise InputError(f"its XML entity {entity.name} holds elements. Write them out, as `xmllint --noent` does.")


def _refusal(message: str) -> InputError:
    cause = " ".join(message.split())
    lower = cause.lower()
    if "excessive depth" in lower:
        return limits.nested_too_deep()
    if "amplification" in lower or "entity loop" in lower or "entity reference loop" in lower:
        return InputError(
            "its XML entities or default attributes expand to far more than its own size. Write them out."
        )
    if "entity" in lower and "not defined" in lower:
        step = "External entities and DTDs are never read: write the text out, or declare the entity in the file."
    elif "encod" in lower or "utf-8" in lower:
        step = "Name its encoding with --encoding, such as cp1252 or utf-16."
    else:
        step = "Check that the file is whole, and that --format and --encoding are right."
    return InputError(f"it is not well-formed XML ({cause}), so none of it was loaded. {step}")
