"""The learned form of one part, as the kernels read it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.edges import EDGE_COLUMNS, Edges
from teachline.engines.kernels import kernel
from teachline.engines.pyramid import MAX_LEVELS

# Leaves room in a frame's pyramid for the largest scale.
TOP_LEVEL = MAX_LEVELS - 5

# What each level holds.
TRACK = 0  # rows of `edges`: a few points that steer the pose
OUTLINE = 1  # rows of `edges`: an even sample of the outline, which gives the score
TELLING = 2  # rows of `telling`
PROFILES = 3  # rows of `profiles`
RIVALS = 4  # rows of `rivals`
KINDS = 5

# A row of `profiles` is an edge point, its weight, and two filters for the grey values across it.
PROFILE_REACH = 3
PROFILE_LENGTH = 2 * PROFILE_REACH + 1
WEIGHT = EDGE_COLUMNS
SHIFT_FILTER = WEIGHT + 1
GAIN_FILTER = SHIFT_FILTER + PROFILE_LENGTH
PROFILE_COLUMNS = GAIN_FILTER + PROFILE_LENGTH


class Sketch(NamedTuple):
    """What the first pass knows of a part."""

    # The points that it sums.
    edges: Edges
    # It shrinks the frame by sqrt(2) ** half_steps.
    half_steps: int
    # Its score for a whole part at an unlucky sub-pixel pose.
    quality: float
    # Thin edges fade as a frame shrinks; this share of the outline's contrast is left.
    fading: float
    # As the template's.
    radius: float


class Template(NamedTuple):
    """Edge points for each pyramid level, in taught pixels about the centre of the outline."""

    edges: Edges
    profiles: NDArray[np.float32]
    # Gradients that tell the true pose from its rivals, each as an edge point and its weight.
    telling: NDArray[np.float32]
    # For each level, the sum of the telling weights of it and all coarser levels.
    telling_weights: NDArray[np.float32]
    # (x, y, angle in radians) of poses that look almost the same, relative to the part's own.
    rivals: NDArray[np.float32]
    # For each level, the least share of the outline that one of its rivals shows.
    likeness: NDArray[np.float32]
    # For each level, the length of the outline that it shows.
    lengths: NDArray[np.float32]
    # (x, y, grey) on a grid over the window, as the score level shows it.
    shades: NDArray[np.float32]
    # spans[level, kind] is the first row and the row after the last.
    spans: NDArray[np.int64]
    sketch: Sketch
    # The level that gives the score, and the level that gives the final pose.
    score_level: int
    fine_level: int
    # Distance from the centre to the farthest outline point.
    radius: float
    # Typical contrast of the outline at the score level.
    contrast: float
    # The outline's upright box.
    left: float
    top: float
    right: float
    bottom: float

    @property
    def length(self) -> float:
        """The length of the outline at the score level."""
        return float(self.lengths[self.score_level])


class Limits(NamedTuple):
    """What a search accepts. The angles, in radians, are `mid_angle` +- `angle_reach`."""

    min_score: float
    min_contrast: float
    mid_angle: float
    angle_reach: float
    min_scale: float
    max_scale: float
    max_overlap: float


@kernel
def rows_of(table: NDArray[np.float32], template: Template, level: int, kind: int) -> Edges:
    """Return the rows of one of the template's tables that belong to a level."""
    return table[template.spans[level, kind, 0] : template.spans[level, kind, 1]]
