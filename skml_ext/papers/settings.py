"""The papers as data: how each method in their tables is run."""

from dataclasses import dataclass

from skml_ext.experiment.baseline import BASELINE
from skml_ext.papers.claims import WITHOUT_DISTANCE
from skml_ext.papers.mulan import PROTOCOL


@dataclass(frozen=True)
class Setting:
    """How one method is run.

    `estimator` is written as on the command line. `seeds` is None for a method with no randomness,
    which runs once whatever `repeats` is. `note` says how the paper's open settings were filled.
    """

    method: str
    estimator: str
    seeds: int | None = None
    note: str = ""


_SIZE = "n_hidden=10, max_iter=1000"
_BASE = f"neuralclassifier({_SIZE})"
_KNN = "sklearn.neighbors.KNeighborsClassifier(n_neighbors=1)"
_CHAIN_TREE = "skml_ext.papers.mulan.ChainC45()"
_MAXLDBP = f"{_SIZE}, solver='sgd', scaling='standard', threshold='method'"
_L2 = "L2 weight chosen on training rows."
_DISTANCE = f"{_L2} Lambda fixed beforehand at 0.5."
_MULAN = f"{_L2} Ensemble size is MULAN's default."
_ONE_NEIGHBOUR = "k fixed beforehand at 1."
_J48 = "C4.5 with the defaults of Weka's J48."
_ROUNDS = "Rounds fixed beforehand."

_FREQUENCY = Setting(BASELINE, "frequency")
_IN_BOTH_PROTOCOLS = (
    Setting("FAM", "fam", 10),
    Setting(
        "MLFAM",
        "mlfam(vigilance=0.7)",
        10,
        "Prototypes are kept by the range rule, not the printed one.",
    ),
    Setting("MLFAM (printed rule)", "mlfam(vigilance=0.7, activation_rule='relative')", 10),
    Setting("MLkNN-8", "mlknn(k=8)"),
    Setting("MLkNN-9", "mlknn(k=9)"),
    Setting("ADTBoost", "adtboost(n_rounds=50)", None, _ROUNDS),
    _FREQUENCY,
)

# (paper, protocol): its methods. `published.designs` says which data sets each pair is run on.
SETTINGS: dict[tuple[str, str], tuple[Setting, ...]] = {
    ("maxldbp", "split"): (
        Setting("SBP", f"sbp({_SIZE})", 3, _L2),
        Setting("ABP", f"abp({_SIZE})", 3, _L2),
        Setting("BPMLL", "bpmll(max_iter=200)", 3, _L2),
        Setting("BR", f"br({_BASE})", 1, _L2),
        Setting("CC", f"cc({_BASE})", 1, _L2),
        Setting("ECC", f"ecc({_BASE})", 1, _MULAN),
        Setting("RAkEL", f"rakel({_BASE})", 1, _MULAN),
        Setting(
            "MaxLDBP",
            f"maxldbp({_MAXLDBP})",
            10,
            f"{_DISTANCE} Phi is 1, not the printed 1.04.",
        ),
        Setting(WITHOUT_DISTANCE, f"maxldbp({_MAXLDBP}, distance_weight=0)", 10, _L2),
        Setting("MaxLDBP (phi=1.04)", f"maxldbp({_MAXLDBP}, error_ratio=1.04)", 10, _DISTANCE),
        _FREQUENCY,
    ),
    ("maxldbp", PROTOCOL): (
        Setting("BR", "br(c45)", None, _J48),
        Setting("CC", f"cc({_CHAIN_TREE})", None, f"{_J48} Earlier labels are nominal."),
        Setting("ECC", f"ecc({_CHAIN_TREE})", 1, f"{_J48} Ten chains, each on a bootstrap sample."),
        Setting("RAkEL", "rakel(skml_ext.papers.mulan.VotingC45())", 1, f"{_J48} Plain votes."),
    ),
    ("mlfam", "split"): (
        Setting("BR-kNN", f"br({_KNN})", None, _ONE_NEIGHBOUR),
        Setting("BR-C4.5", "br(c45)", None, _J48),
        Setting("LP-kNN", f"lp({_KNN})", None, _ONE_NEIGHBOUR),
        Setting("LP-C4.5", "lp(c45)", None, _J48),
        Setting("BoosTexter", "boostexter(n_rounds=1000)", None, _ROUNDS),
        *_IN_BOTH_PROTOCOLS,
    ),
    ("mlfam", "cv10"): (
        Setting("BoosTexter", "boostexter(n_rounds=500)", None, _ROUNDS),
        Setting(
            "RankSVM",
            "ranksvm(C=1, kernel='poly', degree=8, gamma=1, coef0=1, scale=False)",
            None,
            "Kernel and C fixed beforehand.",
        ),
        Setting("DMLkNN-9", "dmlknn(k=9, delta=6)", None, "Delta fixed beforehand at MULAN's 6."),
        Setting("BPMLL", "bpmll(max_iter=100)", 1, f"{_L2} 100 epochs, as in MULAN."),
        *_IN_BOTH_PROTOCOLS,
    ),
}
