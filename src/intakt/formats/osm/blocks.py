"""The blocks of an OpenStreetMap PBF file, unpacked and parsed."""

import zlib
from collections.abc import Iterator
from functools import cache
from typing import IO, Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from intakt import limits
from intakt.errors import InputError
from intakt.formats.base import Content
from intakt.formats.packed import Allowance
from intakt.schema.reading import Reading

HEADER_BYTES = 1 << 16  # both limits are the format's own
BLOCK_BYTES = 32 * limits.MIB
_UNDERSTOOD = {b"OsmSchema-V0.6", b"DenseNodes"}

# Each field as name:number:type, with * if it repeats and = before a default.
_TAGGED = "keys:2:uint32* values:3:uint32* info:4:Info"
_MESSAGES = {
    "BlobHeader": "type:1:bytes size:3:int32",
    "Blob": "raw:1:bytes raw_size:2:int32 zlib:3:bytes",
    "Header": "required:4:bytes* optional:5:bytes*",
    "Block": "table:1:Table groups:2:Group* step:17:int32=100 time_step:18:int32=1000 lat:19:int64 lon:20:int64",
    "Table": "strings:1:bytes*",
    "Group": "nodes:1:Node* dense:2:Dense ways:3:Way* relations:4:Relation*",
    "Info": "version:1:int32 time:2:int64 changeset:3:int64 user_id:4:int32 user:5:uint32",
    "DenseInfo": "version:1:int32* time:2:sint64* changeset:3:sint64* user_id:4:sint32* user:5:sint32*",
    "Dense": "id:1:sint64* info:5:DenseInfo lat:8:sint64* lon:9:sint64* tags:10:uint32*",
    "Node": f"id:1:sint64 {_TAGGED} lat:8:sint64 lon:9:sint64",
    "Way": f"id:1:int64 {_TAGGED} refs:8:sint64*",
    "Relation": f"id:1:int64 {_TAGGED} roles:8:uint32* refs:9:sint64* types:10:uint32*",
}


def blocks(content: Content, reading: Reading) -> Iterator[Any]:
    """The blocks of data. Damage raises ValueError, or the error of zlib or Protobuf."""
    with content.open() as stream:
        size = sum(map(len, iter(lambda: stream.read(limits.MIB), b"")))
    allowance = content.allowance or Allowance(limits.unpacked_limit(size, reading.options.max_unpacked_bytes))
    known = {b"OSMHeader"}
    with content.open() as stream:
        while start := stream.read(1):
            length = int.from_bytes(start + _exactly(stream, 3, 3))
            header = _parsed("BlobHeader", _exactly(stream, length, HEADER_BYTES))
            if header.type not in known:
                raise ValueError(f"a block of the type {header.type[:20]!r} is out of place")
            data = _unpacked(_parsed("Blob", _exactly(stream, header.size, BLOCK_BYTES)), allowance)
            if header.type == b"OSMData":
                yield _parsed("Block", data)
            else:
                _check_features(_parsed("Header", data), reading)
                known.add(b"OSMData")


def _exactly(stream: IO[bytes], size: int, limit: int) -> bytes:
    if not 0 < size <= limit:
        raise ValueError(f"a block claims {size:,} bytes")
    data = b""
    while len(data) < size:
        if not (more := stream.read(size - len(data))):
            raise ValueError("it ends within a block")
        data += more
    return data


def _unpacked(blob: Any, allowance: Allowance) -> bytes:
    if blob.HasField("raw"):
        return bytes(blob.raw)
    if not blob.HasField("zlib"):
        raise InputError("its blocks are not packed with zlib. Write it again: osmium cat FILE -o new.osm.pbf")
    unpacker = zlib.decompressobj()
    data = unpacker.decompress(blob.zlib, BLOCK_BYTES + 1)
    if not unpacker.eof or len(data) != blob.raw_size:
        raise ValueError("a block does not unpack to its stated size, of at most 32 MiB")
    allowance.spend(len(data))
    return data


def _check_features(header: Any, reading: Reading) -> None:
    if b"HistoricalInformation" in header.required:
        raise InputError("it holds the map's history. Take one moment out with `osmium time-filter`, and load that.")
    if unknown := sorted(set(header.required) - _UNDERSTOOD):
        raise InputError(f"it needs the PBF feature {unknown[0][:50]!r}. Export it again as a plain .osm.pbf.")
    if b"LocationsOnWays" in header.optional:
        reading.notice("The coordinates within its ways stay in the archive and were not loaded.")


def _parsed(name: str, data: bytes) -> Any:
    return _classes()[name].FromString(data)


@cache
def _classes() -> dict[str, Any]:
    messages = [{"name": name, "field": list(map(_field, fields.split()))} for name, fields in _MESSAGES.items()]
    file = descriptor_pb2.FileDescriptorProto(name="osm", message_type=messages)
    return dict(message_factory.GetMessages([file], descriptor_pool.DescriptorPool()))


def _field(written: str) -> dict[str, Any]:
    name, number, type_ = written.split(":")
    type_, _, default = type_.rstrip("*").partition("=")
    label = "LABEL_REPEATED" if written.endswith("*") else "LABEL_OPTIONAL"
    kind = (
        {"type": "TYPE_MESSAGE", "type_name": f".{type_}"} if type_ in _MESSAGES else {"type": f"TYPE_{type_.upper()}"}
    )
    return {"name": name, "number": int(number), "label": label, "default_value": default or None, **kind}
