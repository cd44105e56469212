"""Public docstrings are complete, by numpydoc's checks."""

import inspect
from importlib import import_module

import pytest

validate = pytest.importorskip("numpydoc.validate").validate

MODULES = ["skml_ext", "skml_ext.datasets", "skml_ext.metrics", "skml_ext.preprocessing"]
# A summary; known sections in order; every parameter in order, described; what is returned.
CHECKS = {"GL06", "GL07", "GL08", "SS01", "PR01", "PR02", "PR03", "PR07", "PR10", "RT01", "RT03"}
# See Also and Examples.
FOR_ESTIMATORS = {"SA01", "EX01"}


def public_names():
    methods = {}
    for module in map(import_module, MODULES):
        for name in module.__all__:
            if not callable(value := getattr(module, name)):
                continue
            yield f"{module.__name__}.{name}", hasattr(value, "fit")
            for method, function in inspect.getmembers(value, inspect.isfunction):
                is_ours = function.__module__.startswith("skml_ext")
                if inspect.isclass(value) and is_ours and not method.startswith("_"):
                    methods.setdefault(function, f"{module.__name__}.{name}.{method}")
    yield from ((name, False) for name in methods.values())


@pytest.mark.parametrize(("name", "is_estimator"), list(public_names()))
def test_docstring(name, is_estimator):
    checks = CHECKS | FOR_ESTIMATORS if is_estimator else CHECKS
    assert [error for error in validate(name)["errors"] if error[0] in checks] == []
