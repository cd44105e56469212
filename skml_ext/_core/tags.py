"""What an estimator declares that it can take and give."""

from dataclasses import dataclass, field, fields

from sklearn.utils import Tags


@dataclass(frozen=True)
class Capabilities:
    """What an estimator declares that it can take and give.

    Parameters
    ----------
    missing_features : bool, default=False
        X may hold NaN.
    raw_input : bool, default=False
        X may be texts, or a table with columns that are not numbers.
    unknown_labels : bool, default=False
        It learns from the known cells of y alone.
    sample_weight : bool, default=False
        Rows may have weights.
    sparse_labels : bool, default=False
        A sparse y stays sparse while it fits.
    probabilities : bool, default=False
        `predict_proba` estimates probabilities, and does not merely rank.
    thread_safe : bool, default=False
        It draws on no global generator, and threads may share it to predict.
    """

    missing_features: bool = False
    raw_input: bool = False
    unknown_labels: bool = False
    sample_weight: bool = False
    sparse_labels: bool = False
    probabilities: bool = False
    thread_safe: bool = False

    def __and__(self, other: "Capabilities") -> "Capabilities":
        return Capabilities(
            **{name: ours and vars(other)[name] for name, ours in vars(self).items()}
        )


@dataclass
class DeclaredTags(Tags):
    """scikit-learn's tags, and ours."""

    capabilities: Capabilities = field(default_factory=Capabilities)


def declare(tags: Tags, capabilities: Capabilities) -> DeclaredTags:
    """Add `capabilities` to the tags that `__sklearn_tags__` is about to return."""
    tags.input_tags.sparse = True
    tags.input_tags.allow_nan = capabilities.missing_features
    common = {tag.name: getattr(tags, tag.name) for tag in fields(Tags)}
    return DeclaredTags(**common, capabilities=capabilities)
