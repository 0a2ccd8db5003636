"""Replies with the form of an answer and no meaning, for questions that a user wrote."""

from collections.abc import Iterator, Mapping
from typing import Any

import orjson

from listen_async.algorithms.views import labels

_BY_TYPE = {"string": "A", "integer": 1, "number": 1, "boolean": True, "null": None}


def common_replies(schema: Mapping[str, Any] | None, options: int, luck: int) -> Iterator[str]:
    """An instance of the schema if there is one, then labels, numbers, yes and no."""
    if schema:
        yield orjson.dumps(_instance(schema, luck)).decode()
    shown = labels(max(options, 1))
    label = shown[luck % len(shown)]
    yield from (f"FINAL {label}", label, ", ".join(shown), orjson.dumps(shown).decode())
    yield from ("1", "0", "0.5", "yes", "no", "YES", "true", "{}")


def _instance(schema: Mapping[str, Any], luck: int) -> Any:
    if choices := schema.get("enum"):
        return choices[luck % len(choices)]
    if alternatives := schema.get("anyOf"):
        return _instance(alternatives[0], luck)
    if schema.get("type") == "object":
        return {key: _instance(part, luck) for key, part in schema.get("properties", {}).items()}
    if schema.get("type") == "array":
        return [_instance(schema.get("items", {}), luck)] * schema.get("minItems", 1)
    return schema.get("minimum", _BY_TYPE.get(str(schema.get("type"))))
