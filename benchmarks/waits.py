"""Fits with default settings that could keep a user waiting."""

from collections.abc import Iterator
from dataclasses import replace

from bench import Peers, Split, generated, seconds, time_ours, times, verdict
from contenders import dense, ours
from problems import problem
from timing import best_time

from skml_ext.metrics import average_precision


def waits(peers: Peers) -> Iterator[list[str]]:
    yield ["Job", "Took", "Against", "Target", "Average precision"]

    def quality(split: Split, run: dict[str, float]) -> str:
        return f"{average_precision(split.test_y, run['scores']):.3f}"

    split = problem("long documents")
    split = replace(split, y=dense(split.y))
    peer = peers.time("a LinearSVC per label", 0, split, 3)
    for name in ("MaxLDBP()", "SoftVoting()"):
        run = time_ours(name, 0, split, 3)
        ratio = run["fit"] / peer["fit"]
        yield [
            f"`{name}.fit`, tf-idf of 8,000 long documents, 90 labels",
            seconds(run["fit"]),
            f"{times(ratio)} one-vs-rest `LinearSVC`",
            verdict("at most 4x", ratio <= 4),
            f"{quality(split, run)} and {quality(split, peer)}",
        ]

    X, y = generated(20_000, 50, 8)
    small, large = (best_time(lambda n=n: ours("ECC").fit(X[:n], y[:n]), 3) for n in (2000, 20_000))
    growth = f"{times(large / small)} a tenth of the rows"
    target = verdict("at most 12x", large <= 12 * small)
    yield ["`ECC().fit`, 20,000 × 50, 8 labels", seconds(large), growth, target, ""]
