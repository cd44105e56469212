"""The manual's examples run, its links lead somewhere, and its defaults are the code's."""

import ast
import inspect
import os
import re
from pathlib import Path

import matplotlib
import pytest
from sklearn.utils import get_tags

import skml_ext

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
WITH_EXAMPLES = [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_run_and_print_what_the_page_shows(
    page, tmp_path, monkeypatch, capsys, public_data
):
    text = page.read_text("utf-8")
    for name in re.findall(r'load_dataset\("(\w+)"', text):
        public_data(name)
    if "yeast-train.arff" in text:
        write_arff(tmp_path / "yeast-train.arff", public_data("yeast")[0])
    if home := os.environ.get("SKML_EXT_DATA"):
        monkeypatch.setenv("SKML_EXT_DATA", str(Path(home).resolve()))
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    namespace = {"__name__": "__main__"}
    for code, shown in EXAMPLE.findall(text):
        exec(compile(code, str(page), "exec"), namespace)
        printed = capsys.readouterr().out
        assert not shown or printed.split() == shown.split()


def write_arff(path, data):
    lines = ["@relation yeast", *(f"@attribute {name} numeric" for name in data.feature_names)]
    lines += [*(f"@attribute {name} {{0,1}}" for name in data.label_names), "@data"]
    lines += [",".join(map(str, [*x, *y])) for x, y in zip(data.X, data.y, strict=True)]
    path.write_text("\n".join(lines))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_api_page_has_every_estimator_with_its_true_defaults():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    rows = dict(re.findall(r"^\| `(\w+)` \| (.*?) \|", text, re.MULTILINE))
    for name in skml_ext.__all__:
        if hasattr(cls := getattr(skml_ext, name), "fit"):
            parameters = inspect.signature(cls).parameters
            for parameter, default in re.findall(r"`(\w+)=([^`]+)`", rows[name]):
                assert parameters[parameter].default == ast.literal_eval(default)


def test_the_guide_says_truly_what_each_method_takes():
    text = (ROOT / "docs" / "guide.md").read_text("utf-8").split("## What each method takes")[1]
    listed = set()
    for line in re.findall(r"^\| `.*", text.split("##")[0], re.MULTILINE):
        names, *cells = line.split("|")[1:7]
        for name in re.findall(r"`(\w+)`", names):
            model = getattr(skml_ext, name)(**{"parents": {}} if name == "Hierarchical" else {})
            takes = get_tags(model).capabilities
            truth = (
                takes.missing_features,
                takes.unknown_labels,
                takes.sample_weight,
                takes.sparse_labels,
            )
            assert ["yes" in cell for cell in cells] == [*truth, hasattr(model, "partial_fit")], (
                name
            )
            listed.add(name)
    estimators = {name for name in skml_ext.__all__ if hasattr(getattr(skml_ext, name), "fit")}
    assert estimators - listed == {"C45", "NeuralClassifier", "TunedThreshold"}
