"""A reply's schema, narrowed for an engine that can enforce any JSON Schema while it decodes.

Hosted APIs accept only part of JSON Schema, so the usual one leaves ids and lengths open. A small
model would then skip an item, or write until its tokens ran out.
"""

import json
from collections.abc import Mapping
from typing import Any

from quorum.llm.providers.base import Request
from quorum.stats.jackknife import closed

# Above the 120 words of a full justification.
_MOST_CHARACTERS = 1000
# Far above the errors that a rater marks in one segment.
_MOST_ELEMENTS = 20


def bounded_schema(request: Request, scale: tuple[float, float] | None) -> dict[str, Any] | None:
    """One member per item, in order. An open integer lies on the evaluator's `scale`."""
    if request.schema is None:
        return None
    items = json.loads(request.messages[-1][1])
    reasons = sum(len(item.get("criteria", ())) or 1 for item in items)
    # A character is seldom more than a token, which leaves half of the cap for the other fields.
    characters = max(1, min(_MOST_CHARACTERS, request.max_tokens // reasons // 2))
    member = _bounded(request.schema["properties"]["results"]["items"], characters, closed(scale))
    return _with(request.schema, results=_exactly([_member(member, item) for item in items]))


def _member(schema: Mapping[str, Any], item: Mapping[str, Any]) -> dict[str, Any]:
    """One item's member, which must have its id and a grade for each of its criteria."""
    fields: dict[str, Any] = {"id": {"const": item["id"]}}
    if criteria := item.get("criteria"):
        grade = schema["properties"]["grades"]["items"]
        fields["grades"] = _exactly(
            [
                _with(grade, name={"const": c["name"]}, choice={"enum": c["choices"]})
                for c in criteria
            ]
        )
    return _with(schema, **fields)


def _with(schema: Mapping[str, Any], **fields: Any) -> dict[str, Any]:
    return {**schema, "properties": {**schema["properties"], **fields}}


def _exactly(members: list[dict[str, Any]]) -> dict[str, Any]:
    size = len(members)
    return {"type": "array", "prefixItems": members, "minItems": size, "maxItems": size}


def _bounded(
    schema: Mapping[str, Any], characters: int, scale: tuple[float, float] | None
) -> dict[str, Any]:
    match None if "enum" in schema else schema.get("type"):
        case "string":
            return {"maxLength": characters, **schema}
        case "integer" if scale:
            return {"minimum": round(scale[0]), "maximum": round(scale[1]), **schema}
        case "array":
            items = _bounded(schema["items"], characters, scale)
            return {"maxItems": _MOST_ELEMENTS, **schema, "items": items}
        case "object":
            fields = schema["properties"].items()
            return {**schema, "properties": {k: _bounded(v, characters, scale) for k, v in fields}}
    return dict(schema)
