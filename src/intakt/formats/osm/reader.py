"""OpenStreetMap, as XML or PBF. A node, way or relation is a row, and its position is its number in the file."""

import re
from collections.abc import Iterator

from intakt.formats.base import Content, Format
from intakt.schema.batch import Batch
from intakt.schema.reading import Reading

_PBF = re.compile(rb"\0\0..\n\tOSMHeader", re.S)
_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:<\?xml[^>]*>\s*+|<!--.*?-->\s*+)*+<osm[\s>]", re.S)


class Osm(Format):
    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        from intakt.formats.osm.elements import element_batches
        from intakt.formats.osm.pbf import pbf_elements
        from intakt.formats.osm.xml import xml_elements

        with content.open() as stream:
            is_pbf = stream.read(2) == b"\0\0"  # the start of a length, and of no text
        return element_batches((pbf_elements if is_pbf else xml_elements)(content, reading), reading)

    def recognises(self, head: bytes) -> bool:
        return bool(_PBF.match(head) or _XML.match(head))

    def describe(self, position: int) -> str:
        return f"element {position}"
