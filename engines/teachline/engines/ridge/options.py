"""The parameters of the ridge engine."""

from typing import Literal

from pydantic import field_validator

from teachline.engines.augmentation import Augmentation
from teachline.engines.multiresolution import check_code
from teachline.engines.options import Options, option

Edges = Literal["none", "signed", "unsigned"]
Scheme = Literal["joint", "one_versus_one", "one_versus_all"]
MOST_CENTERS = 12_000
_MOST_LETTERS = 20


class RidgeOptions(Options):
    """Those without a default are chosen by leave-out error."""

    min_score: float | None = option(
        None,
        "A result of less confidence is rejected. By default what rejects doubtful samples, but "
        "at most 3 % of those left out, and never below 0.5.",
        minimum=0,
        maximum=1,
        per_request=True,
    )
    code: str | None = option(
        None,
        "The steps of the multi-resolution filter, each of which halves the resolution: p smooths, "
        "a also keeps the strength of detail, and s is a faster a. A + adds the result so far.",
    )
    resolution: int | None = option(
        None,
        "Width and height of the filter's result; the retina is twice that for each step. With 0 "
        "the retina is the window.",
        minimum=0,
        maximum=256,
    )
    interpolation: Literal["bilinear", "nearest"] = option(
        "bilinear", "How a sample is mapped onto the retina."
    )
    lambda_: float | None = option(
        None,
        "The regularisation. More of it generalises further, and tells less apart.",
        minimum=1e-4,
        maximum=1e6,
        name="lambda",
    )
    scheme: Scheme = option(
        "joint",
        "How classes are decided: by one score each, by a vote among all pairs, or by a knockout "
        "in which each class meets the winner so far. Regression ignores it.",
    )
    channel: Literal["grey", "color"] | None = option(None, "Whether colour counts.")
    edges: Edges | None = option(
        None,
        "Filter eight directions of edges in place of the grey values. Unsigned edges are the same "
        "for dark on light as for light on dark.",
    )
    normalize: bool | None = option(
        None, "Scale the features to unit length, so that the light's strength does not count."
    )
    align: bool | None = option(
        None, "Centre, size and straighten each sample by its edges, as handwriting needs."
    )
    focus: bool | None = option(None, "Let the window's middle count more than its border.")
    augmentation: Augmentation | None = option(
        None, "Also learn from copies that are moved slightly, warped, or moved and mirrored."
    )
    kernel: Literal["gaussian", "linear"] = option(
        "gaussian", "Regress on the likeness to stored centres, or on the features themselves."
    )
    kernel_width: float | None = option(
        None,
        "The distance between features at which their likeness has fallen to 1/e.",
        minimum=1e-3,
        maximum=1e6,
    )
    max_centers: int = option(
        6000,
        "The most samples and copies that are stored as centres. It bounds a prediction's time.",
        minimum=16,
        maximum=MOST_CENTERS,
    )
    seed: int = option(
        0, "Seeds the copies and the choice of centres.", minimum=0, maximum=2**31 - 1
    )

    @field_validator("code")
    @classmethod
    def _check_code(cls, code: str | None) -> str | None:
        if code is not None:
            check_code(code)
            if len(code) > _MOST_LETTERS:
                raise ValueError(f"A code has at most {_MOST_LETTERS} letters")
        return code
