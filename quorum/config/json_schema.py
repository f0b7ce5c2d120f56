"""Users' JSON Schemas, refused early if they could not be applied offline."""

import json
from functools import lru_cache
from typing import Any

from quorum.config.patterns import validate_pattern


def validate_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Raises ValueError unless the schema is valid and every reference stays inside it."""
    try:
        _validate(json.dumps(schema))
    except (TypeError, RecursionError):
        raise ValueError("The schema must be plain JSON, not too deeply nested.") from None
    return schema


# A suite often repeats one schema in every case, and checking it takes milliseconds.
@lru_cache(maxsize=256)
def _validate(text: str) -> None:
    from jsonschema import Draft202012Validator, FormatChecker, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.jsonschema import DRAFT202012, specification_with

    schema = json.loads(text)
    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError("Not a JSON Schema: $schema must be the address of a draft.")
    formats = FormatChecker(())
    formats.checks("regex", ValueError)(_is_pattern)
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema, format_checker=formats)
    except SchemaError as error:
        raise ValueError(f"Not a JSON Schema: at {error.json_path}, {error.message}.") from None
    root = specification_with(schema.get("$schema", ""), DRAFT202012).create_resource(schema)
    _resolve_references(root, Registry().resolver_with_root(root))


def _is_pattern(value: object) -> bool:
    return not isinstance(value, str) or validate_pattern(value) == value


def _resolve_references(resource: Any, resolver: Any) -> None:
    from referencing.exceptions import Unresolvable

    if isinstance(resource.contents, dict) and (reference := resource.contents.get("$ref")):
        try:
            resolver.lookup(reference)
        except Unresolvable:
            raise ValueError(
                f"$ref {reference!r} is not in the schema, and nothing is ever fetched. "
                "Copy its target into $defs."
            ) from None
    for part in resource.subresources():
        _resolve_references(part, resolver.in_subresource(part))
