"""Carries training pictures, and all that is marked in them, through a pipeline."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from teachline.engines.contract import Task
from teachline.engines.errors import InvalidPipelineError, UnusableSamplesError
from teachline.engines.geometry import Point, Pose, Window
from teachline.engines.preprocess.imprints import Imprint, Quad, resting_pose
from teachline.engines.preprocess.operator import Shape
from teachline.engines.preprocess.pipeline import Pipeline, Processed
from teachline.engines.preprocess.searches import searchable
from teachline.engines.preprocess.warps import Points, Warp, pixel_grid
from teachline.engines.samples import (
    LazyImages,
    Mask,
    SampleImage,
    SampleInstance,
    SampleModel,
    Samples,
)

_MOST_TRIM = 4


class _CutOffError(Exception):
    """Its argument is the index of the picture."""


class _Layout(NamedTuple):
    size: tuple[int, int]
    output_size: tuple[int, int]
    warp: Warp


class Carried(NamedTuple):
    """Samples as the engine sees them, the warp of each picture, and the imprint of each model."""

    samples: Samples
    warps: Sequence[Warp]
    # Empty if the pipeline moves no pixels.
    imprints: list[Imprint]


def carry(samples: Samples, pipeline: Pipeline, tasks: Sequence[Task] = ()) -> Carried:
    """Return samples after a pipeline. Their pictures are processed each time they are read.

    If `tasks` judge whole pictures, a sample that is a whole picture becomes the whole output.
    """
    images = LazyImages(len(samples.images), lambda n: _carry_image(samples.images[n], pipeline))
    layouts = [_layout(image, pipeline) for image in samples.images]
    warps = [one.warp for one in layouts]
    if not any(warps):
        return Carried(replace(samples, images=images), warps, [])
    sizes, carried = [one.output_size for one in layouts], []
    keeps_whole = "classify" in tasks or "regress" in tasks
    for model in samples.models:
        if keeps_whole and _is_whole(model, layouts):
            carried.append(_carry_whole(model, layouts[model.instances[0].image]))
            continue
        try:
            carried.append(_carry_model(model, warps, sizes))
        except _CutOffError as error:
            raise UnusableSamplesError(
                f'An instance of "{model.label}" in "{samples.images[error.args[0]].name}" lies '
                f'partly outside what pipeline "{pipeline.name}" keeps of that picture.'
            ) from None
    models, imprints = [model for model, _ in carried], [imprint for _, imprint in carried]
    return Carried(replace(samples, images=images, models=models), warps, imprints)


def _layout(image: SampleImage, pipeline: Pipeline) -> _Layout:
    pixels, warp = _process(image, pipeline)
    return _Layout(Shape.of(image.pixels)[:2], Shape.of(pixels)[:2], warp)


def _is_whole(model: SampleModel, layouts: Sequence[_Layout]) -> bool:
    size, at_rest = (model.window.width, model.window.height), Pose(*model.window.reference)
    return all(one.pose == at_rest and layouts[one.image].size == size for one in model.instances)


def _carry_whole(model: SampleModel, layout: _Layout) -> tuple[SampleModel, Imprint]:
    seen = Quad.forward(model.window, model.instances[0].pose, layout.warp)
    window = Window(*layout.output_size, seen.reference)
    instances = [replace(one, pose=Pose(*seen.reference)) for one in model.instances]
    mask = model.mask
    if mask is not None:
        mask = _sampled(mask, layout.warp.back(pixel_grid(*layout.output_size)))
    imprint = replace(Imprint.of(model.label, model.window, seen), learned=window)
    return SampleModel(model.label, window, instances, mask), imprint


def _carry_model(
    model: SampleModel, warps: Sequence[Warp], sizes: Sequence[tuple[int, int]]
) -> tuple[SampleModel, Imprint]:
    first = model.instances[0]
    warp = warps[first.image]
    at_rest = resting_pose(model.window, first.pose, warp)
    seen = Quad.forward(model.window, at_rest, warp)
    imprint = Imprint.of(model.label, model.window, seen)
    instances = [
        replace(one, pose=imprint.forward(one.pose, warps[one.image])) for one in model.instances
    ]
    imprint = replace(imprint, learned=_fitted(imprint.learned, instances, sizes))
    advance = None
    if model.advance is not None:
        start, end = warp.forward(np.array([at_rest[:2], at_rest.apply(*model.advance)]))
        advance = Point(*(end - start).tolist())
    mask = _model_mask(model, imprint, seen, at_rest, warp)
    return SampleModel(model.label, imprint.learned, instances, mask, advance), imprint


def _fitted(
    window: Window, instances: Sequence[SampleInstance], sizes: Sequence[tuple[int, int]]
) -> Window:
    """Trim a window that a step has shifted a little over the edge, as with a cut-out."""
    x, y = window.reference
    for trim in range(min(_MOST_TRIM, window.width // 8, window.height // 8) + 1):
        trimmed = Window(
            window.width - 2 * trim, window.height - 2 * trim, Point(x - trim, y - trim)
        )
        outside = [one for one in instances if not trimmed.fits(one.pose, *sizes[one.image])]
        if not outside:
            return trimmed
    raise _CutOffError(outside[0].image)


def _model_mask(
    model: SampleModel, imprint: Imprint, seen: Quad, at_rest: Pose, warp: Warp
) -> Mask | None:
    """Ignore what was masked, and the corners that a turned window leaves in an upright one."""
    if model.mask is None and seen.is_upright:
        return None
    marked, learned = imprint.marked, imprint.learned
    grid = pixel_grid(learned.width, learned.height) - learned.reference + seen.reference
    x, y = np.moveaxis(warp.back(grid) - at_rest[:2], -1, 0)
    unturned = (x + 1j * y) / (at_rest.scale * np.exp(1j * np.radians(at_rest.angle_deg)))
    places = np.stack([unturned.real, unturned.imag], axis=-1) + marked.reference
    mask = np.zeros((marked.height, marked.width), np.bool_) if model.mask is None else model.mask
    return _sampled(mask, places)


def _sampled(mask: Mask, places: Points) -> Mask:
    """Return a mask's values at places. Outside it, all is ignored."""
    padded = np.pad(mask, 1, constant_values=True)
    cells = np.rint(places).astype(np.int32) + 1
    columns, rows = np.moveaxis(cells.clip(0, np.subtract(padded.shape[::-1], 1)), -1, 0)
    return np.asarray(padded[rows, columns])


def _process(image: SampleImage, pipeline: Pipeline) -> Processed:
    try:
        return searchable(pipeline.run(image.pixels))
    except InvalidPipelineError as error:
        raise InvalidPipelineError(f'Training picture "{image.name}": {error}') from None


def _carry_image(image: SampleImage, pipeline: Pipeline) -> SampleImage:
    (pixels, warp), mask = _process(image, pipeline), image.mask
    if mask is not None and warp:
        mask = _sampled(mask, warp.back(pixel_grid(*Shape.of(pixels)[:2])))
    return SampleImage(pixels, mask, image.name)
