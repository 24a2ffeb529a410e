"""The teaching aids, as the child process computes them: by correlation, whatever the engine."""

import math
import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from teachline.engines.contract import FindQuery, LearnContext, Match
from teachline.engines.correlation.engine import make_templates
from teachline.engines.correlation.model import CorrelationModel
from teachline.engines.correlation.options import CorrelationOptions
from teachline.engines.correlation.template import Template
from teachline.engines.cutouts import Cutout, view_from
from teachline.engines.errors import UnusableSamplesError
from teachline.engines.geometry import Pose, Region
from teachline.engines.preprocess.imprints import Imprint
from teachline.engines.preprocess.marks import carry
from teachline.engines.preprocess.operator import Shape
from teachline.engines.preprocess.pipeline import Pipeline
from teachline.engines.preprocess.searches import region_forward
from teachline.engines.pyramid import single_channel
from teachline.engines.samples import Image, SampleImage, SampleInstance, SampleModel, Samples
from teachline.engines.selection import overlap, without_overlaps
from teachline.engines.text.typed import Placed, place_text, within
from teachline.server.errors import ServiceError, invalid_field
from teachline.server.learning.orders import AidOrder, LineOrder, Proposal, SnapOrder, SuggestOrder
from teachline.v1 import error_pb2

# A suggestion may share this much of its window with an instance or a better suggestion.
_MOST_OVERLAP = 0.4
# A typed character joins a model whose window differs from its own by at most this share.
_SAME_SIZE = 0.06
_OPTIONS = CorrelationOptions(min_score=0, max_overlap=1)


@dataclass
class _Known:
    """A model, and the pictures that its instances lie in."""

    id: int
    model: SampleModel
    samples: Samples

    @cached_property
    def template(self) -> Template:
        """The mean of its instances."""
        used = list(dict.fromkeys(one.image for one in self.model.instances))
        instances = [
            SampleInstance(used.index(one.image), one.pose) for one in self.model.instances
        ]
        model = replace(self.model, instances=instances)
        own = Samples([self.samples.images[index] for index in used], [model])
        return make_templates(own, _OPTIONS, LearnContext())[0]

    def snap(self, grey: Image, near: Pose, radius: float | None) -> Proposal:
        """Return the best fit within a square about a pose, at the pose's angle and scale."""
        window = self.model.window
        reach = max(3.0, min(window.width, window.height) / 4) if radius is None else radius
        reach = min(reach, max(grey.shape)) / near.scale
        margin = math.ceil(min(reach, 2000)) + 2
        corner = near.carrying(Pose(-window.reference.x - margin, -window.reference.y - margin))
        if (near.angle_deg, near.scale) == (0, 1):
            corner = Pose(round(corner.x), round(corner.y))
        view = view_from(grey, corner, (window.width + 2 * margin, window.height + 2 * margin))
        square = Region(corner.relative(near.x, near.y), 2 * reach, 2 * reach)
        query = FindQuery(mode="best", region=square)
        found = CorrelationModel([self.template], _OPTIONS).find(view, query).matches
        pose = corner.carrying(found[0].pose) if found else near
        score = found[0].score if found else self._correlation_at(grey, near)
        return Proposal(
            model_id=self.id, label=self.model.label, window=window, pose=pose, score=score
        )

    def _correlation_at(self, grey: Image, pose: Pose) -> float:
        taught, known = self.template.cutout.grey, ~self.template.cutout.ignored
        seen = Cutout.cut(grey, None, self.model.window, pose).grey[known]
        return max(0.0, float(np.corrcoef(seen, taught[known])[0, 1])) if seen.std() else 0.0


def propose(order: SnapOrder | SuggestOrder | LineOrder) -> list[Proposal]:
    """Return the instances that an order asks for."""
    samples = order.snapshot.samples()
    if isinstance(order, LineOrder) and order.pipeline:
        return _place_line_behind(order.pipeline.load(), samples, order)
    known, image = _known(order, samples), samples.images[0]
    grey = single_channel(image.pixels)
    if isinstance(order, SnapOrder):
        return [_good(known[0].snap(grey, order.pose, order.radius), order.min_score)]
    if isinstance(order, SuggestOrder):
        return _suggest(image, known, order)
    if order.first_at is not None:
        return _continue_line(grey, known, order, order.first_at)
    return _place_line(grey, known, order)


def _known(order: AidOrder, samples: Samples) -> list[_Known]:
    models = zip(order.snapshot.models, samples.models, strict=True)
    return [_Known(stored.id, model, samples) for stored, model in models]


def _good(proposal: Proposal, min_score: float) -> Proposal:
    if proposal.score < min_score:
        x, y = proposal.pose[:2]
        raise ServiceError(
            error_pb2.ERROR_REASON_POOR_MATCH,
            f'The best fit of "{proposal.label}" near ({x:.0f}, {y:.0f}) '
            f"correlates only {proposal.score:.2f}, below {min_score:g}, so nothing was added. If "
            "it is a true variation, lower the least score; if it looks different, give it a new "
            "model of the same class.",
        )
    return proposal


