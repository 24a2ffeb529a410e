"""Checks request fields and converts them to the engines' types, and back."""

import math
import unicodedata
from collections.abc import Container, Mapping, Sequence
from typing import cast

from google.protobuf.field_mask_pb2 import FieldMask

from teachline.engines.geometry import Point, Pose, Region, ScanDirection, wrap_degrees
from teachline.engines.options import Value, Values
from teachline.engines.samples import LARGEST_VALUE, MOST_VALUES
from teachline.server.errors import ServiceError, invalid_field
from teachline.v1 import error_pb2, geometry_pb2
from teachline.v1.parameters_pb2 import ParameterValue

_LONGEST_NAME, _LONGEST_TEXT = 128, 4096
# No image is this large, and sums of such numbers stay exact.
_LARGEST_NUMBER = 1e7
_SCAN_DIRECTIONS: dict[int, ScanDirection] = {
    geometry_pb2.SCAN_DIRECTION_UNSPECIFIED: "down",
    geometry_pb2.SCAN_DIRECTION_DOWN: "down",
    geometry_pb2.SCAN_DIRECTION_UP: "up",
    geometry_pb2.SCAN_DIRECTION_RIGHT: "right",
    geometry_pb2.SCAN_DIRECTION_LEFT: "left",
}


def name(value: str, field: str) -> str:
    """Check a name or a label."""
    has_control = any(
        unicodedata.category(character) == "Cc" for character in value[:_LONGEST_NAME]
    )
    if not 0 < len(value) <= _LONGEST_NAME or value != value.strip() or has_control:
        raise invalid_field(
            f"{field} must have 1 to {_LONGEST_NAME} characters, no control characters and no "
            f"space at either end, but is {value!r}."
        )
    return value


def text(value: str, field: str, longest: int = _LONGEST_TEXT) -> str:
    """Check free text."""
    if len(value) > longest:
        raise invalid_field(f"{field} has {len(value)} characters; the limit is {longest}.")
    return value


def number(
    value: float, field: str, lowest: float = -_LARGEST_NUMBER, highest: float = _LARGEST_NUMBER
) -> float:
    """Check that a number is within bounds, which NaN never is."""
    if not lowest <= value <= highest:
        raise invalid_field(f"{field} must be from {lowest:g} to {highest:g}, but is {value}.")
    return value


def choice(value: int, field: str, known: Container[int]) -> None:
    """Check that an enum has a value that this release knows."""
    if value not in known:
        raise invalid_field(f"{field} is {value}, which this server does not know.")


def changed(mask: FieldMask, *allowed: str) -> set[str]:
    """Return the fields that an update names."""
    if not mask.paths or not set(mask.paths) <= set(allowed):
        raise invalid_field(
            f"update_mask must name one or more of {', '.join(allowed)}, but is {list(mask.paths)}."
        )
    return set(mask.paths)


def point(message: geometry_pb2.Point2, field: str) -> Point:
    """Convert a point."""
    return Point(number(message.x, f"{field}.x"), number(message.y, f"{field}.y"))


def pose(message: geometry_pb2.Pose2, field: str) -> Pose:
    """Convert a pose, which must have a position."""
    if not message.HasField("position"):
        raise invalid_field(f"{field}.position is missing.")
    angle_deg = wrap_degrees(number(message.angle_deg, f"{field}.angle_deg"))
    scale = number(message.scale, f"{field}.scale", 1e-3, 1e3) if message.HasField("scale") else 1.0
    return Pose(*point(message.position, f"{field}.position"), angle_deg, scale)


def pose_message(pose: Pose) -> geometry_pb2.Pose2:
    """Convert a pose for the wire."""
    position = geometry_pb2.Point2(x=pose.x, y=pose.y)
    return geometry_pb2.Pose2(position=position, angle_deg=pose.angle_deg, scale=pose.scale)


def region(message: geometry_pb2.Region, field: str = "region") -> Region:
    """Convert a region into image coordinates."""
    choice(message.scan_direction, f"{field}.scan_direction", _SCAN_DIRECTIONS)
    converted = Region(
        center=point(message.center, f"{field}.center"),
        width=number(message.width, f"{field}.width", 1e-3),
        height=number(message.height, f"{field}.height", 1e-3),
        angle_deg=number(message.angle_deg, f"{field}.angle_deg"),
        scan_direction=_SCAN_DIRECTIONS[message.scan_direction],
        reverse_scan_lines=message.reverse_scan_lines,
    )
    if message.HasField("follow"):
        return converted.following(pose(message.follow, f"{field}.follow"))
    return converted


def vector_label(values: Sequence[float], field: str = "values") -> tuple[float, ...]:
    """Check the numbers of a vector label."""
    if len(values) > MOST_VALUES:
        raise invalid_field(f"{field} has {len(values)} numbers; the limit is {MOST_VALUES}.")
    for value in values:
        if not abs(value) < LARGEST_VALUE:
            raise invalid_field(
                f"{field} must be finite numbers below {LARGEST_VALUE:g}, but one is {value}."
            )
    return tuple(values)


def parameters(messages: Mapping[str, ParameterValue]) -> dict[str, Value]:
    """Convert engine parameters, in the order of their names. The engine checks them."""
    values = {}
    for key in sorted(messages):
        kind = messages[key].WhichOneof("kind")
        if kind is None:
            raise ServiceError(
                error_pb2.ERROR_REASON_INVALID_PARAMETER, f'Parameter "{key}" has no value.'
            )
        values[key] = cast(Value, getattr(messages[key], kind))
        if kind == "text":
            text(messages[key].text, f'Parameter "{key}"')
        if kind == "number" and not math.isfinite(messages[key].number):
            raise ServiceError(
                error_pb2.ERROR_REASON_INVALID_PARAMETER, f'Parameter "{key}" must be finite.'
            )
    return values


def parameter_message(value: Value) -> ParameterValue:
    """Convert one engine parameter for the wire."""
    if isinstance(value, bool):
        return ParameterValue(flag=value)
    if isinstance(value, int):
        # A camera's feature may have 64 bits.
        fits = -(2**31) <= value < 2**31
        return ParameterValue(integer=value) if fits else ParameterValue(text=str(value))
    return ParameterValue(text=value) if isinstance(value, str) else ParameterValue(number=value)


def parameter_messages(values: Values) -> dict[str, ParameterValue]:
    """Convert engine parameters for the wire."""
    return {key: parameter_message(value) for key, value in values.items()}
