"""The bytes of a segment: some messages of a stream, exactly as they came. See docs/reference/messages.md."""

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec import Struct

from intakt.errors import InputError

MAGIC = b"INTAKT SEGMENT 1\n"
SUFFIX = ".segment"


class Message(Struct, array_like=True, gc=False):
    """One message. Give the fields by position where speed counts."""

    value: bytes | None
    """None is a tombstone."""
    topic: str
    key: bytes | None = None
    time: int | None = None
    """When it was made or reached the broker, in milliseconds since 1970, if the broker says."""
    partition: int | None = None
    offset: int | None = None
    id: str | None = None
    """What its sender calls it. Never a number that the broker uses again, such as a delivery tag."""
    headers: Sequence[tuple[str, bytes | None]] | None = None
    repeated: bool = False
    """The broker says that it may have sent this before: it is redelivered or retained."""


class RegistrySchema(Struct, frozen=True, omit_defaults=True):
    """What a Schema Registry had under an id."""

    type: Literal["avro", "protobuf", "json"]
    texts: tuple[str, ...] = ()
    """In Avro and JSON, those that it refers to and then the schema itself."""
    descriptors: bytes = b""
    """In Protobuf, a descriptor set whose last file is the schema."""


class Envelope(Struct, frozen=True, omit_defaults=True):
    """What holds for all of a segment's messages."""

    received: int
    """Milliseconds since 1970, by Intakt's clock."""
    schemas: dict[int, RegistrySchema] | None = None
    """Where the feed has a registry, those that the messages name."""
    lone_ids: dict[str, int] = {}
    """For each lone schema file that the feed has had, by its hash, the id that it serves."""
    removed: frozenset[int] = frozenset()
    """The positions of messages that were taken out. An empty one keeps the place of each."""


def partition_name(topic: str, partition: int) -> str:
    return f"{topic}/{partition}"


def encode(envelope: Envelope, messages: Sequence[Message]) -> bytes:
    return MAGIC + msgspec.msgpack.encode((envelope, messages))


def decode(content: bytes) -> tuple[Envelope, list[Message]]:
    if not content.startswith(MAGIC):
        raise InputError("it is not a segment of messages. Name its format with --format.")
    try:
        return msgspec.msgpack.decode(memoryview(content)[len(MAGIC) :], type=tuple[Envelope, list[Message]])
    except msgspec.DecodeError as error:
        raise InputError(f"the segment is damaged ({error}). Run `intakt verify`.") from None
