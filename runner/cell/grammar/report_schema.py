"""A cell's own JSON Schema for reports."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from runner.spec.place import Place
from runner.util.text import read_text

_LARGEST_SCHEMA = 1 << 20


def read_schema(path: Path) -> Any:
    """Raises a `UserError` unless it is JSON Schema 2020-12 that needs no other file."""
    from jsonschema import Draft202012Validator, SchemaError
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        schema = json.loads(read_text(path, _LARGEST_SCHEMA))
        Draft202012Validator.check_schema(schema)
        resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in _references(schema):
            resolver.lookup(reference)
    except json.JSONDecodeError as error:
        raise Place(path, error.lineno, error.colno).error(f"not JSON: {error.msg}") from None
    except SchemaError as error:
        raise Place(path).error(f"not a JSON Schema: {error.json_path}: {error.message}") from None
    except Unresolvable as error:
        raise Place(path).error(
            f"the $ref `{error.ref}` leads nowhere", "keep all that it needs under $defs"
        ) from None
    except (RecursionError, ValueError):
        raise Place(path).error("the schema is too deeply nested, or holds a huge number") from None
    return schema


def _references(part: object) -> Iterator[str]:
    if isinstance(part, dict) and isinstance(part.get("$ref"), str):
        yield part["$ref"]
    for inner in (
        part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
    ):
        yield from _references(inner)
