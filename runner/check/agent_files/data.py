"""The JSON and YAML files that go with agent definitions, and the globs that name them."""

import json
from pathlib import Path
from typing import Any

import yaml

from runner.check.tree import Tree
from runner.spec.place import Place

_MOST_ALIASES = 20


def read_data(tree: Tree, path: Path) -> Any:
    """Raises a `UserError` that names the line."""
    text = tree.text(path)
    try:
        if path.suffix not in (".yaml", ".yml"):
            return json.loads(text)
        if sum(isinstance(each, yaml.AliasToken) for each in yaml.scan(text)) > _MOST_ALIASES:
            raise Place(path).error(f"this has more than {_MOST_ALIASES} YAML aliases")
        return yaml.safe_load(text)
    except json.JSONDecodeError as error:
        raise Place(path, error.lineno).error(f"not JSON: {error.msg}", "mend it") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Place(path, line).error(f"not YAML: {error.problem}", "mend it") from None
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise Place(path).error(f"this cannot be read: {error}", "mend it") from None


def matching(tree: Tree, glob: str, place: Place) -> list[Path]:
    """A glob that matches nothing would turn its rule off without a word."""
    if not (found := tree.glob(glob)):
        raise place.error(f"no file matches `{glob}`", "correct it, or remove this line")
    return found


def named_file(tree: Tree, written: str, place: Place) -> Path:
    if not tree.exists(path := tree.root / written):
        raise place.error(f"there is no {written}", "correct the path, or remove this line")
    return path
