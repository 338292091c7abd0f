"""The player needs none of the home computer's libraries."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
LAYERS = ["native", "device", "sync"]


def imports_in(layer):
    """Each imported module, also those inside functions, with a file that imports it."""
    found = {}
    for path in (CHECKOUT / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                found |= {alias.name: path for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                found |= {f"{node.module}.{alias.name}": path for alias in node.names}
    return found


def canonical(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


@pytest.mark.parametrize("layer", LAYERS)
def test_every_imported_library_is_declared_for_its_layer(layer):
    extras = PROJECT["optional-dependencies"]
    player = set(map(canonical, PROJECT["dependencies"] + extras["pi"] + extras["mpd"]))
    home = player | set(map(canonical, extras["home"]))
    providers = packages_distributions()
    undeclared = {}
    for name, path in imports_in(layer).items():
        top = name.partition(".")[0]
        declared = home if layer == "sync" or path.parent.name == "research" else player
        is_library = top not in {"tonewheel", "_typeshed", *sys.stdlib_module_names}
        if is_library and declared.isdisjoint(map(canonical, providers.get(top, [top]))):
            undeclared[top] = path
    assert undeclared == {}
