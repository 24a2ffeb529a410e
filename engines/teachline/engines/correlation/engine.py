"""The correlation engine: each model's template is the mean of its instances."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from teachline.engines.alignment import Level
from teachline.engines.contract import LearnContext, State, Task
from teachline.engines.correlation.measures import MEASURES
from teachline.engines.correlation.model import CorrelationModel, default_min_score
from teachline.engines.correlation.options import CorrelationOptions
from teachline.engines.correlation.template import TOP_LEVEL, Template, build_template, choose_level
from teachline.engines.cutouts import Cutout, mean_cutout, model_cutouts
from teachline.engines.samples import Samples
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
# More instances than this hardly change their mean.
_MOST_INSTANCES = 64


class _StoredTemplate(StoredModel):
    top_level: Annotated[int, Field(ge=0, le=TOP_LEVEL)]


class _Details(Stored):
    format: Annotated[int, Field(ge=1, le=_FORMAT)]
    templates: Annotated[list[_StoredTemplate], Field(min_length=1)]


class CorrelationEngine:
    """See `Engine`."""

    summary = (
        "Finds a picture by its grey values, upright or turned. It suits textured or soft "
        "patterns without clear edges, when nothing hides them."
    )
    tasks: tuple[Task, ...] = ("find",)
    options = CorrelationOptions

    def learn(self, samples: Samples, options: CorrelationOptions, context: LearnContext) -> State:
        """Average each model's instances, and choose its levels."""
        samples.require_usable()
        templates = make_templates(samples, options, context)
        stored = []
        arrays: dict[str, NDArray[Any]] = {}
        for index, template in enumerate(templates):
            fields = model_fields(template.label, template.window)
            stored.append(_StoredTemplate(**fields, top_level=len(template.stages) - 1))
            arrays[f"{index}.grey"] = template.cutout.grey
            arrays[f"{index}.ignored"] = template.cutout.ignored
        chosen = {
            "min_score": default_min_score(MEASURES.index(options.measure), templates),
            "max_level": max(one.top_level for one in stored),
        }
        return State(
            labels=sorted({template.label for template in templates}),
            options=chosen | options.values(),
            arrays=arrays,
            details=_Details(format=_FORMAT, templates=stored).model_dump(mode="json"),
        )

    def load(self, state: State) -> CorrelationModel:
        """Return a warmed-up model."""
        options, templates = stored_options(CorrelationOptions, state), []
        for index, stored in enumerate(stored_details(_Details, state).templates):
            grey = stored_table(state.arrays, f"{index}.grey", (stored.width,), np.uint8)
            ignored = stored_table(state.arrays, f"{index}.ignored", (stored.width,), np.bool_)
            require(len(grey) == len(ignored) == stored.height and not ignored.all(), "pixels")
            cutout, measure = Cutout(grey, ignored), MEASURES.index(options.measure)
            require(len(Level(cutout, stored.top_level).grid()) > 0, "levels")
            templates.append(
                build_template(stored.label, stored.window, cutout, measure, stored.top_level)
            )
        model = CorrelationModel(templates, options)
        model.warm_up()
        return model


def make_templates(
    samples: Samples, options: CorrelationOptions, context: LearnContext
) -> list[Template]:
    """Return a template for each model."""
    templates: list[Template] = []
    measure = MEASURES.index(options.measure)
    all_cutouts = model_cutouts(samples, options.channel, _MOST_INSTANCES)
    for model, cutouts in zip(samples.models, all_cutouts, strict=True):
        context.report(len(templates) / len(all_cutouts), "Building templates")
        mean = mean_cutout(cutouts)
        top_level = choose_level(mean, options.max_level)
        templates.append(build_template(model.label, model.window, mean, measure, top_level))
    return templates
