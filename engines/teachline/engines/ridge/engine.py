"""The ridge engine: learns classes or values from the features of a multi-resolution filter."""

from collections.abc import Sequence

import numpy as np

from teachline.engines.contract import LearnContext, LeftOut, PlacesQuery, State, Task
from teachline.engines.ridge import choosing, storage
from teachline.engines.ridge.features import Extractor
from teachline.engines.ridge.labels import NOTHING_IGNORED, check_labels, typical_window
from teachline.engines.ridge.model import RidgeClassifier, RidgeRegressor
from teachline.engines.ridge.options import RidgeOptions
from teachline.engines.ridge.teach import Lesson
from teachline.engines.samples import Samples


class RidgeEngine:
    """See `Engine`, `ChecksAhead` and `LeavesOut`."""

    summary = (
        "Tells classes apart, or estimates numbers, at a known place. It suits characters, "
        "textures, defects and variants of a part, and gains from many samples."
    )
    tasks: tuple[Task, ...] = ("classify", "regress")
    options = RidgeOptions

    def check(self, samples: Samples, options: RidgeOptions) -> None:
        """Refuse unusable labels, and options that do not fit the window."""
        check_labels(samples, options)
        given = Extractor(options, typical_window(samples), NOTHING_IGNORED)
        choosing.starts(given, sum(len(model.instances) for model in samples.models))

    def learn(self, samples: Samples, options: RidgeOptions, context: LearnContext) -> State:
        """Choose the open options, fit, and calibrate."""
        return storage.to_state(self._lesson(samples, options, context, None).learn())

    def leave_out(
        self,
        samples: Samples,
        options: RidgeOptions,
        context: LearnContext,
        bags: Sequence[int] | None = None,
    ) -> LeftOut:
        """Fit once, and take each bag out of that fit in closed form."""
        return self._lesson(samples, options, context, bags).leave_out()

    def load(self, state: State) -> RidgeClassifier | RidgeRegressor:
        """Return a warmed-up model."""
        model, blank = storage.from_state(state), np.zeros((8, 8), np.uint8)
        if isinstance(model, RidgeClassifier):
            model.classify(blank, PlacesQuery())
        else:
            model.regress(blank, PlacesQuery())
        return model

    def _lesson(
        self,
        samples: Samples,
        options: RidgeOptions,
        context: LearnContext,
        bags: Sequence[int] | None,
    ) -> Lesson:
        self.check(samples, options)
        context.report(0.0, "Checking the samples")
        samples.require_usable()
        return Lesson(
            samples, options, context, range(len(samples.images)) if bags is None else bags
        )
