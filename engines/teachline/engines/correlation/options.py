"""The parameters of the correlation engine."""

from typing import Literal, Self

from pydantic import model_validator

from teachline.engines.options import FindOptions, angle_option, option, require_ranges
from teachline.engines.pyramid import Channel

MeasureName = Literal[
    "correlation",
    "cross_correlation",
    "squared_difference",
    "absolute_difference",
    "maximum_difference",
]


class CorrelationOptions(FindOptions):
    """Those marked `per_request` are defaults that a search may override."""

    min_score: float | None = option(
        None,
        "Matches that score less are dropped. By default 0.7 of the way from the score of a flat "
        "frame to 1, and 0.5 for the differences.",
        minimum=0,
        maximum=1,
        per_request=True,
    )
    measure: MeasureName = option(
        "correlation", "How pixels are compared. Only correlation ignores changes of the light."
    )
    min_angle_deg: float = angle_option(0.0, "Start of the range of turns.", per_request=True)
    max_angle_deg: float = angle_option(
        0.0,
        "End of the range of turns. When equal to the start, the angle is not measured.",
        per_request=True,
    )
    max_overlap: float = option(
        0.5,
        "Largest share of the smaller window that two matches may have in common.",
        minimum=0,
        maximum=1,
        per_request=True,
    )
    subpixel: bool = option(
        True, "Measure the position of an unturned match between pixels.", per_request=True
    )
    max_level: int | None = option(
        None,
        "How often the frame may be halved for the first pass; 0 tries every pixel. By default as "
        "often as each template bears.",
        minimum=0,
        maximum=7,
    )
    channel: Channel = option("grey", "The channel of colour pictures that is used.")

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        require_ranges(self)
        return self
