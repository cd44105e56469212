"""Imports point one way, and folders stay small."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import skml_ext

PACKAGE = Path(skml_ext.__file__).parent
# Whatever is not named lies between `base` and `experiment`: the families, preprocessing, datasets.
FROM_THE_BOTTOM = ["_version", "_core", "_compute", "persistence", "metrics", "thresholds", "base"]
TO_THE_TOP = ["experiment", "papers", "cli", "__main__"]


def modules():
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        yield ".".join(parts).removesuffix(".__init__"), path


def import_graph():
    """Every import counts, also inside a function or for the type checker."""
    paths = dict(modules())
    graph = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names} & paths.keys()
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0
                for alias in node.names:
                    inner = f"{node.module}.{alias.name}"
                    graph[name] |= {inner if inner in paths else node.module} & paths.keys()
    return graph


def test_there_is_no_import_circle():
    graph = import_graph()
    assert "skml_ext.base" in graph["skml_ext.neural._base"]
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


def test_imports_point_down():
    order = [*FROM_THE_BOTTOM, None, *TO_THE_TOP]

    def height(module):
        top = module.split(".")[1]
        return order.index(top if top in order else None)

    upward = [
        (name, imported)
        for name, imports in import_graph().items()
        for imported in imports
        if "skml_ext" not in (name, imported) and height(imported) > height(name)
    ]
    assert upward == []


def test_no_folder_has_over_sixteen_modules():
    folders = {path.parent for _, path in modules()}
    assert [folder.name for folder in folders if len(list(folder.glob("*.py"))) > 16] == []
