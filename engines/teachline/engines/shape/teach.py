"""Builds a template from the pictures of one part."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cutouts import Cutout
from teachline.engines.edges import CONTRAST, X, Y, edge_lengths, spread_sample, steering_sample
from teachline.engines.geometry import Point
from teachline.engines.shape.options import ShapeOptions
from teachline.engines.shape.profiles import learn_profiles
from teachline.engines.shape.sketch import choose_sketch
from teachline.engines.shape.study import Study
from teachline.engines.shape.symmetry import UNAMBIGUOUS, Ambiguity, find_ambiguities
from teachline.engines.shape.template import WEIGHT, Sketch, Template

_TRACK_POINTS, _OUTLINE_POINTS = 64, 400
Table = NDArray[np.float32]


def teach(pictures: Sequence[Cutout], options: ShapeOptions) -> tuple[Template, Point]:
    """Return the template of aligned pictures of one part, and its centre in their pixels."""
    study = Study(pictures, options)
    sketch = choose_sketch(study, options.scan_shrink)
    level_count = max(sketch.half_steps // 2, study.score_level) + 1
    profiles = [learn_profiles(study, level) for level in range(level_count)]
    # Finding a part's look-alikes takes a search, and so a template that knows none yet.
    plain = _assemble(study, sketch, profiles, [UNAMBIGUOUS] * level_count)
    return _assemble(study, sketch, profiles, find_ambiguities(study, plain)), study.centre


def _assemble(
    study: Study, sketch: Sketch, profiles: list[Table], ambiguities: list[Ambiguity]
) -> Template:
    edge_rows: list[Table] = []
    telling_rows: list[Table] = []
    profile_rows: list[Table] = []
    rival_rows: list[Table] = []
    spans, lengths = [], []
    for level, ambiguity in enumerate(ambiguities):
        edges = study.edges(2 * level)
        even = edges[spread_sample(edges, edge_lengths(edges), _OUTLINE_POINTS)]
        lengths.append(edge_lengths(edges).sum() * 2**level)
        spans.append(
            [
                _append(edge_rows, steering_sample(edges, _TRACK_POINTS)),
                _append(edge_rows, even),
                _append(telling_rows, ambiguity.telling),
                _append(profile_rows, profiles[level]),
                _append(rival_rows, ambiguity.rivals),
            ]
        )
    telling_sums = [rows[:, WEIGHT].sum() for rows in telling_rows]
    # A coarser level halves the noise and doubles the pixel, so weights compare as they are.
    # Its points are less independent, so it must be clearly better.
    precisions = [rows[:, WEIGHT].sum() / 2**level for level, rows in enumerate(profiles)]
    outline = study.edges(2 * study.score_level)
    left, top = (outline[:, [X, Y]].min(axis=0) - 0.5).tolist()
    right, bottom = (outline[:, [X, Y]].max(axis=0) + 0.5).tolist()
    return Template(
        edges=np.concatenate(edge_rows),
        profiles=np.concatenate(profile_rows),
        telling=np.concatenate(telling_rows),
        telling_weights=np.cumsum(telling_sums[::-1], dtype=np.float32)[::-1].copy(),
        rivals=np.concatenate(rival_rows),
        likeness=np.array([ambiguity.likeness for ambiguity in ambiguities], np.float32),
        lengths=np.array(lengths, np.float32),
        shades=study.centred(study.levels.shades(study.score_level)),
        spans=np.array(spans, np.int64),
        sketch=sketch,
        score_level=study.score_level,
        fine_level=int(np.argmax(precisions[: study.score_level + 1])),
        radius=study.radius,
        contrast=float(np.median(outline[:, CONTRAST])),
        left=left,
        top=top,
        right=right,
        bottom=bottom,
    )


def _append(tables: list[Table], rows: Table) -> tuple[int, int]:
    start = sum(len(table) for table in tables)
    tables.append(rows)
    return start, start + len(rows)
