"""The shape engine: turns a training set's models into parts."""

from dataclasses import dataclass
from typing import Any

from teachline.engines.contract import FindQuery, LearnContext, State, Task
from teachline.engines.cutouts import Cutout
from teachline.engines.errors import UnusableSamplesError
from teachline.engines.geometry import Pose
from teachline.engines.pyramid import half_level_grid, single_channel
from teachline.engines.samples import SampleInstance, SampleModel, Samples
from teachline.engines.shape.model import Part, ShapeModel, default_min_contrast, default_min_score
from teachline.engines.shape.options import ShapeOptions
from teachline.engines.shape.storage import from_state, to_state
from teachline.engines.shape.teach import teach
from teachline.engines.states import stored_options

MAX_PARTS = 256
# An instance that shows less of a known outline is another look of its model.
_SAME_LOOK = 0.65
# More instances than this hardly change which edges are steady.
_MOST_VOTERS = 15


class ShapeEngine:
    """See `Engine`."""

    summary = (
        "Finds rigid parts by their edges, at any angle and to a fraction of a pixel, "
        "from one picture each."
    )
    tasks: tuple[Task, ...] = ("find",)
    options = ShapeOptions

    def learn(self, samples: Samples, options: ShapeOptions, context: LearnContext) -> State:
        """Learn one part for each look of each model."""
        samples.require_usable()
        parts: list[Part] = []
        done, total = 0, sum(len(model.instances) for model in samples.models)
        for model in samples.models:
            looks: list[_Look] = []
            for instance in model.instances:
                context.report(done / total, f"Learning the edges of {model.label}")
                _add_instance(looks, samples, model, instance, options)
                done += 1
                if len(parts) + len(looks) > MAX_PARTS:
                    raise UnusableSamplesError(
                        f"The samples show more than {MAX_PARTS} different shapes. This engine "
                        "is for rigid parts; split them over several classifiers."
                    )
            parts += [look.steady_part(model, options) for look in looks]
        return to_state(parts, _with_choices(options, parts))

    def load(self, state: State) -> ShapeModel:
        """Return a warmed-up model."""
        return ShapeModel(from_state(state), stored_options(ShapeOptions, state))


@dataclass
class _Look:
    """Instances of one model that share an outline, aligned to the first."""

    part: Part
    finder: ShapeModel
    pictures: list[Cutout]

    def absorb(self, picture: Cutout) -> bool:
        """Take a picture in if it shows this look."""
        margin = max(picture.grey.shape) // 4 + 8
        found = self.finder.find(picture.filled(margin), FindQuery(mode="best")).matches
        if found and len(self.pictures) < _MOST_VOTERS:
            x, y, angle_deg, _ = found[0].pose
            pose = Pose(x - margin, y - margin, angle_deg)
            self.pictures.append(Cutout.cut(picture.grey, picture.ignored, self.part.window, pose))
        return bool(found)

    def steady_part(self, model: SampleModel, options: ShapeOptions) -> Part:
        """Return the part with only the edges that most instances show."""
        return self.part if len(self.pictures) == 1 else _part(model, self.pictures, options)


def _add_instance(
    looks: list[_Look],
    samples: Samples,
    model: SampleModel,
    instance: SampleInstance,
    options: ShapeOptions,
) -> None:
    image = samples.images[instance.image]
    grey = single_channel(image.pixels, options.channel)
    picture = Cutout.cut(grey, image.mask, model.window, instance.pose, model.mask)
    if not any(look.absorb(picture) for look in looks):
        part = _part(model, [picture], options, image.name)
        looks.append(_Look(part, ShapeModel([part], ShapeOptions(min_score=_SAME_LOOK)), [picture]))


def _part(
    model: SampleModel, pictures: list[Cutout], options: ShapeOptions, image_name: str = ""
) -> Part:
    try:
        template, centre = teach(pictures, options)
    except UnusableSamplesError as error:
        place = f' from "{image_name}"' if image_name else ""
        raise UnusableSamplesError(f'Cannot learn "{model.label}"{place}: {error}') from None
    return Part(model.label, model.window, centre, template)


def _with_choices(options: ShapeOptions, parts: list[Part]) -> ShapeOptions:
    """Fill in what was chosen from the samples. A choice that differs by part stays open."""
    templates = [part.template for part in parts]
    chosen: dict[str, Any] = {
        "min_score": default_min_score(templates),
        "min_contrast": default_min_contrast(templates),
    }
    by_part = {
        "edge_tolerance_px": {2**template.score_level for template in templates},
        "scan_shrink": {round(half_level_grid(t.sketch.half_steps)[0], 2) for t in templates},
    }
    chosen |= {name: values.pop() for name, values in by_part.items() if len(values) == 1}
    return ShapeOptions.parse(chosen | options.values())