def _suggest(image: SampleImage, known: list[_Known], order: SuggestOrder) -> list[Proposal]:
    if not known:
        return []
    # A match names its model by its index.
    templates = [replace(one.template, label=str(index)) for index, one in enumerate(known)]
    options = CorrelationOptions(min_score=order.min_score, max_overlap=1)
    matches = CorrelationModel(templates, options).find(image.pixels, FindQuery()).matches
    open_matches = [
        match
        for match in matches
        if not _is_masked(image, match) and not _was_rejected(known[int(match.label)], match, order)
    ]
    marked = [Match("", pose, 2.0, window.corners(pose)) for window, pose in order.marked]
    # Instances may overlap each other, so each must displace suggestions on its own.
    for instance in marked:
        open_matches = [m for m in open_matches if not _lies_on(m, instance)]
    proposals = []
    for match in without_overlaps(open_matches, _MOST_OVERLAP)[: order.max_results]:
        one = known[int(match.label)]
        fields = {"label": one.model.label, "window": one.model.window, "pose": match.pose}
        proposals.append(Proposal(model_id=one.id, score=match.score, **fields))
    return proposals


def _lies_on(match: Match, instance: Match) -> bool:
    boxes = np.array([match.corners, instance.corners], np.float32)
    return overlap(boxes[0], boxes[1]) > _MOST_OVERLAP


def _is_masked(image: SampleImage, match: Match) -> bool:
    column, row = np.rint(np.mean(match.corners, axis=0)).astype(int)
    return image.mask is not None and bool(image.mask[row, column])


def _was_rejected(one: _Known, match: Match, order: SuggestOrder) -> bool:
    reach = max(2.0, min(one.model.window.width, one.model.window.height) / 4)
    places = (place for model_id, place in order.rejected if model_id == one.id)
    return any(math.dist(place, match.pose[:2]) <= reach for place in places)


def _continue_line(grey: Image, known: list[_Known], order: LineOrder, at: Pose) -> list[Proposal]:
    """Step along advance vectors. A space steps as far as the character before it did."""
    if len(order.text.splitlines()) != 1:
        raise invalid_field("text must be one line to follow an instance.")
    proposals, step = [], order.first_step
    for character in unicodedata.normalize("NFC", order.text.rstrip()):
        at = at.carrying(Pose(*step))
        if character.isspace():
            continue
        fits = [
            (one.snap(grey, at, order.radius), one) for one in known if one.model.label == character
        ]
        if not fits:
            raise UnusableSamplesError(f'"{character}" has no model yet; teach one first.')
        best, one = max(fits, key=lambda fit: fit[0].score)
        proposals.append(_good(best, order.min_score))
        at, step = best.pose, one.model.window.step(one.model.advance)
    return proposals


def _place_line(grey: Image, known: list[_Known], order: LineOrder) -> list[Proposal]:
    """Give each character to a like model of its class, or else to a new one."""
    corner, view = Pose(0.0, 0.0), grey
    if order.region is not None:
        corner, view = _region_view(grey, order.region)
    proposals = []
    for line in place_text(view, order.text):
        for placed in line:
            placed = within(replace(placed, pose=corner.carrying(placed.pose)), grey)
            fits = [
                one.snap(grey, _as_reference(one, placed), order.radius)
                for one in known
                if _is_alike(one, placed)
            ]
            fitting = [fit for fit in fits if fit.window.fits(fit.pose, *grey.shape[::-1])]
            best = max(fitting, key=lambda fit: fit.score, default=None)
            if best is None or best.score < order.min_score:
                model = SampleModel(placed.label, placed.window, [SampleInstance(0, placed.pose)])
                known.append(_Known(-1 - len(known), model, Samples([SampleImage(grey)], [model])))
                fields = {"label": placed.label, "window": placed.window, "pose": placed.pose}
                best = Proposal(model_id=known[-1].id, score=min(1.0, placed.likeness), **fields)
            proposals.append(best)
    return proposals


def _place_line_behind(pipeline: Pipeline, samples: Samples, order: LineOrder) -> list[Proposal]:
    """Place a line in a pipeline's output, and return it in the pixels of the input."""
    seen, (warp, *_), imprints = carry(samples, pipeline)
    grey = single_channel(seen.images[0].pixels)
    if order.region is not None and warp:
        region = region_forward(order.region, warp, Shape.of(grey))
        if region is None:
            raise invalid_field("region lies outside what the pipeline keeps of the picture.")
        order = order.model_copy(update={"region": region})
    proposals = _place_line(grey, _known(order, seen), order)
    by_id = dict(zip((model.id for model in order.snapshot.models), imprints, strict=False))
    for one in proposals if warp else ():
        if one.model_id not in by_id:
            by_id[one.model_id] = Imprint.drawn(one.label, one.window, one.pose, warp)
        imprint = by_id[one.model_id]
        one.window, one.pose = imprint.marked, imprint.back(one.pose, warp)
    return proposals


def _region_view(grey: Image, region: Region) -> tuple[Pose, Image]:
    longest = math.hypot(*grey.shape)
    if max(region.width, region.height) > 2 * longest:
        raise invalid_field("region is far larger than the picture.")
    width, height = max(1, round(region.width)), max(1, round(region.height))
    corner = Pose(*region.center, region.angle_deg).carrying(
        Pose(-(width - 1) / 2, -(height - 1) / 2)
    )
    return corner, view_from(grey, corner, (width, height))


def _is_alike(one: _Known, placed: Placed) -> bool:
    own, other = one.model.window, placed.window
    apart = max(abs(own.width - other.width), abs(own.height - other.height))
    return one.model.label == placed.label and apart <= max(1, _SAME_SIZE * other.height)


def _as_reference(one: _Known, placed: Placed) -> Pose:
    """Return where a model's reference point lies if its window is centred on a character's."""
    (x, y), reference = placed.window.centre, placed.window.reference
    middle = placed.pose.carrying(Pose(x - reference.x, y - reference.y))
    return one.model.window.reference_pose(middle)
