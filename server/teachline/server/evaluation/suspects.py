"""Finds the marks that a classifier contradicts so firmly that they may be what is wrong."""

from collections.abc import Sequence

import numpy as np

from teachline.engines.contract import Task
from teachline.server.evaluation.table import NOTHING, Flags, Verdicts
from teachline.v1.evaluation_pb2 import EvaluatedSample

# The answer must be this many times as likely as the marked class.
_LEAST_ODDS = 10.0
# An estimate must be off by this many median errors.
_LEAST_ERRORS = 6.0
# A match must score like the better three quarters of the hits.
_WEAK_HITS = 0.25


def likely_wrong_labels(
    verdicts: Verdicts, samples: Sequence[EvaluatedSample], task: Task
) -> Flags:
    """Flag some of the errors that pass. That a class was not taught is no fault of its label."""
    table = verdicts.table
    is_comparable = table.taught[table.truth] | (table.truth == NOTHING)
    errors = verdicts.misjudged & verdicts.accepted & is_comparable
    if not (errors.any() and verdicts.right.any()):
        return np.zeros(len(errors), np.bool_)
    if task == "regress":
        is_firm = verdicts.deviation > _LEAST_ERRORS * np.median(verdicts.deviation[table.known])
    elif task == "classify":
        is_firm = table.confidence >= _LEAST_ODDS * np.array(list(map(_chance_of_truth, samples)))
    else:
        is_firm = table.confidence >= np.quantile(table.confidence[verdicts.right], _WEAK_HITS)
    return np.asarray(errors & is_firm)


def _chance_of_truth(sample: EvaluatedSample) -> float:
    if not sample.truth:
        return 1 - sample.confidence
    return next((one.confidence for one in sample.classes if one.label == sample.truth), 0.0)
