"""A ridge model as a state, and back."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from teachline.engines.contract import State
from teachline.engines.retina import as_planes
from teachline.engines.ridge.basis import Basis, Projection
from teachline.engines.ridge.confidence import Calibration
from teachline.engines.ridge.features import Extractor
from teachline.engines.ridge.labels import MOST_PAIRED_CLASSES, NOTHING_IGNORED
from teachline.engines.ridge.model import RidgeClassifier, RidgeRegressor
from teachline.engines.ridge.options import RidgeOptions
from teachline.engines.samples import MOST_VALUES
from teachline.engines.states import (
    Stored,
    StoredModel,
    model_fields,
    require,
    stored_details,
    stored_options,
    stored_table,
)

_FORMAT = 1
# No number of the features' side is larger, so no distance overflows.
_LARGEST = 1e4


class _Details(Stored):
    format: Annotated[int, Field(ge=1, le=_FORMAT)]
    window: StoredModel
    # A regressor has none.
    calibration: Calibration | None


def to_state(model: RidgeClassifier | RidgeRegressor) -> State:
    """Return all that a model is."""
    extractor, classifier = model.extractor, model if isinstance(model, RidgeClassifier) else None
    arrays: dict[str, NDArray[Any]] = {
        "origin": model.projection.origin,
        "axes": model.projection.axes,
        "centers": model.basis.centers,
        "weights": model.weights,
        "radii": model.radii,
    }
    if len(extractor.ignored):
        arrays["ignored"] = extractor.ignored[..., 0]
    if isinstance(model, RidgeRegressor):
        arrays["offset"] = model.offset
    details = _Details(
        format=_FORMAT,
        window=StoredModel(**model_fields("", extractor.window)),
        calibration=classifier.calibration if classifier else None,
    )
    return State(
        labels=classifier.labels if classifier else [],
        options=extractor.options.values(),
        arrays=arrays,
        details=details.model_dump(mode="json"),
    )


def from_state(state: State) -> RidgeClassifier | RidgeRegressor:
    """Return the model of a state, or raise InvalidStateError."""
    details, arrays = stored_details(_Details, state), state.arrays
    extractor = _extractor(state, details.window)
    options = extractor.options
    origin = stored_table(arrays, "origin", (), np.float32)
    axes = stored_table(arrays, "axes", (extractor.count,), np.float32)
    centers = stored_table(arrays, "centers", (len(axes) or extractor.count,), np.float32)
    require(len(origin) == extractor.count and len(centers) > 0, "centres")
    require(all((np.abs(one) < _LARGEST).all() for one in (origin, axes, centers)), "centres")
    require((options.kernel == "linear") == (options.kernel_width is None), "kernel width")
    basis = Basis(centers, options.kernel_width)
    weights = stored_table(arrays, "weights", (basis.size,), np.float32)
    radii = stored_table(arrays, "radii", (), np.float64)
    require((radii > 0).all(), "radii")
    common = extractor, Projection(origin, axes), basis, weights, radii
    if details.calibration is None:
        offset = stored_table(arrays, "offset", (), np.float64)
        require(1 <= len(offset) == len(weights) <= MOST_VALUES and len(radii) == 1, "values")
        return RidgeRegressor(*common, offset)
    classes, is_joint = len(radii), options.scheme == "joint"
    require(len(state.labels) >= 2 and classes - len(state.labels) in (0, 1), "labels")
    require(is_joint or len(state.labels) <= MOST_PAIRED_CLASSES, "labels")
    require(len(weights) == (classes if is_joint else classes * (classes - 1) // 2), "weights")
    require((np.abs(weights) < 1e15).all(), "weights")
    return RidgeClassifier(*common, list(state.labels), details.calibration)


def _extractor(state: State, stored: StoredModel) -> Extractor:
    options, ignored = stored_options(RidgeOptions, state), NOTHING_IGNORED
    needed = options.code, options.resolution, options.edges, options.min_score
    require(None not in needed, "options")
    if "ignored" in state.arrays:
        mask = stored_table(state.arrays, "ignored", (stored.width,), np.uint8)
        require(len(mask) == stored.height, "mask")
        ignored = as_planes(mask)
    extractor = Extractor(options, stored.window, ignored)
    require(extractor.fault() is None, "options")
    return extractor
