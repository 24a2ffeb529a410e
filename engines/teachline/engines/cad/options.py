"""The parameters of the cad engine."""

from typing import Any, Literal

from teachline.engines.options import FindOptions, option
from teachline.engines.space.viewpoints import DEFAULT_STEP_DEG, ViewKind


def _share(default: float, description: str) -> Any:
    return option(default, description, minimum=0, maximum=1, per_request=True)


class CadOptions(FindOptions):
    """Those marked `per_request` are defaults that a search may override."""

    min_score: float = _share(0.5, "Poses that score less are dropped.")
    min_coverage: float = _share(
        0.3, "Least share of a part's surface, as seen from the sensor, on which points must lie."
    )
    max_occlusion: float = _share(0.65, "Largest share of it that points may lie in front of.")
    max_inconsistency: float = _share(0.3, "Largest share of it that points may lie behind.")
    precision_threshold: float | None = option(
        None,
        "How far a point may lie from the surface and still be on it. By default it follows from "
        "each cloud's noise, blur and pixel size.",
        unit="mm",
        minimum=0,
        maximum=1e6,
        per_request=True,
    )
    hypotheses: Literal["both", "templates", "point_pairs"] = option(
        "both",
        "What proposes places to examine. Templates suit flat and thin parts, and point pairs "
        "curved ones. Raw results are those of the templates unless point pairs alone are chosen.",
        per_request=True,
    )
    hypotheses_threshold: float = _share(0.5, "Least template score of a place to be examined.")
    raw_results: bool = option(
        False,
        "Report those places as they are, with rough poses and their template scores.",
        per_request=True,
    )
    indifferent_radius: float | None = option(
        None,
        "Least distance between the centres of two results, as a share of the diameter. By default "
        "two parts may only not claim the same points, and raw results keep 0.5.",
        minimum=0,
        maximum=10,
        per_request=True,
    )
    derivative_patch_size: int = option(
        3,
        "Width of the patch over which gradients and normals are taken. Raise it in a request for "
        "a noisy sensor.",
        unit="px",
        minimum=3,
        maximum=15,
        per_request=True,
    )
    icp_shrink: int = option(
        1,
        "Only every so many points enter the last fit, which is then faster and less exact.",
        minimum=1,
        maximum=16,
        per_request=True,
    )
    icp_max_iterations: int = option(
        10, "Most steps of the last fit.", minimum=0, maximum=100, per_request=True
    )
    views: ViewKind = option(
        "sphere",
        "For a mesh without views of its own: every orientation, or only those in which it can "
        "rest on a level floor below the sensor.",
    )
    view_step_deg: float = option(
        DEFAULT_STEP_DEG, "The angle between such views.", unit="deg", minimum=8, maximum=45
    )
    resolution: float | None = option(
        None,
        "Of the templates, and of the resampled cloud. By default a part is 48 pixels long, or up "
        "to 112 if it is thin.",
        unit="px/mm",
        minimum=1e-4,
        maximum=1e4,
    )
    fringe: float | None = option(
        None,
        "The empty border around a template, which lets its outline count. By default 5 pixels.",
        unit="mm",
        minimum=0,
        maximum=1e6,
    )
    height_sensitivity: float | None = option(
        None,
        "Least change of height between neighbouring pixels that is a gradient. By default the "
        "size of 1.5 pixels, or less for a flat part.",
        unit="mm",
        minimum=0,
        maximum=1e6,
    )
    local_distribution_size: int | None = option(
        None,
        "How far a feature may lie from its place, and the step at which places are tried. By "
        "default a twelfth of the part's length.",
        unit="px",
        minimum=0,
        maximum=256,
    )
    gradient_features: int = option(
        24, "How many a template keeps; 0 for all.", minimum=0, maximum=1000
    )
    normal_features: int = option(
        16, "How many a template keeps; 0 for all.", minimum=0, maximum=1000
    )
    model_shrink: int = option(
        4,
        "The first fits use 2048 points of each view, divided by this.",
        minimum=1,
        maximum=16,
    )
    distance_kernel_size: float = option(
        2.0,
        "How far the first fits reach for points. More draws a pose from farther off, and into "
        "more clutter.",
        minimum=1,
        maximum=8,
    )
