"""Protobuf messages, each after its length as a varint. A message's position is its number, from 1."""

from collections.abc import Iterator
from itertools import count
from typing import IO

from intakt import limits
from intakt.errors import InputError
from intakt.formats.base import Content, Format
from intakt.schema.batch import Batch
from intakt.schema.reading import Reading

_CHUNK_BYTES = limits.MIB
_LENGTH_BYTES = 10


class Protobuf(Format):
    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        from intakt.formats.protobuf.descriptors import message_class
        from intakt.formats.protobuf.messages import MessageDecoder
        from intakt.formats.typed_rows import typed_batches

        decoder = MessageDecoder(message_class(reading.options))
        reading.chose(protobuf_message_type=decoder.name)
        with content.open() as stream:
            rows = (decoder.decode(data, position, reading) for position, data in _messages(stream))
            yield from typed_batches(decoder.columns, rows, reading)


def _messages(stream: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    data, at = b"", 0
    for position in count(1):
        if len(data) - at < _LENGTH_BYTES:
            data, at = _filled(data[at:], stream, _LENGTH_BYTES), 0
            if not data:
                return
        length, at = (data[at], at + 1) if data[at] < 128 else _length(data, at, position)
        if length > limits.RECORD_BYTES:
            raise limits.record_too_large(position)
        if at + length > len(data):
            data, at = _filled(data[at:], stream, length), 0
            if length > len(data):
                raise _cut(position)
        yield position, data[at : at + length]
        at += length


def _filled(data: bytes, stream: IO[bytes], wanted: int) -> bytes:
    while len(data) < wanted and (more := stream.read(max(_CHUNK_BYTES, wanted - len(data)))):
        data += more
    return data


def _length(data: bytes, at: int, position: int) -> tuple[int, int]:
    length = 0
    for index, byte in enumerate(data[at : at + _LENGTH_BYTES]):
        length |= (byte & 127) << 7 * index
        if byte < 128:
            return length, at + index + 1
    raise _cut(position)


def _cut(position: int) -> InputError:
    return InputError(
        f"it is not a whole Protobuf file: message {position} is cut short. Fetch it again, "
        "and check that each message follows its length as a varint."
    )
