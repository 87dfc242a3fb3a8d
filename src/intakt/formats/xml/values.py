"""An XML element as fields and nested values. Prefixes and indentation leave no trace in them."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from intakt import limits
from intakt.formats.xml.events import Element

_INSTANCE = "{http://www.w3.org/2001/XMLSchema-instance}"
_NIL = _INSTANCE + "nil"
_NOT_VALUES = {_NIL, _INSTANCE + "schemaLocation", _INSTANCE + "noNamespaceSchemaLocation"}
_OWN_WORDS = {_INSTANCE[1:-1]: "xsi", "http://www.w3.org/XML/1998/namespace": "xml"}
_SPACE = " \t\r\n"

TEXT = "#text"
CONTENT = "#content"
ORDER = "#child order"


def local_name(tag: str) -> str:
    return tag.rpartition("}")[2]


def is_blank(text: str | None) -> bool:
    return not text or not text.strip(_SPACE)


def _namespace(tag: str) -> str:
    return tag.rpartition("}")[0][1:]


def _word_for(namespace: str) -> str:
    """The last word of a URI, which unlike a prefix is the same in every saving: gml, for .../gml/3.2."""
    words = re.findall(r"[^\W\d_]{2,}", namespace)
    return _OWN_WORDS.get(namespace) or (words[-1] if words else namespace)


class Converter:
    """Converts the elements of one document."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, str], str] = {}
        self._owners: dict[tuple[str, str], str] = {}
        self._namespaces: dict[str, set[str]] = {}  # by their last word

    def record(self, element: Element) -> dict[str, Any]:
        """A field for each attribute and child. A child that is only text stays a column though it has attributes."""
        fields: dict[str, Any] = self.attributes(element)
        children = element[:]
        if not children:
            if not is_blank(element.text):
                fields[local_name(element.tag)] = element.text
            return fields
        for name, namesakes in self._by_name(element, children, fields).items():
            child = namesakes[0]
            if len(namesakes) > 1:
                fields[name] = [self._value(each) for each in namesakes]
            elif len(child):
                fields[name] = self._value(child)
            else:
                fields[name] = _text(child)
                if child.keys():
                    fields.update(self.attributes(child, name))
        if _is_mixed(element, children):
            fields[CONTENT] = self._content(element)
        return fields

    def inherited(self, ancestors: Sequence[Element]) -> dict[str, str]:
        """The attributes of the elements around a record, outermost first."""
        fields: dict[str, str] = {}
        seen: dict[str, int] = {}
        for ancestor in ancestors:
            name = local_name(ancestor.tag)
            if self.attributes(ancestor):
                seen[name] = seen.get(name, 0) + 1
                fields |= self.attributes(ancestor, f"{name} " if seen[name] == 1 else f"{name} {seen[name]} ")
        return fields

    def attributes(self, element: Element, lead: str = "") -> dict[str, Any]:
        limits.check_columns(len(element.attrib))  # first, since lxml lists them in quadratic time
        return {
            f"{lead}@{self._attribute_name(element, key) if key[0] == '{' else key}": value
            for key, value in element.items()
            if key not in _NOT_VALUES
        }

    def _attribute_name(self, element: Element, key: str) -> str:
        if ("@", key) not in self._names:
            self._meet(element.nsmap.values())
        return self._name("@", key)

    def _value(self, element: Element) -> Any:
        members = self.attributes(element)
        children = element[:]
        if not children:
            text = _text(element)
            return members | ({} if text == "" else {TEXT: text}) if members else text
        if _is_mixed(element, children):
            return members | {CONTENT: self._content(element)}
        for name, namesakes in self._by_name(element, children, members).items():
            values = [self._value(child) for child in namesakes]
            members[name] = values if len(values) > 1 else values[0]
        return members

    def _by_name(self, element: Element, children: list[Element], members: dict[str, Any]) -> dict[str, list[Element]]:
        """The children by name. Where that hides their order (a, b, a), the order is added to `members`."""
        names = self._names_of(element, children)
        groups: dict[str, list[Element]] = {}
        for name, child in zip(names, children, strict=True):
            groups.setdefault(name, []).append(child)
        if len(groups) < len(names) and sum(1 for _ in groupby(names)) > len(groups):
            members[ORDER] = names
        return groups

    def _content(self, element: Element) -> list[Any]:
        parts, children = [element.text], element[:]
        for name, child in zip(self._names_of(element, children), children, strict=True):
            parts += [{name: self._value(child)}, child.tail]
        return [part for part in parts if part]

    def _names_of(self, element: Element, children: list[Element]) -> list[str]:
        parent, known = element.tag, self._names
        try:
            return [known[parent, child.tag] for child in children]
        except KeyError:
            self._meet([*element.nsmap.values(), *(_namespace(child.tag) for child in children)])
            return [self._name(parent, child.tag) for child in children]

    def _meet(self, namespaces: Iterable[str]) -> None:
        """Before any is named: a word that went to the first of two would mean the other in another file."""
        for namespace in set(namespaces):
            self._namespaces.setdefault(_word_for(namespace), set()).add(namespace)

    def _name(self, parent: str, tag: str) -> str:
        """The local name, qualified if its namespace is not the parent's. No two tags get one name."""
        if (parent, tag) not in self._names:
            namespace, local = _namespace(tag), local_name(tag)
            word, spellings = _word_for(namespace), [f"{{{namespace}}}{local}"]
            if self._namespaces.get(word, set()) <= {namespace, _namespace(parent)}:
                spellings.insert(0, f"{word}:{local}")
            if namespace in ("", _namespace(parent)):
                spellings.insert(0, local)
            scope = local_name(parent)
            free = (name for name in spellings if self._owners.setdefault((scope, name), tag) == tag)
            self._names[parent, tag] = next(free)
        return self._names[parent, tag]


def _is_mixed(element: Element, children: list[Element]) -> bool:
    return not is_blank("".join([element.text or "", *[child.tail or "" for child in children]]))


def _text(leaf: Element) -> str | None:
    text: str | None = leaf.text
    if text and (text.strip(_SPACE) or "\n" not in text):
        return text
    # A line break and indentation are how an empty element looks once pretty-printed.
    return None if leaf.get(_NIL) in ("true", "1") else ""
