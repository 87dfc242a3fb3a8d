"""The header and the blocks of an Avro file. A block of any size is unpacked a little at a time."""

import bz2
import lzma
import sys
import zlib
from collections.abc import Iterator
from typing import IO, Any

import cramjam

from intakt import limits
from intakt.errors import InputError
from intakt.formats.avro.records import MalformedError, RecordDecoder, TooLargeError, read_long
from intakt.formats.damage import damaged, refusing_damage

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK_BYTES = limits.MIB
_MARKER_BYTES = 16
_LONG_BYTES = 10
_SNAPPY_RATIO = 22  # the most that it can reach
_STREAMED = {"bzip2": bz2.BZ2Decompressor, "xz": lzma.LZMADecompressor, "zstandard": zstd.ZstdDecompressor}
_CODECS = ("null", "deflate", "snappy", *_STREAMED)
_FAULTS = (MalformedError, zlib.error, lzma.LZMAError, zstd.ZstdError, cramjam.DecompressionError)


class Container:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.size = file, file.seek(0, 2)
        file.seek(0)
        with refusing_damage("Avro", MalformedError):
            if file.read(4) != b"Obj\x01":
                raise MalformedError("it does not begin with Avro's header")
            metadata = self._metadata()
            self._marker = self._take(_MARKER_BYTES)
            self.decoder = RecordDecoder(metadata.get(b"avro.schema", b""))
        self._codec = metadata.get(b"avro.codec", b"null").decode(errors="replace")
        if self._codec not in _CODECS:
            raise InputError(f"its codec {self._codec[:40]!r} is unknown. Export it with one of: {', '.join(_CODECS)}.")

    def records(self, unpacked_limit: int) -> Iterator[tuple[list[Any], int]]:
        """Each record's values and size."""
        done = unpacked = 0
        with refusing_damage("Avro", *_FAULTS):
            while self._file.tell() < self.size:
                count, length = self._long(), self._long()
                if count < 0 or not 0 <= length <= self.size - self._file.tell() - _MARKER_BYTES:
                    raise MalformedError(f"the block after record {done} is cut short")
                if unpacked + count > unpacked_limit:
                    raise limits.unpacks_too_large(unpacked_limit)
                for record in self._block(self._unpacked(length), range(done + 1, done + count + 1)):
                    if (unpacked := unpacked + (record[1] or 1)) > unpacked_limit:
                        raise limits.unpacks_too_large(unpacked_limit)
                    yield record
                done += count
                if self._take(_MARKER_BYTES) != self._marker:
                    raise MalformedError(f"no sync marker follows record {done}")

    def _block(self, chunks: Iterator[bytes], positions: range) -> Iterator[tuple[list[Any], int]]:
        decode, data, at = self.decoder.decode_from, b"", 0
        for position in positions:
            while True:
                try:
                    values, at, size = decode(data, at)
                    break
                except IndexError:
                    data, at = _extended(data[at:], chunks, position), 0
                except TooLargeError:
                    raise limits.record_too_large(position) from None
            yield values, size
        if at < len(data) or any(chunks):
            raise MalformedError(f"bytes are left over after record {positions.stop - 1}")

    def _unpacked(self, length: int) -> Iterator[bytes]:
        if self._codec == "snappy":
            return _unsnapped(self._take(length))
        packed = (self._take(min(CHUNK_BYTES, length - at)) for at in range(0, length, CHUNK_BYTES))
        if self._codec == "null":
            return packed
        return _inflated(packed) if self._codec == "deflate" else _streamed(packed, _STREAMED[self._codec])

    def _metadata(self) -> dict[bytes, bytes]:
        metadata = {}
        while count := self._long():
            if count < 0:
                self._long()
            for _ in range(abs(count)):
                key = self._take(self._long())
                metadata[key] = self._take(self._long())
                if self._file.tell() > limits.RECORD_BYTES:
                    raise MalformedError("its header has no end")
        return metadata

    def _long(self) -> int:
        start = self._file.tell()
        try:
            value, length = read_long(self._file.read(_LONG_BYTES), 0)
        except IndexError:
            raise MalformedError("it is cut short") from None
        self._file.seek(start + length)
        return value

    def _take(self, length: int) -> bytes:
        if not 0 <= length <= self.size - self._file.tell():
            raise MalformedError("it is cut short")
        return self._file.read(length)


def _extended(start: bytes, chunks: Iterator[bytes], position: int) -> bytes:
    """The start of a record and at least as much again, so that a long one is not decoded over and over."""
    if len(start) > limits.RECORD_BYTES:
        raise limits.record_too_large(position)
    parts, added = [start], 0
    for chunk in chunks:
        parts.append(chunk)
        if (added := added + len(chunk)) > len(start):
            break
    if not added:
        raise damaged("Avro", f"record {position} runs past the end of its block")
    return b"".join(parts)


def _unsnapped(block: bytes) -> Iterator[bytes]:
    packed, checksum = block[:-4], int.from_bytes(block[-4:], "big")
    if cramjam.snappy.decompress_raw_len(packed) > _SNAPPY_RATIO * len(packed):
        raise MalformedError("a block states an impossible size")
    plain = bytes(cramjam.snappy.decompress_raw(packed))
    if zlib.crc32(plain) != checksum:
        raise MalformedError("a block fails its checksum")
    yield plain


def _inflated(packed: Iterator[bytes]) -> Iterator[bytes]:
    stream = zlib.decompressobj(-zlib.MAX_WBITS)
    for chunk in packed:  # some writers leave part of zlib's checksum after the end
        while not stream.eof and (plain := stream.decompress(chunk, CHUNK_BYTES)):
            chunk = stream.unconsumed_tail
            yield plain
    if not stream.eof:
        raise MalformedError("a compressed block has no end")


def _streamed(packed: Iterator[bytes], decompressor: Any) -> Iterator[bytes]:
    stream = decompressor()
    for chunk in packed:
        while chunk or not (stream.eof or stream.needs_input):
            stream = decompressor() if stream.eof else stream  # a block may hold several frames
            yield stream.decompress(chunk, CHUNK_BYTES)
            chunk = stream.unused_data if stream.eof else b""
    if not stream.eof:
        raise MalformedError("a compressed block has no end")
