"""The parameters of the shape engine."""

from typing import Self

from pydantic import model_validator

from teachline.engines.options import FindOptions, angle_option, option, require_ranges
from teachline.engines.pyramid import Channel


class ShapeOptions(FindOptions):
    """Those marked `per_request` are defaults that a search may override."""

    min_score: float | None = option(
        None,
        "Smallest share of the taught outline that must be visible. By default 0.5, and up to "
        "0.7 for outlines so short that clutter matches half of them by chance.",
        minimum=0,
        maximum=1,
        per_request=True,
    )
    min_angle_deg: float = angle_option(
        -180.0,
        "Start of the range of turns. For a range through 180, use values such as 170 to 190.",
        per_request=True,
    )
    max_angle_deg: float = angle_option(
        180.0,
        "End of the range of turns. When equal to the start, the angle is not measured.",
        per_request=True,
    )
    min_scale: float = option(
        1.0,
        "Smallest size, relative to the taught one.",
        minimum=0.02,
        maximum=10,
        per_request=True,
    )
    max_scale: float = option(
        1.0,
        "Largest size. When equal to the smallest, the scale is not measured.",
        minimum=0.02,
        maximum=10,
        per_request=True,
    )
    contrast_reversal: bool = option(
        False, "Also find parts with bright and dark swapped.", per_request=True
    )
    max_overlap: float = option(
        0.5,
        "Largest share of the smaller part's box that two matches may have in common.",
        minimum=0,
        maximum=1,
        per_request=True,
    )
    min_contrast: float | None = option(
        None,
        "Fainter edges in a frame count as hidden. By default a tenth of the taught contrast.",
        unit="grey levels",
        minimum=1,
        maximum=255,
        per_request=True,
    )
    channel: Channel = option("grey", "The channel of colour pictures that is used.")
    edge_threshold: float = option(
        0.25,
        "Taught edges fainter than this share of the strong ones are not part of the outline.",
        minimum=0.01,
        maximum=1,
    )
    edge_tolerance_px: int | None = option(
        None,
        "How far an edge may be from its place and still count in full: a power of 2. "
        "By default 1 to 2 % of the part's size, and more for soft edges.",
        unit="px",
        minimum=1,
        maximum=128,
    )
    scan_shrink: float | None = option(
        None,
        "How much the frame is shrunk for the first pass, rounded to a power of 1.41. "
        "Less is slower and finds fainter, thinner parts. By default as much as the part bears.",
        minimum=1,
        maximum=256,
    )

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        require_ranges(self)
        if (self.edge_tolerance_px or 1).bit_count() != 1:
            raise ValueError("edge_tolerance_px must be a power of 2, such as 1, 2 or 4.")
        return self
