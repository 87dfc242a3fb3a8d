"""Finds a message type in a descriptor set."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from intakt.errors import InputError
from intakt.schema.options import Options

_HOW = "Make one with `protoc --include_imports --descriptor_set_out=FILE`."
_LISTED = 20


def message_class(options: Options) -> Any:
    if options.protobuf_descriptor is None:
        raise InputError(f"Protobuf cannot be read without --protobuf-descriptor-file, a descriptor set. {_HOW}")
    pool, files = _pool(options.protobuf_descriptor)
    own = [name for file in files if file.package != "google.protobuf" for name in _names(file)]
    wanted = (options.protobuf_message_type or (own[0] if len(own) == 1 else "")).lstrip(".")
    try:
        return message_factory.GetMessageClass(pool.FindMessageTypeByName(wanted))
    except KeyError:
        cause = f"the descriptor set has no message {wanted!r}" if wanted else "the message type is not given"
        likely_first = sorted(own, key=lambda name: not name.endswith(wanted.rpartition(".")[2]))[:_LISTED]
        raise InputError(f"{cause}. Set --protobuf-message-type to one of: {', '.join(likely_first)}.") from None


def _pool(descriptor_set: bytes) -> tuple[Any, list[Any]]:
    pool = descriptor_pool.DescriptorPool()
    try:
        files = {file.name: file for file in descriptor_pb2.FileDescriptorSet.FromString(descriptor_set).file}
        if not files:
            raise DecodeError("it describes no file")
        for name in TopologicalSorter({name: file.dependency for name, file in files.items()}).static_order():
            if name not in files:
                raise InputError(f"--protobuf-descriptor-file lacks the import {name}. {_HOW}")
            pool.Add(files[name])
    except (DecodeError, CycleError, TypeError) as error:
        raise InputError(f"--protobuf-descriptor-file is not a descriptor set ({error}). {_HOW}") from None
    return pool, list(files.values())


def _names(file: Any) -> Iterator[str]:
    pending = [(file.package, message) for message in file.message_type]
    for scope, message in pending:
        if not message.options.map_entry:
            yield (name := f"{scope}.{message.name}".lstrip("."))
            pending += [(name, inner) for inner in message.nested_type]
