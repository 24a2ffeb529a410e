"""The parameters of the pattern engine."""

from typing import Literal, Self

from pydantic import model_validator

from teachline.engines.options import Options, angle_option, option, require_ranges
from teachline.engines.pyramid import Channel


class PatternOptions(Options):
    """Those marked `per_request` are defaults that a search may override."""

    min_score: float = option(
        0.7,
        "Matches that score less are dropped, and characters that do read as ?.",
        minimum=0,
        maximum=1,
        per_request=True,
    )
    min_contrast: float | None = option(
        None,
        "Fainter patterns and print are passed over. By default a quarter of the taught contrast "
        "for finding; reading looks for strong print first, and then down to an eighth.",
        unit="grey levels",
        minimum=1,
        maximum=255,
        per_request=True,
    )
    polarity: Literal["auto", "taught", "reversed", "both"] = option(
        "auto",
        "Whether bright and dark may be swapped. With auto, finding keeps to the taught polarity, "
        "and reading tries the other if it finds no line.",
        per_request=True,
    )
    axes_angle_deg: float | None = option(
        None,
        "Turn of the coordinate system in which patterns lie as taught. By default that of the "
        "pose that the region follows; for reading, the region's own angle.",
        unit="deg",
        minimum=-360,
        maximum=360,
        per_request=True,
    )
    axes_scale: float | None = option(
        None,
        "Scale of that coordinate system. By default that of the pose that the region follows.",
        minimum=0.1,
        maximum=10,
        per_request=True,
    )
    density: float = option(
        1.0,
        "Share of the rows, and of the columns, at which finding tries a pattern.",
        minimum=0.1,
        maximum=1,
        per_request=True,
    )
    locality: float | None = option(
        None,
        "Radius of the square around a match within which weaker ones are dropped. By default "
        "half the shorter side of its window.",
        unit="px",
        minimum=0,
        maximum=1e5,
        per_request=True,
    )
    reading: Literal["auto", "lines", "advance"] = option(
        "auto",
        "Reading by lines normalises height, width and slant; reading by advance steps from "
        "pattern to pattern. Auto takes advance if there is a region and advance vectors were set.",
        per_request=True,
    )
    expectation_radius: float | None = option(
        None,
        "Radius of the square in which the next character is sought when reading by advance. By "
        "default 0.4 of the usual advance.",
        unit="px",
        minimum=0,
        maximum=1000,
        per_request=True,
    )
    min_height_px: float | None = option(
        None,
        "Least height of a capital when reading by lines. By default 0.7 of the least taught.",
        unit="px",
        minimum=7,
        maximum=4000,
        per_request=True,
    )
    max_height_px: float | None = option(
        None,
        "Largest such height. By default 1.4 of the largest taught.",
        unit="px",
        minimum=7,
        maximum=4000,
        per_request=True,
    )
    min_length: int | None = option(
        None,
        "Lines with fewer readable characters are passed over. By default 2, and 1 in a region "
        "or when one character is expected.",
        minimum=1,
        maximum=1000,
        per_request=True,
    )
    min_margin: float = option(
        0.01,
        "To be verified, a character must score more than this above its runner-up.",
        minimum=0,
        maximum=1,
        per_request=True,
    )
    max_damage: float = option(
        0.4,
        "To be verified, a character must have no more damage than this.",
        minimum=0,
        maximum=1,
        per_request=True,
    )
    unreadable_damage: float | None = option(
        None,
        "A character with more damage reads as ?. By default 0.5, or 1 (never) if the samples "
        "vary so much that they seem to be of several fonts.",
        minimum=0,
        maximum=1,
        per_request=True,
    )
    font: Literal["none", "dot_matrix", "seven_segment"] = option(
        "none", "A built-in font to read, alone or beside the taught characters."
    )
    min_angle_deg: float = angle_option(
        0.0, "Start of the range of turns that learning generates.", per_request=False
    )
    max_angle_deg: float = angle_option(
        0.0,
        "End of that range. When equal to the start, the angle is not measured.",
        per_request=False,
    )
    min_scale: float = option(
        1.0, "Smallest size that learning generates.", minimum=0.25, maximum=4
    )
    max_scale: float = option(
        1.0,
        "Largest size. When equal to the smallest, the scale is not measured.",
        minimum=0.25,
        maximum=4,
    )
    min_features: int | None = option(
        None,
        "Fewest features of a model; counter-examples may add more. By default 24, or as many as "
        "a small model has.",
        minimum=2,
        maximum=200,
    )
    min_feature_contrast: float = option(
        4.0,
        "Least contrast that a feature must show in every instance.",
        unit="grey levels",
        minimum=1,
        maximum=255,
    )
    indifference_radius: float = option(
        6.0,
        "Radius of the square around an instance that gives no counter-examples to its class.",
        unit="px",
        minimum=0,
        maximum=1e4,
    )
    negative_density: float = option(
        1.0,
        "As density, for the search of the training pictures for counter-examples.",
        minimum=0.1,
        maximum=1,
    )
    channel: Channel = option("grey", "The channel of colour pictures that is used.")

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        require_ranges(self)
        if (self.min_height_px or 0) > (self.max_height_px or 4000):
            raise ValueError("min_height_px is above max_height_px; set both.")
        return self
