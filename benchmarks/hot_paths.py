"""The hot paths on Yeast, each with a check that both sides did the same work."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from bench import Peers, Split, seconds, time_ours, times, verdict

from skml_ext.metrics import average_precision, f1_micro, hamming_loss

_EPOCHS = 50


def race_row(
    ours: str, peer: str, pair: tuple[float, float], target: float, check: str
) -> list[str]:
    ratio = pair[1] / pair[0]
    goal = verdict(f"{target:g}x", ratio >= target)
    return [ours, peer, *map(seconds, pair), f"**{times(ratio)}**", goal, check]


def checked(condition: bool, what: str) -> str:
    return what if condition else f"**Check failed:** {what}"


def _best_of(runs: tuple[dict[str, Any], ...]) -> dict[str, Any]:
    return runs[0] | {
        step: min(run[step] for run in runs) for step in ("fit", "predict", "one row")
    }


def hot_paths(peers: Peers) -> Iterator[list[str]]:
    yeast = Split.of("yeast")
    yield ["Ours", "Peer", "Ours took", "Peer took", "Ratio", "Target", "Same work"]

    def race(ours: str, peer: str, work: int = 0) -> tuple[Any, Any]:
        """The sides take turns, so that a busy spell of the machine does not fall on one alone."""
        rounds = [
            (time_ours(ours, work, yeast, 1), peers.time(peer, work, yeast, 1)) for _ in range(3)
        ]
        a, b = map(_best_of, zip(*rounds, strict=True))
        return a, b

    def losses(*sides: Any, within: float) -> str:
        a, b = (hamming_loss(yeast.test_y, side["labels"]) for side in sides)
        return checked(a <= b + within, f"Hamming loss {a:.3f} and {b:.3f}")

    def agreement(a: Any, b: Any, least: float) -> str:
        share = np.mean(np.equal(a["labels"], b["labels"]))
        return checked(share >= least, f"{share:.1%} of labels equal")

    for ours, peer, targets in (
        ("MLFAM", "MLARAM", (60, 40)),
        ("FAM", "artlib FuzzyARTMAP", (25, 25)),
    ):
        a, b = race(ours, peer)
        sizes = f"{a['prototypes']} and {b['prototypes']} prototypes"
        sizes = checked(a["prototypes"] == b["prototypes"], sizes)
        title = "MLFAM(0.7)" if ours == "MLFAM" else "FAM()"
        yield race_row(f"`{title}.fit`", peer, (a["fit"], b["fit"]), targets[0], sizes)
        # MLARAM cuts its ranking by another rule, so its labels differ.
        check = agreement(a, b, 0.999) if ours == "FAM" else losses(a, b, within=0.01)
        yield race_row(f"`{title}.predict`", peer, (a["predict"], b["predict"]), targets[1], check)
        if ours == "MLFAM":
            a = time_ours("MLFAM()", 0, yeast, 3)
            f1 = [f1_micro(yeast.test_y, side["labels"]) for side in (a, b)]
            check = checked(f1[0] >= f1[1], "micro F1 {:.3f} and {:.3f}".format(*f1))
            yield race_row("`MLFAM().fit`, search included", peer, (a["fit"], b["fit"]), 1, check)

    for ours, peer, target in (
        ("SBP", "MLP, SGD by row", 400),
        ("SBP", "MLP, Adam", 2),
        ("MaxLDBP", "MLP, Adam", 3),
    ):
        a, b = race(ours, peer, _EPOCHS)
        check = checked(a["epochs"] == b["epochs"] == _EPOCHS, f"{_EPOCHS} epochs; ")
        pair = a["fit"] / _EPOCHS, b["fit"] / _EPOCHS
        yield race_row(f"`{ours}` epoch", peer, pair, target, check + losses(a, b, within=0.02))
    for ours in ("MLFAM", "MaxLDBP()"):
        pair = time_ours(ours, 0, yeast)["one row"], b["one row"]
        yield race_row(
            f"`{ours.replace('FAM', 'FAM(0.7)')}.predict`, one row", "MLP, Adam", pair, 1, ""
        )

    a, b = race("MLkNN", "the fork's MLkNN")
    pair = a["fit"] + a["predict"], b["fit"] + b["predict"]
    # The fork counts a training row among its own neighbours.
    yield race_row(
        "`MLkNN` fit and predict", "the fork's MLkNN", pair, 25, losses(a, b, within=0.002)
    )

    b = peers.time("10 chains of MLPs", _EPOCHS, yeast)
    for ours, title, goal in (
        ("ECC", "`ECC.fit`", 5),
        ("ECC, Algorithm 1", '`ECC.fit`, members with `solver="sgd"`', 5),
    ):
        a = time_ours(ours, _EPOCHS, yeast, 3)
        check = f"{_EPOCHS} epochs; {losses(a, b, within=0.01)}"
        yield race_row(title, "10 chains of MLPs", (a["fit"], b["fit"]), goal, check)

    a, b = race("MaxLDBP()", "BOOMER")
    mine, theirs = (average_precision(yeast.test_y, side["scores"]) for side in (a, b))
    check = checked(mine >= theirs - 0.005, f"average precision {mine:.3f} and {theirs:.3f}")
    yield race_row("`MaxLDBP().fit`, search included", "BOOMER", (a["fit"], b["fit"]), 8, check)

    b = peers.time("an SVC per label", 0, yeast, 3)
    for ours, title in (
        ("BoosTexter", "`BoosTexter(500).fit`"),
        ("RankSVM, the paper's kernel", "`RankSVM.fit`, (x · x′ + 1)⁸"),
    ):
        a = time_ours(ours, 500, yeast, 3)
        pair = (hamming_loss(yeast.test_y, side["labels"]) for side in (a, b))
        check = "Another method, so no check: Hamming loss {:.3f} and {:.3f}".format(*pair)
        yield race_row(title, "14 SVCs", (a["fit"], b["fit"]), 1, check)
