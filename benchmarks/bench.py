"""What the benchmarks share: data, the peers' environment, and writing tables into the docs."""

import argparse
import os
import pickle
import platform
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from llvmlite.binding import get_host_cpu_name
from timing import measure, warm_up

from skml_ext.datasets import load_dataset

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
Table = list[list[str]]


@dataclass(frozen=True)
class Split:
    X: Any
    y: Any
    test_X: Any
    test_y: Any

    @classmethod
    def of(cls, name: str) -> Self:
        train, test = load_dataset(name, "train"), load_dataset(name, "test")
        return cls(train.X, train.y, test.X, test.y)

    def commonest_labels(self, count: int) -> Self:
        kept = np.sort(np.argsort(-self.y.sum(axis=0), kind="stable")[:count])
        return type(self)(self.X, self.y[:, kept], self.test_X, self.test_y[:, kept])


def generated(n_rows: int, n_features: int, n_labels: int, density: float = 1.0) -> tuple[Any, Any]:
    """Random features, and about three labels a row that depend on them, with noise."""
    rng = np.random.default_rng(0)
    if density < 1:
        per_row = round(density * n_features)
        columns = rng.integers(n_features, size=n_rows * per_row)
        starts = np.arange(n_rows + 1) * per_row
        X = sp.csr_matrix((rng.random(len(columns)), columns, starts), (n_rows, n_features))
        X.sum_duplicates()
    else:
        X = rng.normal(size=(n_rows, n_features))
    margins = X @ rng.normal(size=(n_features, n_labels))
    margins += rng.normal(size=margins.shape) * margins.std() / 2
    return X, (margins > np.quantile(margins, 1 - min(0.3, 3 / n_labels), axis=0)).astype(np.int8)


def time_ours(name: str, work: int, split: Split, budget: float = 1.0) -> dict[str, Any]:
    warm_up(name, split.X, split.y, split.test_X)
    return measure(name, work, (split.X, split.y, split.test_X), budget)


class Peers:
    """The peers' environment, made on first use."""

    def __init__(self, folder: Path, python: str) -> None:
        self.python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
        if not folder.exists():
            subprocess.run([python, "-m", "venv", folder], check=True)
        install = [self.python, "-m", "pip", "install", "--quiet", "-r", HERE / "peers.txt"]
        subprocess.run(install, check=True)

    def time(
        self, name: str, work: int, split: Split, budget: float = 1.0, limit: float | None = None
    ) -> dict[str, Any] | None:
        """None if the peer is still at work after `limit` seconds."""
        with tempfile.TemporaryDirectory() as folder:
            for part in ("X", "y", "test_X"):
                array, path = getattr(split, part), Path(folder) / part
                sp.save_npz(path, array) if sp.issparse(array) else np.save(path, array)
            command = [self.python, HERE / "timing.py", name, str(work), str(budget), folder]
            with subprocess.Popen(
                command, stdout=subprocess.PIPE, env=os.environ | ONE_THREAD
            ) as peer:
                peer.stdout.readline()
                try:
                    peer.wait(limit)
                except subprocess.TimeoutExpired:
                    peer.kill()
                    return None
            if peer.returncode:
                raise RuntimeError(f"{name} failed.")
            return pickle.loads((Path(folder) / "result.pickle").read_bytes())

    def versions(self) -> str:
        names = "scikit-multilearn-ng", "artlib", "mlrl-boomer", "scikit-learn"
        script = (
            "from importlib.metadata import version\n"
            f"print(*(name + ' ' + version(name) for name in {names}), sep=', ')"
        )
        return subprocess.check_output([self.python, "-c", script], text=True).strip()


def command_line(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--peers", type=Path, default=HERE.parent / ".venv-peers")
    parser.add_argument(
        "--python", default=sys.executable, help="The Python that makes the peers' environment."
    )
    return parser


def machine() -> str:
    ours = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", "scikit-learn"))
    return (
        f"Measured on {os.cpu_count()} cores ({platform.machine()}, {get_host_cpu_name()}), "
        f"{platform.system()}, Python {platform.python_version()}, {ours}."
    )


def setting(peers: Peers) -> str:
    return f"{machine()} Peers: {peers.versions()}."


def seconds(value: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e3), ("µs", 1e6)):
        if value * scale >= 1 or unit == "µs":
            return f"{float(f'{value * scale:.3g}'):g} {unit}"
    raise AssertionError


def times(ratio: float) -> str:
    return f"{ratio:.0f}x" if ratio >= 20 else f"{ratio:.1f}x" if ratio >= 2 else f"{ratio:.2f}x"


def verdict(target: str, is_met: bool) -> str:
    return target if is_met else f"{target}, **missed**"


def markdown(table: Table) -> str:
    header, *rows = ("| " + " | ".join(row) + " |" for row in table)
    return "\n".join([header, "|" + "---|" * len(table[0]), *rows])


def publish(page: str, block: str, text: str) -> None:
    """Print `text`, and put it between the block's markers in a page of the docs."""
    print(text, end="\n\n", flush=True)
    path = DOCS / page
    pattern = re.compile(f"(<!-- {block} -->\n).*?(<!-- /{block} -->)", re.DOTALL)
    content, found = pattern.subn(lambda m: f"{m[1]}{text}\n{m[2]}", path.read_text("utf-8"))
    if not found:
        raise LookupError(f"{page} has no block called {block}.")
    path.write_text(content, "utf-8")
