"""Neural classifiers: one network, with a choice of loss and of schedule."""

from skml_ext.neural._baselines import ABP, BPMLL, SBP
from skml_ext.neural._classifier import NeuralClassifier
from skml_ext.neural._maxldbp import MaxLDBP

__all__ = ["ABP", "BPMLL", "SBP", "MaxLDBP", "NeuralClassifier"]
