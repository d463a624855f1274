"""Schemas compile and tell good from bad."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runner.check.agent_files.data import read_data
from runner.check.problem import Doubt, guarded, place_of
from runner.check.scope import Scope
from runner.spec.place import Place, SourceError
from runner.util.errors import UserError

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from referencing import Registry


def schemas(scope: Scope) -> Iterator[SourceError]:
    for each in scope.policy.agent_files.schemas:
        if not scope.tree.glob(each.glob):
            yield each.place.error(f"no file matches `{each.glob}`", "correct it")
    for path in schema_files(scope):
        yield from guarded(lambda path: _compile(scope, path), path, path)


def schema_fixtures(scope: Scope) -> Iterator[SourceError]:
    for each in scope.policy.agent_files.schemas:
        for glob, is_good in ((each.good, True), (each.bad, False)):
            pairs = [
                (schema, fixture, is_good)
                for schema in (scope.tree.glob(each.glob) if glob else ())
                for fixture in scope.tree.glob((glob or "").replace("{name}", schema_name(schema)))
            ]
            if glob and not pairs:
                yield each.place.error(f"no file matches `{glob}`", "correct it")
            for pair in pairs:
                yield from guarded(lambda pair: _try_fixture(scope, *pair), pair, pair[1])


def schema_files(scope: Scope) -> list[Path]:
    usual = (p for p in scope.tree.glob("**/*.schema.json") if not scope.in_cell(p))
    named = (p for each in scope.policy.agent_files.schemas for p in scope.tree.glob(each.glob))
    return sorted({*usual, *named})


def schema_name(path: Path) -> str:
    return path.stem.removesuffix(".schema")


def _compile(scope: Scope, path: Path) -> Iterator[SourceError]:
    from jsonschema import SchemaError
    from referencing.exceptions import Unresolvable

    schema, text = read_data(scope.tree, path), scope.tree.text(path)
    try:
        _dialect(schema).check_schema(schema)
    except SchemaError as error:
        yield _at(path, text, error).error(
            f"not a JSON Schema: {error.json_path}: {error.message[:200]}", "mend it"
        )
        return
    resolver = scope.once(_registry).resolver(path.as_uri())
    pending = [(resolver, _resource(schema))]
    while pending:
        outer, resource = pending.pop()
        inner = outer.in_subresource(resource)
        pending += ((inner, each) for each in resource.subresources())
        if isinstance(resource.contents, dict) and (target := resource.contents.get("$ref")):
            try:
                inner.lookup(target)
            except Unresolvable:
                yield _unresolved(scope, path, place_of(path, text, f'"{target}"'), target)


def _unresolved(scope: Scope, path: Path, place: Place, target: str) -> SourceError:
    """A schema on the web may be sound. It is a fault once fixtures must be tried against it."""
    hint = "point it at a schema of this repository: nothing is fetched"
    tried = (each for each in scope.policy.agent_files.schemas if each.good or each.bad)
    if target.startswith(("http://", "https://")) and not any(tried):
        return Doubt(place, f"the $ref `{target}` cannot be checked", hint)
    return place.error(f"the $ref `{target}` leads nowhere", hint)


def _try_fixture(scope: Scope, path: Path, fixture: Path, is_good: bool) -> Iterator[SourceError]:
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    if any(guarded(lambda each: _compile(scope, each), path, path)):
        return
    dialect = _dialect(read_data(scope.tree, path))
    validator = dialect({"$ref": path.as_uri()}, registry=scope.once(_registry))
    try:
        error = best_match(validator.iter_errors(read_data(scope.tree, fixture)))
    except Unresolvable:
        return  # The fault is in a schema that this one uses, and is reported there.
    if error and is_good:
        yield _at(fixture, scope.tree.text(fixture), error).error(
            f"{path.name} refuses this good fixture: {error.json_path}: {error.message[:200]}",
            "mend the fixture or the schema",
        )
    elif not error and not is_good:
        yield Place(fixture).error(
            f"{path.name} accepts this bad fixture", "tighten the schema, or break the fixture"
        )


def _registry(scope: Scope) -> Registry[Any]:
    """The repository's sound schemas, by file and by `$id`. It cannot fetch any other."""
    from jsonschema import SchemaError
    from jsonschema.validators import SPECIFICATIONS  # type: ignore[attr-defined]

    registry: Registry[Any] = SPECIFICATIONS
    for path in schema_files(scope):
        try:
            schema = read_data(scope.tree, path)
            _dialect(schema).check_schema(schema)
        except (UserError, SchemaError, RecursionError):
            continue
        registry = registry.with_resource(path.as_uri(), _resource(schema))
    return registry.crawl()


def _dialect(schema: Any) -> Any:
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for

    declares = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
    return validator_for(schema if declares else {}, Draft202012Validator)


def _resource(schema: Any) -> Any:
    from referencing.jsonschema import DRAFT202012, specification_with

    named = schema.get("$schema", "") if isinstance(schema, dict) else ""
    return specification_with(named, DRAFT202012).create_resource(schema)


def _at(path: Path, text: str, error: ValidationError | Any) -> Place:
    quote = '"' if path.suffix == ".json" else ""
    keys = (f"{quote}{key}{quote}" for key in error.absolute_path if isinstance(key, str))
    return place_of(path, text, *keys)
