"""Turns patterns and lettering into plain data and back, checking what comes back."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from teachline.engines.alignment import SLOPE_COLUMNS
from teachline.engines.contract import State
from teachline.engines.geometry import Point
from teachline.engines.pattern.lettering import MAX_HEIGHT_PX, Lettering
from teachline.engines.pattern.pattern import POINT_COLUMNS, TOP_LEVEL, Pattern
from teachline.engines.states import (
    Pixels,
    Positive,
    Stored,
    StoredModel,
    model_fields,
    require,
    stored_details,
    stored_table,
)
from teachline.engines.text.alphabet import OWN_SPREAD_Y, SHAPE_COLUMNS, WIDTH, Alphabet
from teachline.engines.text.bands import SMALLEST_HEIGHT_PX
from teachline.engines.text.damage import PICTURE_SIZE, SOFTENING, blurred
from teachline.engines.text.glyphs import FEATURES

_FORMAT = 1
Arrays = Mapping[str, NDArray[Any]]
Count = Annotated[int, Field(ge=0, le=10**6)]
Height = Annotated[float, Field(ge=SMALLEST_HEIGHT_PX, le=MAX_HEIGHT_PX)]
Spread = Annotated[float, Field(ge=0.1, le=1e5)]


class _StoredPattern(StoredModel):
    advance: tuple[Pixels, Pixels] | None
    level: Annotated[int, Field(ge=0, le=TOP_LEVEL)]
    steady_count: Annotated[int, Field(ge=1, le=1000)]
    feature_count: Count
    slope_count: Count


class _StoredLettering(Stored):
    heights: tuple[Height, Height]
    contrast: Positive
    darks: Annotated[tuple[bool, ...], Field(min_length=1, max_length=2)]
    one_font: bool
    spreads: tuple[Spread, Spread]


class _Details(Stored):
    format: Annotated[int, Field(ge=1, le=_FORMAT)]
    patterns: list[_StoredPattern]
    lettering: _StoredLettering | None


def to_plain(
    patterns: Sequence[Pattern], lettering: Lettering | None
) -> tuple[Arrays, dict[str, Any]]:
    """Return a state's arrays and details."""
    arrays: dict[str, NDArray[Any]] = {}
    if patterns:
        arrays["points"] = np.concatenate([pattern.points for pattern in patterns])
        arrays["slopes"] = np.concatenate([pattern.slopes for pattern in patterns])
        arrays["pictures"] = np.array([pattern.picture for pattern in patterns], np.float16)
    stored_patterns = [
        _StoredPattern(
            **model_fields(pattern.label, pattern.window),
            advance=pattern.advance,
            level=pattern.level,
            steady_count=pattern.steady_count,
            feature_count=len(pattern.points) // 2,
            slope_count=len(pattern.slopes),
        )
        for pattern in patterns
    ]
    stored_lettering = None
    if lettering:
        alphabet = lettering.alphabet
        arrays["letters.features"], arrays["letters.shapes"] = alphabet.features, alphabet.shapes
        arrays["letters.pictures"] = alphabet.pictures.astype(np.float16)
        arrays["letters.classes"] = alphabet.classes
        stored_lettering = _StoredLettering(
            heights=lettering.heights,
            contrast=lettering.contrast,
            darks=lettering.darks,
            one_font=lettering.one_font,
            spreads=(alphabet.least_spread, alphabet.most_spread),
        )
    details = _Details(format=_FORMAT, patterns=stored_patterns, lettering=stored_lettering)
    return arrays, details.model_dump(mode="json")


def from_state(state: State) -> tuple[list[Pattern], Lettering | None]:
    """Return what a state holds, or raise InvalidStateError."""
    details = stored_details(_Details, state)
    require(bool(state.labels) and bool(details.patterns or details.lettering), "classes")
    require({pattern.label for pattern in details.patterns} <= set(state.labels), "labels")
    lettering = details.lettering
    return (
        _patterns(details.patterns, state.arrays) if details.patterns else [],
        _lettering(lettering, state.arrays, len(state.labels)) if lettering else None,
    )


def _patterns(stored: list[_StoredPattern], arrays: Arrays) -> list[Pattern]:
    points = stored_table(arrays, "points", (POINT_COLUMNS,), np.float32)
    slopes = stored_table(arrays, "slopes", (SLOPE_COLUMNS,), np.float32)
    pictures = stored_table(arrays, "pictures", (PICTURE_SIZE,), np.float16).astype(np.float32)
    point_ends = np.cumsum([2 * one.feature_count for one in stored])
    slope_ends = np.cumsum([one.slope_count for one in stored])
    require((point_ends[-1], slope_ends[-1]) == (len(points), len(slopes)), "features")
    require(len(pictures) == len(stored), "pictures")
    patterns = []
    for one, own_points, own_slopes, picture in zip(
        stored, np.split(points, point_ends), np.split(slopes, slope_ends), pictures, strict=False
    ):
        require(one.steady_count <= one.feature_count, "features")
        require((np.abs(own_points[:, :2]) <= (one.width, one.height)).all(), "features")
        require(one.advance is None or np.hypot(*one.advance) >= 1, "advance vectors")
        pattern = Pattern(
            label=one.label,
            window=one.window,
            advance=one.advance and Point(*one.advance),
            level=one.level,
            points=own_points,
            steady_count=one.steady_count,
            slopes=own_slopes,
            picture=picture,
        )
        require(pattern.contrast > 0, "contrasts")
        patterns.append(pattern)
    return patterns


def _lettering(stored: _StoredLettering, arrays: Arrays, label_count: int) -> Lettering:
    features = stored_table(arrays, "letters.features", (FEATURES,), np.float32)
    shapes = stored_table(arrays, "letters.shapes", (SHAPE_COLUMNS,), np.float64)
    pictures = stored_table(arrays, "letters.pictures", (PICTURE_SIZE,), np.float16)
    classes = stored_table(arrays, "letters.classes", (), np.int64)
    require(0 < len(features) == len(shapes) == len(pictures) == len(classes), "letters")
    require(((classes >= 0) & (classes <= label_count)).all(), "classes")
    require((np.abs(features) <= 1).all() and (np.abs(shapes) < 1e8).all(), "letters")
    require((shapes[:, WIDTH : OWN_SPREAD_Y + 1] > 0).all(), "letters")
    require(
        stored.spreads[0] <= stored.spreads[1] and stored.heights[0] <= stored.heights[1], "sizes"
    )
    sharp = pictures.astype(np.float32)
    alphabet = Alphabet(
        features, shapes, sharp, blurred(sharp, SOFTENING), classes, label_count, *stored.spreads
    )
    return Lettering(alphabet=alphabet, **stored.model_dump(exclude={"spreads"}))
