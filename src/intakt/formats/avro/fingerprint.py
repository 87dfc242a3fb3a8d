"""The eight bytes by which a single-object Avro message names its schema."""

import json
from typing import Any

_EMPTY = 0xC15D213AA4D7A795
_PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")


def fingerprint(schema_json: str) -> bytes:
    """CRC-64-AVRO of the schema's parsing canonical form."""
    crc = _EMPTY
    for byte in json.dumps(_canonical(json.loads(schema_json), ""), separators=(",", ":"), ensure_ascii=False).encode():
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (_EMPTY if crc & 1 else 0)
    return crc.to_bytes(8, "little")


def _canonical(schema: Any, namespace: str) -> Any:
    if isinstance(schema, list):
        return [_canonical(branch, namespace) for branch in schema]
    if isinstance(schema, str):
        return schema if schema in _PRIMITIVES else _full_name(schema, namespace)
    type_ = schema["type"]
    if type_ in ("array", "map"):
        part = "items" if type_ == "array" else "values"
        return {"type": type_, part: _canonical(schema[part], namespace)}
    if type_ not in ("record", "error", "enum", "fixed"):
        return _canonical(type_, namespace)
    name = _full_name(schema["name"], namespace if schema.get("namespace") is None else schema["namespace"])
    if type_ in ("enum", "fixed"):
        part = "symbols" if type_ == "enum" else "size"
        return {"name": name, "type": type_, part: schema[part]}
    inner = name.rpartition(".")[0]
    fields = [{"name": field["name"], "type": _canonical(field["type"], inner)} for field in schema["fields"]]
    return {"name": name, "type": "record", "fields": fields}


def _full_name(name: str, namespace: str) -> str:
    return name if "." in name or not namespace else f"{namespace}.{name}"
